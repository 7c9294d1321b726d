#include "collector/core/files/ascii.h"

#include "collector/core/files/file.h"
#include "collector/core/files/index_file.h"
#include "collector/core/files/subprocess.h"
#include "config/config.h"
#include "stf/format.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOTICE "C The job is running or has died. `stftool THIS-FILE --dump` prints its events.\n"

size_t vt_ascii_index(const struct stf_index *index, char out[VT_ASCII_INDEX_SIZE])
{
    stf_index_encode_text(index, out);
    memcpy(out + STF_TEXT_INDEX_SIZE, NOTICE, sizeof NOTICE);
    return strlen(out);
}

/* Each process adds a line of the same length to the index, whose size thus counts them. */
static bool is_last(const struct vt_trace_plan *plan, int rank)
{
    int index = vt_index_open(plan, O_APPEND);
    if (index < 0)
        return false;
    char line[48];
    int length = snprintf(line, sizeof line, "C Rank %10d has exited.\n", rank);
    vt_file_lock(index, VT_LOCK_APPEND, true);
    off_t end = vt_file_append(index, line, (size_t)length) ? lseek(index, 0, SEEK_CUR) : (off_t)-1;
    char head[STF_TEXT_INDEX_SIZE];
    struct stf_index job;
    bool known = pread(index, head, sizeof head, 0) == sizeof head &&
                 stf_index_decode_text(head, &job) == STF_OK;
    close(index);
    return known &&
           end == (off_t)(STF_TEXT_INDEX_SIZE + strlen(NOTICE)) + (off_t)job.world_size * length;
}

void vt_ascii_finish(const struct vt_trace_plan *plan, int rank)
{
    vt_index_release();
    char *path = is_last(plan, rank) ? vt_index_find(plan) : NULL;
    if (path == NULL)
        return;
    char *program = vt_subprocess_path(VT_PROGRAM_STFTOOL);
    char *extended = vt_config()->extended_vtf ? "--extended-vtf=on" : "--extended-vtf=off";
    char *words[] = {program, path, "--convert", path, "--logfile-format=ASCII", extended, NULL};
    if (program == NULL || !vt_subprocess_run(words))
        vt_log_warn("the trace is whole, but not yet text (%s: %s); 'stftool %s --dump' prints it",
                    program ? program : "stftool", errno != 0 ? strerror(errno) : "failed", path);
    free(program);
    free(path);
}
