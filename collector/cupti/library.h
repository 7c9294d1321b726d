/* Finds and loads CUPTI. */
#ifndef VT_COLLECTOR_CUPTI_LIBRARY_H
#define VT_COLLECTOR_CUPTI_LIBRARY_H

#include "collector/cupti/abi.h"

#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define CUPTI_MEMBER(name, parameters) \
    int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
extern struct cupti_library {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
} cupti;
#undef CUPTI_MEMBER

/* Fills `cupti`. Returns NULL, or why it could not. */
const char *cupti_load(void);

/* Why a call has failed with `result`. */
const char *cupti_explain(int result);

#pragma GCC visibility pop

#endif
