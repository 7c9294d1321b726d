/* The arguments that are statuses, or arrays of requests, indices, counts, displacements or
 * datatypes. What the standard calls insignificant on this rank is left out. */
#ifndef VT_CHECKER_CHECKS_PARAMS_ARRAYS_H
#define VT_CHECKER_CHECKS_PARAMS_ARRAYS_H

#include "checker/checks/memory/memory.h"

enum {
    CHECKER_MOST_ARRAYS = 6 /* of one collective */
};

/* A bit for the position of each. */
unsigned checker_arrays_of(const struct pmpi_function *function);

/* Compares those at `positions` with the memory that they lie in. False if it has reported an
 * error. Hold no lock. */
bool checker_arrays_check(const struct pmpi_call *call, unsigned positions);

/* Lists the arrays that MPI may read until the request of `call` is complete, or freed if it is
 * persistent, and counts them. One that is passed twice is listed once. The caller holds the
 * engine's lock. */
size_t checker_arrays_in_use(const struct pmpi_call *call,
                             struct checker_buffer arrays[CHECKER_MOST_ARRAYS],
                             const char *names[CHECKER_MOST_ARRAYS]);

#endif
