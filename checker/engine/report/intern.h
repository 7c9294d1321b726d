/* Between unwind.c and stack.c. */
#ifndef VT_CHECKER_ENGINE_REPORT_INTERN_H
#define VT_CHECKER_ENGINE_REPORT_INTERN_H

#include "checker/engine/report/stack.h"

/* The one stack with these return addresses. NULL if there are none, or without memory. */
const struct checker_stack *checker_stack_intern(const void *const *returns, int depth);

#endif
