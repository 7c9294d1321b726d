/* LOCAL:THREAD:LEVEL: whether the program's threads keep to the level that MPI has given them. */
#ifndef VT_CHECKER_CHECKS_THREADS_THREADING_H
#define VT_CHECKER_CHECKS_THREADS_THREADING_H

#include "checker/engine/family.h"

extern const struct checker_family checker_threading_family;

/* This thread may call MPI whenever it likes, and no other needs to know when it does. */
extern VT_THREAD_LOCAL bool checker_thread_is_free;

/* For any other thread, at the start of its outermost call. */
void checker_threading_enter(const struct pmpi_call *call);

/* At the end of a call whose frame is `announced`. */
void checker_threading_leave(void);

/* In MPI_Finalize, after the callbacks of MPI_COMM_SELF, in which a library may still stop its
 * threads. From now on no other thread may be in MPI. */
void checker_threading_finalize(const struct pmpi_call *call);

/* Whether any thread may call it at any time, whatever the level. */
static inline bool checker_is_always_safe(const struct pmpi_function *function)
{
    return function->flags & (PMPI_ANYTIME | PMPI_NO_CODE | PMPI_ANY_THREAD | PMPI_CONVERTS) ||
           function->family == PMPI_FAMILY_abort;
}

#endif
