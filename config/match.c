#include "config/match.h"

#include <string.h>

static unsigned char upper(char c)
{
    return (unsigned char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

/* The end of the element at `pattern`, or NULL if it is a '[' without its ']'. */
static const char *element_end(const char *pattern)
{
    if (*pattern == '*')
        return pattern + strspn(pattern, "*");
    if (*pattern != '[')
        return pattern + 1;
    const char *first = pattern + 1 + (pattern[1] == '!');
    const char *close = *first ? strchr(first + 1, ']') : NULL;
    return close ? close + 1 : NULL;
}

static bool set_contains(const char *set, const char *end, char c)
{
    bool negated = *set == '!';
    for (set += negated; set < end; set++) {
        unsigned char low = upper(*set);
        if (set + 2 < end && set[1] == '-')
            set += 2;
        if (upper(c) >= low && upper(c) <= upper(*set))
            return !negated;
    }
    return negated;
}

bool vt_pattern_valid(const char *pattern)
{
    if (*pattern == '\0' || strlen(pattern) > VT_PATTERN_MAX)
        return false;
    while (pattern && *pattern)
        pattern = element_end(pattern);
    return pattern != NULL;
}

static bool is_separator(const char *name, const char *at)
{
    return *at == ':' && at[1] != ':' && (at == name || at[-1] != ':');
}

static bool element_takes(const char *element, const char *end, const char *name, const char *at)
{
    if (*element == '*')
        return end - element > 1 || !is_separator(name, at);
    if (*element == '?')
        return !is_separator(name, at);
    if (*element == '[')
        return set_contains(element + 1, end - 1, *at);
    return upper(*element) == upper(*at);
}

/* Follows every way of matching at once: reached[i] says that pattern[0..i) can match the part of
 * the name read so far. */
bool vt_pattern_match(const char *pattern, const char *name)
{
    if (!vt_pattern_valid(pattern))
        return false;
    size_t length = strlen(pattern);
    bool reached[VT_PATTERN_MAX + 1] = {true};
    bool next[VT_PATTERN_MAX + 1];
    for (const char *at = name;; at++) {
        memset(next, 0, length + 1);
        for (size_t i = 0, end = 0; i < length; i = end) {
            end = (size_t)(element_end(pattern + i) - pattern);
            if (!reached[i])
                continue;
            bool is_star = pattern[i] == '*';
            if (is_star)
                reached[end] = true;
            if (*at && element_takes(pattern + i, pattern + end, name, at))
                next[is_star ? i : end] = true;
        }
        if (*at == '\0')
            return reached[length];
        memcpy(reached, next, length + 1);
    }
}
