#include "pmpi/dispatch.h"

#include "collector/collector.h"
#include "collector/definitions.h"
#include "collector/interpose/gate.h"
#include "collector/python/python.h"
#include "collector/record.h"
#include "pmpi/callbacks.h"
#include "util/inexact.h"

/* Whose code the thread is running. */
enum state {
    IN_PROGRAM,
    IN_MPI,     /* MPI calls made here are the library's or another tool's, and pass through */
    IN_BINDING, /* a Fortran binding, on its way to or from the C function */
    IN_CALLBACK /* the program again, called from MPI */
};

static VT_THREAD_LOCAL struct {
    enum state state;
    unsigned open_calls; /* entered in the trace and not yet left */
    const void *frame;   /* of the outermost call or binding */
    struct pmpi_binding *binding;
} self;

static bool has_python_lines;

bool pmpi_tracing;
pmpi_interceptor *pmpi_intercept;

static bool is_in_mpi(void)
{
    return self.state == IN_MPI || self.state == IN_BINDING;
}

void pmpi_dispatch_start(void)
{
    VT_HIDE_INEXACT();
    vt_gate_in_mpi = is_in_mpi;
    self.state = IN_MPI;
    pmpi_intercept = pmpi_variant.intercept;
    pmpi_tracing = pmpi_variant.start();
    has_python_lines = vt_python_start();
    self.state = IN_PROGRAM;
    if (pmpi_tracing)
        vt_collector_start();
    else
        vt_collector_disable();
}

VT_INLINE uint32_t traced_id(const struct pmpi_function *function)
{
    static uint32_t ids[PMPI_FUNCTION_COUNT];
    uint32_t id = __atomic_load_n(&ids[function->id], __ATOMIC_RELAXED);
    if (VT_UNLIKELY(id == 0)) {
        id = vt_define_function("MPI", NULL, function->name);
        __atomic_store_n(&ids[function->id], id, __ATOMIC_RELAXED);
    }
    return id;
}

uint32_t pmpi_traced_id(const struct pmpi_function *function)
{
    return traced_id(function);
}

static bool found_nothing(const struct pmpi_call *call)
{
    const int *found = PMPI_HAS(call->function, flag) ? call->args.flag : call->args.outcount;
    return found != NULL && *found == 0;
}

VT_INLINE int run(struct pmpi_call *call, enum state outer)
{
    const struct pmpi_function *function = call->function;
    self.state = IN_MPI;
    if (VT_UNLIKELY(function->flags & PMPI_CALLBACKS))
        pmpi_wrap_callbacks(call);
    if (VT_UNLIKELY(has_python_lines))
        call->caller = vt_python_caller(call->caller);

    struct vt_thread *thread = call->thread = pmpi_tracing && !call->hidden ? vt_thread() : NULL;
    if (thread == NULL) {
        int code = function->trace(call);
        self.state = outer;
        return code;
    }

    bool polls = function->flags & PMPI_POLL;
    if (polls)
        vt_poll_begin(thread, traced_id(function), call->caller);
    else
        vt_enter(thread, traced_id(function), call->caller);
    self.open_calls++;
    int code = function->trace(call);
    self.open_calls--;
    if (polls && code == MPI_SUCCESS && found_nothing(call))
        vt_poll_failed(thread);
    else
        vt_leave(thread);
    self.state = outer;
    return code;
}

/* An error handler can leave MPI by longjmp() or an exception, and never return to us. A later
 * call that is no deeper in the stack than the abandoned one shows it. */
static void notice_unwinding(const void *frame)
{
    if (self.state != IN_CALLBACK || (uintptr_t)frame < (uintptr_t)self.frame)
        return;
    for (; self.open_calls > 0; self.open_calls--)
        vt_leave(vt_thread());
    self.state = IN_PROGRAM;
    self.binding = NULL;
}

/* Bindings convert handles and build datatypes through calls of their own, which are hidden. */
static int dispatch_from_binding(struct pmpi_call *call)
{
    struct pmpi_binding *binding = self.binding;
    const struct pmpi_function *called = pmpi_functions[binding->id];
    call->hidden = binding->reached_c || called == NULL || called->base != call->function->base;
    if (call->hidden && call->function->flags & PMPI_NO_CODE)
        return call->function->forward(call);
    binding->reached_c |= !call->hidden;
    call->from_fortran = true;
    call->caller = binding->caller;
    return run(call, IN_BINDING);
}

static __attribute__((noinline)) int dispatch_nested(struct pmpi_call *call)
{
    if (self.state == IN_MPI)
        return call->function->forward(call);
    if (self.state == IN_BINDING)
        return dispatch_from_binding(call);
    notice_unwinding(call);
    if (self.state == IN_PROGRAM)
        self.frame = call;
    return run(call, self.state);
}

int pmpi_dispatch(struct pmpi_call *call)
{
    call->from_fortran = false;
    call->hidden = false;
    if (VT_UNLIKELY(self.state != IN_PROGRAM))
        return dispatch_nested(call);
    self.frame = call;
    return run(call, IN_PROGRAM);
}

/* MPI never calls a Fortran binding for its own ends, so this is the program even inside MPI:
 * Open MPI registers Fortran callbacks without passing the C functions. */
void pmpi_fortran_begin(struct pmpi_binding *binding)
{
    notice_unwinding(binding);
    if (self.state == IN_PROGRAM)
        self.frame = binding;
    binding->outer_state = (int)self.state;
    binding->outer = self.binding;
    binding->reached_c = false;
    binding->entered = pmpi_tracing ? vt_clock_ticks() : 0;
    self.state = IN_BINDING;
    self.binding = binding;
}

/* Some bindings, those of the attribute calls among them, do their work without the C function. */
void pmpi_fortran_end(struct pmpi_binding *binding)
{
    self.state = binding->outer_state;
    self.binding = binding->outer;
    if (self.state == IN_BINDING && self.binding->id == binding->id)
        self.binding->reached_c = true; /* one binding is built on another */
    if (binding->reached_c)
        return;
    const struct pmpi_function *function = pmpi_functions[binding->id];
    if (function != NULL && pmpi_variant.bypassed != NULL)
        pmpi_variant.bypassed(function);
    struct vt_thread *thread = pmpi_tracing ? vt_thread() : NULL;
    if (thread == NULL)
        return;
    uint32_t id = function ? traced_id(function) : vt_define_function("MPI", NULL, binding->name);
    vt_enter_at(thread, id, binding->caller, binding->entered);
    vt_leave(thread);
}

int pmpi_callback_begin(void)
{
    enum state outer = self.state;
    if (outer != IN_PROGRAM)
        self.state = IN_CALLBACK;
    return (int)outer;
}

void pmpi_callback_end(int state)
{
    self.state = state;
}
