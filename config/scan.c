#include "config/scan.h"

#include "util/compiler.h"
#include "util/suggest.h"

#include <math.h>
#include <string.h>

#define KIB 1024.0

struct unit {
    const char *names; /* separated by spaces */
    double factor;
};

static const struct unit byte_units[] = {
    {"B", 1},  {"K KB KiB", KIB}, {"M MB MiB", (KIB * KIB)}, {"G GB GiB", (KIB * KIB * KIB)},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {"ns", 1e-9},
    {"c us", 1e-6},
    {"l ms", 1e-3},
    {"s sec second seconds", 1},
    {"m min minute minutes", 60},
    {"h hour hours", 3600},
    {"d", 86400},
    {"w", 604800},
    {NULL, 0},
};

static bool same_prefix(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (vt_name_fold(a[i]) != vt_name_fold(b[i]))
            return false;
    }
    return true;
}

bool vt_same_word(const char *a, const char *b)
{
    return strlen(a) == strlen(b) && same_prefix(a, b, strlen(a));
}

static bool is_listed(const char *names, const char *word, size_t length)
{
    while (*names) {
        size_t name_length = strcspn(names, " ");
        if (name_length == length && same_prefix(names, word, length))
            return true;
        names += name_length + (names[name_length] == ' ');
    }
    return false;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static double scan_sign(const char **text)
{
    double sign = **text == '-' ? -1 : 1;
    *text += **text == '-' || **text == '+';
    return sign;
}

/* Appends the digits at `*text` to `*value` and returns their number. */
static int scan_digits(const char **text, double *value)
{
    int count = 0;
    for (; is_digit(**text); ++*text, count++)
        *value = *value * 10 + (**text - '0');
    return count;
}

static double scan_exponent(const char **text)
{
    if (vt_name_fold(**text) != 'E')
        return 0;
    const char *at = *text + 1;
    double sign = scan_sign(&at);
    double exponent = 0;
    if (scan_digits(&at, &exponent) > 0)
        *text = at;
    return sign * exponent;
}

static bool scan_decimal(const char **text, double *value)
{
    double sign = scan_sign(text);
    double digits = 0;
    int whole = scan_digits(text, &digits);
    int places = 0;
    if (**text == '.') {
        ++*text;
        places = scan_digits(text, &digits);
    }
    double exponent = scan_exponent(text) - places;
    if (whole + places == 0 || exponent > 100 || exponent < -100)
        return false;
    double scale = 1;
    for (int i = 0; i < (int)(exponent < 0 ? -exponent : exponent); i++)
        scale *= 10;
    *value = sign * (exponent < 0 ? digits / scale : digits * scale);
    return isfinite(*value);
}

static bool scan_quantity(const char **text, const struct unit *units, double *value)
{
    if (!scan_decimal(text, value))
        return false;
    const char *name = *text + strspn(*text, " ");
    size_t length = 0;
    while (vt_name_fold(name[length]) >= 'A' && vt_name_fold(name[length]) <= 'Z')
        length++;
    for (; length > 0 && units->names; units++) {
        if (is_listed(units->names, name, length)) {
            *value *= units->factor;
            *text = name + length;
            return true;
        }
    }
    return length == 0;
}

bool vt_scan_bytes(const char **text, double *bytes)
{
    return scan_quantity(text, byte_units, bytes);
}

bool vt_scan_time(const char **text, double *seconds)
{
    *seconds = 0;
    for (;;) {
        double term = 0;
        if (!scan_quantity(text, time_units, &term))
            return false;
        *seconds += term;
        const char *next = *text + strspn(*text, " ");
        if (*next != '+')
            return true;
        *text = next + 1 + strspn(next + 1, " ");
    }
}

bool vt_scan_switch(const char *text, bool *on)
{
    bool says_on = is_listed("on true yes 1", text, strlen(text));
    if (!says_on && !is_listed("off false no 0", text, strlen(text)))
        return false;
    *on = says_on;
    return true;
}

bool vt_scan_levels(const char *text, struct vt_levels *levels)
{
    double skip = 0;
    double depth = 0;
    if (scan_digits(&text, &depth) == 0)
        return false;
    if (*text == ':') {
        text++;
        skip = depth;
        depth = 0;
        if (scan_digits(&text, &depth) == 0)
            return false;
    }
    if (*text != '\0' || skip > VT_LEVELS_MAX || depth > VT_LEVELS_MAX)
        return false;
    *levels = (struct vt_levels){(int)skip, (int)depth};
    return true;
}

/* The bytes of white space at `text`. Lines pasted from web pages bring no-break spaces. */
static size_t blank_length(const char *text)
{
    if (strncmp(text, "\xc2\xa0", 2) == 0)
        return 2;
    return *text && strchr(" \t\r\n\f\v", *text);
}

/* Copies the quoted text at `*in` to `*out` and moves both past it. */
static bool unquote(char **in, char **out)
{
    char quote = *(*in)++;
    while (**in != quote) {
        char c = *(*in)++;
        if (c == '\0')
            return false;
        if (c == '\\' && quote == '"' && **in && strchr("\"\\nr", **in)) {
            c = *(*in)++;
            if (c == 'n' || c == 'r')
                c = c == 'n' ? '\n' : '\r';
        }
        *(*out)++ = c;
    }
    ++*in;
    return true;
}

int vt_split_fields(char *line, char **fields)
{
    for (int count = 0;; count++) {
        while (blank_length(line) > 0)
            line += blank_length(line);
        if (*line == '\0' || *line == '#')
            return count;
        char *out = fields[count] = line;
        while (*line && blank_length(line) == 0) {
            if (*line != '"' && (*line != '\'' || line != fields[count]))
                *out++ = *line++;
            else if (!unquote(&line, &out))
                return -1;
        }
        line += blank_length(line);
        *out = '\0';
    }
}

void vt_write_field(FILE *out, const char *field)
{
    if (*field && *field != '=' && !strpbrk(field, " \t\r\n\f\v\"'#\xa0")) {
        fputs(field, out);
        return;
    }
    fputc('"', out);
    for (; *field; field++) {
        if (*field == '\n' || *field == '\r')
            fputs(*field == '\n' ? "\\n" : "\\r", out);
        else if (*field == '"' || *field == '\\')
            fprintf(out, "\\%c", *field);
        else
            fputc(*field, out);
    }
    fputc('"', out);
}
