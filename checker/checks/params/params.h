/* The checks of one call's arguments that need no other rank. They follow the call table, so every
 * MPI gives the same report. What the standard calls insignificant is not looked at. */
#ifndef VT_CHECKER_CHECKS_PARAMS_PARAMS_H
#define VT_CHECKER_CHECKS_PARAMS_PARAMS_H

#include "checker/engine/report/origin.h"

enum {
    CHECKER_FAULT_SIZE = 200
};

/* What is wrong with an argument. */
struct checker_fault {
    int code;                      /* an error class */
    char text[CHECKER_FAULT_SIZE]; /* empty if the fault has been reported */
    bool dangling;                 /* a freed handle, on which MPI might crash */
    const char *history;           /* NULL, or the line that introduces `earlier` */
    struct checker_origin earlier; /* the call that made or freed the handle */
};

/* Fills in `fault`, and returns false for the caller to pass on. */
bool checker_fault_set(struct checker_fault *fault, int code, const char *format, ...)
    VT_PRINTF(3, 4) VT_COLD;

/* Whether the function has anything to check. */
bool checker_params_concern(const struct pmpi_function *function);

/* All of these return false at the first fault. */

/* Of a collective, this leaves out the buffers, counts, datatypes, operation and root. */
bool checker_params_check(const struct pmpi_call *call, struct checker_fault *fault);

/* `count` items of `type` at `buffer`, which MPI is to read or write. `role` is "send " or
 * the like, and goes into the text. */
bool checker_params_check_data(const void *buffer, MPI_Count count, MPI_Datatype type,
                               const char *role, struct checker_fault *fault);

/* A datatype that need not be committed. */
bool checker_params_check_type(MPI_Datatype type, const char *role, struct checker_fault *fault);

/* An operation, and whether it can reduce that datatype. */
bool checker_params_check_reduction(const struct pmpi_call *call, MPI_Op op, MPI_Datatype type,
                                    struct checker_fault *fault);

/* The extents of a new grid, and whether a communicator has the topology that is asked about. */
bool checker_params_check_topology(const struct pmpi_call *call, struct checker_fault *fault);

/* Deals with a call that has a fault: reports it if errors are fatal, and fails it. `guarded` says
 * that MPI must not get the call behind a handler's back. */
int checker_params_reject(struct pmpi_call *call, const struct checker_fault *fault,
                          bool guarded) VT_COLD;

#endif
