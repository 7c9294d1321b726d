/* Patterns that select names. Nothing here allocates. */
#ifndef VT_CONFIG_MATCH_H
#define VT_CONFIG_MATCH_H

#include <stdbool.h>

enum {
    VT_PATTERN_MAX = 1023 /* bytes */
};

/* False if `pattern` is empty, too long, or has a '[' without its ']'. */
bool vt_pattern_valid(const char *pattern);

/* Matches all of `name`, ignoring ASCII case, in time proportional to the product of the lengths.
 * `*` is any run without ':', `**` any run, `?` one byte but ':', `[a-cx]` one of those listed and
 * `[!a-cx]` another. The "::" of C++ names counts as ordinary text. */
bool vt_pattern_match(const char *pattern, const char *name);

#endif
