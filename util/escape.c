#include "util/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    INVALID = 0x110000
};

/* Decodes one character and returns its length. A byte that starts none is INVALID. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0] < 0x80 ? bytes[0] : INVALID;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 1;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value >= INVALID || (value >= 0xd800 && value < 0xe000))
        return 1;
    *character = value;
    return length;
}

/* Includes the characters that end a line or turn the direction of writing. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

static void put_bytes(FILE *out, const char *text, size_t length, bool as_hex)
{
    for (size_t i = 0; i < length; i++) {
        if (as_hex)
            fprintf(out, "\\x%02x", (unsigned char)text[i]);
        else
            putc_unlocked(text[i], out);
    }
}

void vt_escape_json(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    for (size_t length = 0; *text != '\0'; text += length) {
        uint32_t c;
        length = decode(text, &c);
        if (c == '"' || c == '\\')
            fprintf(out, "\\%c", (int)c);
        else if (c == INVALID || c == '<' || is_control(c))
            fprintf(out, "\\u%04x", c == INVALID ? 0xfffd : c);
        else
            put_bytes(out, text, length, false);
    }
    putc_unlocked('"', out);
}

void vt_escape_xml(FILE *out, const char *text)
{
    for (size_t length = 0; *text != '\0'; text += length) {
        uint32_t c;
        length = decode(text, &c);
        bool forbidden = c == INVALID || c == 0xfffe || c == 0xffff || (is_control(c) && c != '\n');
        if (c == '"' || c == '&' || c == '<' || c == '>')
            fprintf(out, "&#%d;", (int)c);
        else
            put_bytes(out, text, length, forbidden);
    }
}

void vt_escape_csv(FILE *out, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    bool formula = (first != '\0' && strchr("=+-@", first)) || *text == '\t' || *text == '\r';
    bool quoted = strpbrk(text, ",;\"\t\r\n") != NULL;
    if (quoted)
        putc_unlocked('"', out);
    if (formula)
        putc_unlocked('\'', out);
    for (size_t length = 0; *text != '\0'; text += length) {
        uint32_t c;
        length = decode(text, &c);
        if (c == '"')
            putc_unlocked('"', out);
        bool space = c == '\t' || c == '\r' || c == '\n';
        put_bytes(out, text, length, c == INVALID || (is_control(c) && !space));
    }
    if (quoted)
        putc_unlocked('"', out);
}

size_t vt_escape_terminal(FILE *out, const char *text)
{
    size_t width = 0;
    for (size_t length = 0; *text != '\0'; text += length) {
        uint32_t c;
        length = decode(text, &c);
        bool as_hex = c == INVALID || is_control(c);
        width += as_hex ? 4 * length : 1;
        if (out != NULL)
            put_bytes(out, text, length, as_hex);
    }
    return width;
}
