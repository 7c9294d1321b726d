#include "util/json.h"

#include "util/escape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void put_break(struct vt_json *json)
{
    if (json->breaks)
        putc_unlocked('\n', json->out);
    json->breaks = false;
}

static void begin_value(struct vt_json *json, const char *key)
{
    if (json->follows)
        fputs_unlocked(json->spaced && !json->breaks ? ", " : ",", json->out);
    put_break(json);
    if (key != NULL) {
        putc_unlocked('"', json->out);
        fputs_unlocked(key, json->out);
        fputs_unlocked(json->spaced ? "\": " : "\":", json->out);
    }
    json->follows = true;
}

void vt_json_break(struct vt_json *json)
{
    json->breaks = true;
}

void vt_json_open(struct vt_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->follows = false;
}

void vt_json_close(struct vt_json *json, char bracket)
{
    put_break(json);
    putc_unlocked(bracket, json->out);
    json->follows = true;
}

void vt_json_integer(struct vt_json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    char text[24];
    char *start = text + sizeof text;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--start = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        *--start = '-';
    for (; start < text + sizeof text; start++)
        putc_unlocked(*start, json->out);
}

void vt_json_integers(struct vt_json *json, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vt_json_integer(json, NULL, values[i]);
}

void vt_json_raw(struct vt_json *json, const char *key, const char *encoded)
{
    begin_value(json, key);
    fputs_unlocked(encoded, json->out);
}

void vt_json_real(struct vt_json *json, const char *key, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    vt_json_raw(json, key, isfinite(value) ? text : "null");
}

void vt_json_flag(struct vt_json *json, const char *key, bool value)
{
    vt_json_raw(json, key, value ? "true" : "false");
}

void vt_json_text(struct vt_json *json, const char *key, const char *text)
{
    if (text == NULL) {
        vt_json_raw(json, key, "null");
        return;
    }
    char *shorter = NULL;
    if (json->longest_text > 0 && strlen(text) > json->longest_text) {
        if (asprintf(&shorter, "%.*s...", (int)json->longest_text, text) < 0)
            shorter = NULL;
        json->cut_text |= shorter != NULL;
    }
    begin_value(json, key);
    vt_escape_json(json->out, shorter ? shorter : text);
    free(shorter);
}
