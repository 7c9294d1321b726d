/* Finds the known name that a misspelt one most likely means. */
#ifndef VT_UTIL_SUGGEST_H
#define VT_UTIL_SUGGEST_H

#include <stddef.h>

/* Start with `{.typed = name}`, offer every known name, then read `nearest`. */
struct vt_suggestion {
    const char *typed;
    const char *nearest; /* NULL if no name is close */
    size_t distance;
};

/* Letter case and the difference between '-' and '_' do not count. `known` is not copied. */
void vt_suggestion_offer(struct vt_suggestion *suggestion, const char *known);

/* The form of a character in which names are compared, whatever the locale. */
static inline int vt_name_fold(char c)
{
    if (c == '_')
        return '-';
    return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
}

#endif
