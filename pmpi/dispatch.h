/* How every generated adapter begins and ends, whether C or a Fortran binding has called it.
 * Decides whether a call is the program's own, and brackets it with ENTER and LEAVE. */
#ifndef VT_PMPI_DISPATCH_H
#define VT_PMPI_DISPATCH_H

#include "collector/core/callpath/python.h"
#include "collector/core/events/record.h"
#include "pmpi/backend.h"
#include "pmpi/call.h"

#include <stddef.h>

/* The generated adapters of one function. */
struct pmpi_entries {
    pmpi_target standard, profiling;
};

extern const struct pmpi_entries pmpi_entries[PMPI_FUNCTION_COUNT];

/* Where MPI_X leads after us: another tool, or the library. Threads may bind one name at once. */
VT_HIDDEN_VARIABLE _Atomic pmpi_target pmpi_next[PMPI_FUNCTION_COUNT];

/* Whether this process writes a trace. */
VT_HIDDEN_VARIABLE bool pmpi_tracing;

/* Whether callers are to be lines of Python. */
VT_HIDDEN_VARIABLE bool pmpi_has_python_lines;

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

/* Whether this is a call that MPI makes for itself, or one by which a binding converts a handle. */
VT_INLINE bool pmpi_passes_through(const struct pmpi_function *function)
{
    if (function->flags & PMPI_NO_CODE && pmpi_self.state == PMPI_IN_BINDING)
        return pmpi_self.binding->id != function->id || pmpi_self.binding->reached_c;
    return VT_UNLIKELY(pmpi_self.state == PMPI_IN_MPI);
}

VT_HIDDEN_VARIABLE uint32_t pmpi_traced_ids[PMPI_FUNCTION_COUNT];
VT_COLD uint32_t pmpi_define_traced_id(const struct pmpi_function *function);

/* The id of a function in the trace. */
VT_INLINE uint32_t pmpi_traced_id(const struct pmpi_function *function)
{
    uint32_t id = __atomic_load_n(&pmpi_traced_ids[function->id], __ATOMIC_RELAXED);
    return VT_LIKELY(id != 0) ? id : pmpi_define_traced_id(function);
}

VT_COLD void pmpi_notice_unwinding(const void *frame);

/* Returns the state that a call is made in. `frame` is the caller's stack pointer. */
VT_INLINE enum pmpi_state pmpi_arrive(const void *frame)
{
    if (VT_UNLIKELY(pmpi_self.state == PMPI_IN_CALLBACK))
        pmpi_notice_unwinding(frame);
    if (VT_LIKELY(pmpi_self.state == PMPI_IN_PROGRAM))
        pmpi_self.frame = frame;
    return pmpi_self.state;
}

/* Bindings build datatypes through calls of their own, which are hidden. */
VT_INLINE bool pmpi_is_hidden_in(struct pmpi_binding *binding, const struct pmpi_function *function)
{
    const struct pmpi_function *called = pmpi_functions[binding->id];
    if (binding->reached_c ||
        (binding->id != function->id && (called == NULL || called->base != function->base)))
        return true;
    binding->reached_c = true;
    return false;
}

/* For a call whose function, caller, target and arguments are set. Returns what pmpi_end() needs.
 */
VT_INLINE enum pmpi_state pmpi_begin(struct pmpi_call *call, const void *frame)
{
    const struct pmpi_function *function = call->function;
    enum pmpi_state outer = pmpi_arrive(frame);
    call->from_fortran = outer == PMPI_IN_BINDING;
    call->hidden = call->from_fortran && pmpi_is_hidden_in(pmpi_self.binding, function);
    if (call->from_fortran)
        call->caller = pmpi_self.binding->caller;
    call->returned.integer = 0;
    pmpi_self.state = PMPI_IN_MPI;
    if (VT_UNLIKELY(pmpi_has_python_lines))
        call->caller = vt_python_caller(call->caller);
    struct vt_thread *thread = call->thread =
        VT_LIKELY(pmpi_tracing && !call->hidden) ? vt_thread() : NULL;
    if (VT_UNLIKELY(thread == NULL))
        return outer;

    pmpi_self.open_calls++;
    if (function->flags & PMPI_POLL || (function->flags & PMPI_CLOCK && vt_is_polling(thread)))
        vt_poll_call(thread, pmpi_traced_id(function), call->caller);
    else
        vt_enter_call(thread, pmpi_traced_id(function), call->caller);
    return outer;
}

VT_INLINE bool pmpi_found_nothing(const struct pmpi_call *call, int code)
{
    if (!(call->function->flags & PMPI_POLL) || code != MPI_SUCCESS)
        return (call->function->flags & PMPI_CLOCK) != 0;
    const int *found = PMPI_HAS(call->function, flag) ? call->args.flag : call->args.outcount;
    return found != NULL && *found == 0;
}

/* Returns `code`. */
VT_INLINE int pmpi_end(const struct pmpi_call *call, enum pmpi_state outer, int code)
{
    if (VT_LIKELY(call->thread != NULL)) {
        pmpi_self.open_calls--;
        if (pmpi_found_nothing(call, code))
            vt_poll_failed(call->thread);
        else
            vt_leave(call->thread);
    }
    pmpi_self.state = outer;
    return code;
}

/* pmpi_begin(), the family's code and pmpi_end(), for the adapters that do not have them inline. */
int pmpi_dispatch(struct pmpi_call *call, const void *frame);

bool pmpi_follow_foreign(enum vt_foreign_stage stage);

void pmpi_fortran_begin(struct pmpi_binding *binding);
void pmpi_fortran_end(struct pmpi_binding *binding);

/* Bracket a call from inside MPI back into the program, whose MPI calls then count as its own
 * again. Pass the result of the first to the second. */
int pmpi_callback_begin(void);
void pmpi_callback_end(int state);

#endif
