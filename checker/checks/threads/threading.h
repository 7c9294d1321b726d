/* LOCAL:THREAD:LEVEL: whether the program's threads keep to the level that MPI has given them. */
#ifndef VT_CHECKER_CHECKS_THREADS_THREADING_H
#define VT_CHECKER_CHECKS_THREADS_THREADING_H

#include "checker/engine/family.h"

extern const struct checker_family checker_threading_family;

/* This thread may call MPI whenever it likes, and no other needs to know when it does. */
extern VT_THREAD_LOCAL bool checker_thread_is_free;

/* For any other thread, at the start of its outermost call. False for a query that must go straight
 * to MPI, since another thread is in the checker without its mutex. */
bool checker_threading_enter(const struct pmpi_call *call);

/* Whether the call only asks for a number, as MPI_Comm_rank does, and comes from a shared library.
 * Beside another call that does no harm, and is not the user's to mend. */
bool checker_threading_is_librarys_query(const struct pmpi_call *call);

/* Whether a query has overlapped another call, and that is still to be reported. */
bool checker_threading_has_overlap(void);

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
