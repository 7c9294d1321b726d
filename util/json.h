/* Writes JSON, and puts in the commas. A `key` is NULL inside an array and at the top; it is never
 * the user's text, and is not escaped. */
#ifndef VT_UTIL_JSON_H
#define VT_UTIL_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct vt_json {
    FILE *out;
    bool spaced;          /* a space follows each comma and colon */
    size_t longest_text;  /* longer texts are cut; 0 for no limit */
    bool cut_text;        /* that has happened */
    bool follows, breaks; /* private */
};

/* `bracket` is '{' or '[', then '}' or ']'. */
void vt_json_open(struct vt_json *json, const char *key, char bracket);
void vt_json_close(struct vt_json *json, char bracket);

/* Puts the next value or closing bracket on a new line. */
void vt_json_break(struct vt_json *json);

void vt_json_integer(struct vt_json *json, const char *key, int64_t value);
void vt_json_real(struct vt_json *json, const char *key, double value); /* null unless finite */
void vt_json_flag(struct vt_json *json, const char *key, bool value);
void vt_json_text(struct vt_json *json, const char *key, const char *text); /* NULL is null */
void vt_json_raw(struct vt_json *json, const char *key, const char *encoded);

/* Adds numbers to the open array. Tables are flat arrays, row after row. */
void vt_json_integers(struct vt_json *json, const int64_t *values, size_t count);
#define VT_JSON_ROW(json, ...)                             \
    vt_json_integers(json, (const int64_t[]){__VA_ARGS__}, \
                     sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

#endif
