/* Intercepts calls of the program's own code to an OpenMP run time. That code is in the executable,
 * or in the library that has initialized MPI. */
#ifndef VT_CHECKER_CHECKS_THREADS_OPENMP_CALLS_H
#define VT_CHECKER_CHECKS_THREADS_OPENMP_CALLS_H

#include "collector/core/interpose/imports.h"

/* From a family's start(). Does nothing in a process without such a run time. False if there is
 * one, but its calls cannot be intercepted. */
bool checker_openmp_calls_intercept(const struct vt_import_rule *rule);

/* For the rule: whether the module with that file name holds such code. */
bool checker_openmp_calls_count_in(const char *module);

#endif
