/* Finds and loads CUPTI. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_LIBRARY_H
#define VT_COLLECTOR_SOURCES_CUPTI_LIBRARY_H

#include "collector/sources/cupti/abi.h"

#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define CUPTI_MEMBER(name, parameters) \
    int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
extern struct cupti_library {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
} cupti;
#undef CUPTI_MEMBER

/* Fills `cupti` from one library after another, until `enable` returns CUPTI_OK: the driver may be
 * too old for the newest. Returns NULL, or why the first one has failed. */
const char *cupti_load(int (*enable)(void));

#pragma GCC visibility pop

#endif
