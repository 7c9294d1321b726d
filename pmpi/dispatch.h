/* Where every generated adapter leads. Decides whether a call is the program's own, brackets it
 * with ENTER and LEAVE, and hands it to its family. */
#ifndef VT_PMPI_DISPATCH_H
#define VT_PMPI_DISPATCH_H

#include "pmpi/backend.h"
#include "pmpi/call.h"

#include <stddef.h>

/* The generated adapters of one function. */
struct pmpi_entries {
    pmpi_target standard, profiling;
};

extern const struct pmpi_entries pmpi_entries[PMPI_FUNCTION_COUNT];

/* Where MPI_X leads after us: another tool, or the library. Threads may bind one name at once. */
extern _Atomic pmpi_target pmpi_next[PMPI_FUNCTION_COUNT];

/* Whether this process writes a trace. */
extern bool pmpi_tracing;

void pmpi_dispatch_start(void);
int pmpi_dispatch(struct pmpi_call *call);

bool pmpi_follow_foreign(enum pmpi_foreign_stage stage);

/* The id of a function in the trace. */
uint32_t pmpi_traced_id(const struct pmpi_function *function);

void pmpi_fortran_begin(struct pmpi_binding *binding);
void pmpi_fortran_end(struct pmpi_binding *binding);

/* Bracket a call from inside MPI back into the program, whose MPI calls then count as its own
 * again. Pass the result of the first to the second. */
int pmpi_callback_begin(void);
void pmpi_callback_end(int state);

#endif
