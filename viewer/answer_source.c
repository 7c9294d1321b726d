/* The page names a site, never a path, so no file is read that the trace does not name. */
#include "viewer/answers.h"

#include <sys/stat.h>

enum {
    LARGEST_SOURCE = 1 << 24,
    LONGEST_LINE = 240
};

/* NULL, with `*why` set, unless it is a plain file of a sensible size. */
static FILE *open_source(const char *path, const char **why)
{
    struct stat status;
    *why = "it is not a source file";
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_size > LARGEST_SOURCE))
        return NULL;
    FILE *file = fopen(path, "re");
    if (file == NULL)
        *why = strerror(errno);
    return file;
}

void source_put(struct json *json, const char *key, const char *path, int64_t wanted,
                int64_t context)
{
    const char *why = "the trace has no line for this place; compile with -g";
    FILE *file = *path != '\0' && wanted > 0 ? open_source(path, &why) : NULL;
    int64_t first = MAX(wanted, context + 1) - context;
    json_open(json, key, '{');
    json_text(json, "file", path);
    json_integer(json, "line", wanted);
    json_integer(json, "first", first);
    json_text(json, "trouble", file ? NULL : why);
    json_open(json, "lines", '[');
    char *line = NULL;
    size_t room = 0;
    for (int64_t number = 1; file && number - context <= wanted && getline(&line, &room, file) > 0;
         number++) {
        line[MIN(strcspn(line, "\r\n"), LONGEST_LINE)] = '\0';
        if (number >= first)
            json_text(json, NULL, line);
    }
    json_close(json, ']');
    json_close(json, '}');
    free(line);
    if (file != NULL)
        fclose(file);
}

void answer_source(struct json *json, const char *key, const struct question *question)
{
    const struct site *site = &question->model->trace->sites.items[question->site];
    source_put(json, key, site->file, site->line, question->context);
}
