/* LOCAL:THREAD:LEVEL: whether the program's threads keep to the level that MPI has given them. */
#ifndef VT_CHECKER_CHECKS_THREADS_THREADING_H
#define VT_CHECKER_CHECKS_THREADS_THREADING_H

#include "checker/engine/family.h"

extern const struct checker_family checker_threading_family;

/* This thread may call MPI whenever it likes, as far as is known. */
extern VT_THREAD_LOCAL bool checker_thread_is_free;

/* For any other thread, at the start of its outermost call. */
void checker_threading_enter(const struct pmpi_call *call);

#endif
