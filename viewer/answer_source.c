/* The page names a site, never a path, so no file is read that the trace does not name. */
#include "util/text_file.h"
#include "viewer/answers.h"

#include <sys/stat.h>

enum {
    LARGEST_SOURCE = 1 << 24,
    LONGEST_LINE = 240
};

/* NULL, with `*why` set, unless it is a plain file of a sensible size. */
static char *read_source(const char *path, const char **why)
{
    struct stat status;
    *why = "it is not a source file";
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_size > LARGEST_SOURCE))
        return NULL;
    return vt_text_file_read(path, why);
}

void source_put(struct vt_json *json, const char *key, const char *path, int64_t wanted,
                int64_t context)
{
    const char *why = "the trace has no line for this place; compile with -g";
    char *text = *path != '\0' && wanted > 0 ? read_source(path, &why) : NULL;
    int64_t first = MAX(wanted, context + 1) - context;
    vt_json_open(json, key, '{');
    vt_json_text(json, "file", path);
    vt_json_integer(json, "line", wanted);
    vt_json_integer(json, "first", first);
    vt_json_text(json, "trouble", text ? NULL : why);
    vt_json_open(json, "lines", '[');
    char *rest = text, *line;
    for (int64_t number = 1;
         text && number - context <= wanted && (line = vt_text_next_line(&rest)) != NULL;
         number++) {
        line[strnlen(line, LONGEST_LINE)] = '\0';
        if (number >= first)
            vt_json_text(json, NULL, line);
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    free(text);
}

void answer_source(struct vt_json *json, const char *key, const struct question *question)
{
    const struct site *site = &question->model->trace->sites.items[question->site];
    source_put(json, key, site->file, site->line, question->context);
}
