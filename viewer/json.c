#include "viewer/json.h"

#include "util/escape.h"
#include "util/must.h"

#include <math.h>

static void begin_value(struct json *json, const char *key)
{
    if (json->follows)
        putc_unlocked(',', json->out);
    if (key != NULL)
        fprintf(json->out, "\"%s\":", key);
    json->follows = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->follows = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->follows = true;
}

void json_integer(struct json *json, const char *key, int64_t value)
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

void json_integers(struct json *json, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_integer(json, NULL, values[i]);
}

void json_raw(struct json *json, const char *key, const char *encoded)
{
    begin_value(json, key);
    fputs_unlocked(encoded, json->out);
}

void json_real(struct json *json, const char *key, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    json_raw(json, key, isfinite(value) ? text : "null");
}

void json_flag(struct json *json, const char *key, bool value)
{
    json_raw(json, key, value ? "true" : "false");
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (text == NULL) {
        json_raw(json, key, "null");
        return;
    }
    char *shorter = NULL;
    if (json->longest_text > 0 && strlen(text) > json->longest_text) {
        shorter = must_format("%.*s...", (int)json->longest_text, text);
        json->cut_text = true;
    }
    begin_value(json, key);
    vt_escape_json(json->out, shorter ? shorter : text);
    free(shorter);
}
