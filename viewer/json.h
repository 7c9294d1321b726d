/* Writes JSON, and puts in the commas. A `key` is NULL inside an array and at the top. */
#ifndef VT_VIEWER_JSON_H
#define VT_VIEWER_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    size_t longest_text; /* longer texts are cut; 0 for no limit */
    bool cut_text;       /* that has happened */
    bool follows;        /* private */
};

/* `bracket` is '{' or '[', then '}' or ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_integer(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value); /* null unless finite */
void json_flag(struct json *json, const char *key, bool value);
void json_text(struct json *json, const char *key, const char *text); /* NULL is null */
void json_raw(struct json *json, const char *key, const char *encoded);

/* Adds numbers to the open array. Tables are flat arrays, row after row. */
void json_integers(struct json *json, const int64_t *values, size_t count);
#define JSON_ROW(json, ...)                             \
    json_integers(json, (const int64_t[]){__VA_ARGS__}, \
                  sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

#endif
