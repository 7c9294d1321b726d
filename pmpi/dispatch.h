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

/* Whether callers are to be lines of Python. */
extern bool pmpi_has_python_lines;

/* Whose code a thread is running. */
enum pmpi_state {
    PMPI_IN_PROGRAM,
    PMPI_IN_MPI,     /* MPI calls made here are the library's or another tool's, and pass through */
    PMPI_IN_BINDING, /* a Fortran binding, on its way to or from the C function */
    PMPI_IN_CALLBACK /* the program again, called from MPI */
};

struct pmpi_self {
    enum pmpi_state state;
    unsigned open_calls; /* entered in the trace and not yet left */
    const void *frame;   /* of the outermost call or binding */
    struct pmpi_binding *binding;
};

extern VT_THREAD_LOCAL struct pmpi_self pmpi_self;

void pmpi_dispatch_start(void);

/* `frame` is the caller's stack pointer. */
int pmpi_dispatch(struct pmpi_call *call, const void *frame);

bool pmpi_follow_foreign(enum pmpi_foreign_stage stage);

extern uint32_t pmpi_traced_ids[PMPI_FUNCTION_COUNT];
VT_COLD uint32_t pmpi_define_traced_id(const struct pmpi_function *function);

/* The id of a function in the trace. */
VT_INLINE uint32_t pmpi_traced_id(const struct pmpi_function *function)
{
    uint32_t id = __atomic_load_n(&pmpi_traced_ids[function->id], __ATOMIC_RELAXED);
    return VT_LIKELY(id != 0) ? id : pmpi_define_traced_id(function);
}

void pmpi_fortran_begin(struct pmpi_binding *binding);
void pmpi_fortran_end(struct pmpi_binding *binding);

/* Bracket a call from inside MPI back into the program, whose MPI calls then count as its own
 * again. Pass the result of the first to the second. */
int pmpi_callback_begin(void);
void pmpi_callback_end(int state);

#endif
