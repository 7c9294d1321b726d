#include "stf/question.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The names do not depend on the trace's, which may change while its job runs. */
static bool name_file(const char *index, uint64_t run, const char *end, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%.*s.veritrace-%016" PRIx64 ".%s",
                    (int)(basename(index) - index), index, run, end) < PATH_MAX;
}

bool stf_question_path(const char *index, uint64_t run, char path[PATH_MAX])
{
    return name_file(index, run, "question", path);
}

bool stf_answer_path(const char *index, uint64_t run, uint32_t id, uint32_t node,
                     char path[PATH_MAX])
{
    char end[24];
    snprintf(end, sizeof end, "%08" PRIx32 ".%" PRIu32, id, node);
    return name_file(index, run, end, path);
}

uint32_t stf_question_read(const char *path)
{
    char text[16] = "";
    return readlink(path, text, sizeof text - 1) == 8 ? (uint32_t)strtoul(text, NULL, 16) : 0;
}
