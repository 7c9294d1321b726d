/* How the tools report a failure: a function returns false or NULL, and leaves a message in its
 * last parameter, `char **error`. That points to NULL at first; whoever prints the message frees
 * it. */
#ifndef VT_UTIL_FAILURE_H
#define VT_UTIL_FAILURE_H

#include "util/must.h"

/* Keeps an earlier message, which is the cause of what follows. Returns false. */
static inline VT_PRINTF(2, 3) bool vt_fail(char **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (*error == NULL)
        *error = must_vformat(format, arguments);
    va_end(arguments);
    return false;
}

#endif
