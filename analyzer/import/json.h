/* Walks a JSON file of any size, with YAJL. Only in a build with HAVE_YAJL.
 * A value's path joins the keys that lead to it with '.'; an array adds "[]": "agents[].id". */
#ifndef VT_ANALYZER_IMPORT_JSON_H
#define VT_ANALYZER_IMPORT_JSON_H

#include <stdbool.h>
#include <stdio.h>

/* A failure ends the walk. */
struct json_visitor {
    void *context;
    /* A number comes as it is written, so none is rounded; true is "1", false "0" and null "". */
    bool (*value)(void *context, const char *path, const char *text, char **error);
    bool (*object_ends)(void *context, const char *path, char **error);
};

/* The message starts with `name`. */
bool json_walk(FILE *in, const char *name, const struct json_visitor *visitor, char **error);

#endif
