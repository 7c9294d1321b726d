#include "pmpi/dispatch.h"

#include "collector/core/callpath/python.h"
#include "collector/core/collector.h"
#include "collector/core/events/record.h"
#include "collector/core/interpose/trampoline.h"
#include "collector/core/streams/definitions.h"
#include "util/inexact.h"

enum {
    STACK_ARGUMENT_BYTES = 64 /* by which the frames of two calls from one function can differ */
};

VT_THREAD_LOCAL struct pmpi_self pmpi_self;
uint32_t pmpi_traced_ids[PMPI_FUNCTION_COUNT];
bool pmpi_tracing;
bool pmpi_has_python_lines;
pmpi_interceptor *pmpi_intercept;

static bool reaches_c[PMPI_FUNCTION_COUNT]; /* the function's Fortran binding did, last time */

static bool is_in_mpi(void)
{
    return pmpi_self.state == PMPI_IN_MPI || pmpi_self.state == PMPI_IN_BINDING;
}

void pmpi_dispatch_start(void)
{
    VT_HIDE_INEXACT();
    vt_thread_in_mpi = is_in_mpi;
    vt_unwind_backend = &pmpi_tracing;
    pmpi_self.state = PMPI_IN_MPI;
    pmpi_intercept = pmpi_variant.intercept;
    pmpi_tracing = pmpi_variant.start();
    pmpi_has_python_lines = vt_python_start();
    pmpi_self.state = PMPI_IN_PROGRAM;
    if (pmpi_tracing)
        vt_collector_start();
    else
        vt_collector_disable();
}

static bool uses_file(const struct pmpi_function *function)
{
    for (int i = 0; i < function->param_count; i++) {
        if (function->params[i].meaning == PMPI_IS_FILE)
            return true;
    }
    return function->does == PMPI_DOES_delete_file;
}

/* What its row says, as the flags of a FUNCTION record. */
static int meaning_of(const struct pmpi_function *function)
{
    static const int by_family[UINT8_MAX + 1] = {[PMPI_FAMILY_init] = STF_INITIALISES,
                                                 [PMPI_FAMILY_session_init] = STF_INITIALISES,
                                                 [PMPI_FAMILY_finalize] = STF_FINALISES,
                                                 [PMPI_FAMILY_completion] = STF_COMPLETES_REQUESTS};
    int flags = STF_FLAGS_STATED | by_family[function->family];
    if (function->flags & PMPI_CLOCK)
        flags |= STF_READS_CLOCK;
    if (function->flags & PMPI_POLL)
        flags |= STF_IS_POLL;
    else if (function->family == PMPI_FAMILY_probe && PMPI_HAS(function, message))
        flags |= STF_TAKES_MESSAGE;
    return uses_file(function) ? flags | STF_USES_FILE : flags;
}

uint32_t pmpi_define_traced_id(const struct pmpi_function *function)
{
    uint32_t id = vt_define_flagged_function("MPI", NULL, function->name, meaning_of(function));
    __atomic_store_n(&pmpi_traced_ids[function->id], id, __ATOMIC_RELAXED);
    return id;
}

int pmpi_proceed(struct pmpi_call *call)
{
    if (pmpi_intercept == NULL)
        return pmpi_forward(call);
    VT_HIDE_INEXACT();
    return pmpi_intercept(call);
}

/* An error handler can leave MPI by longjmp() or an exception, and never return to us. A later
 * call that is no deeper in the stack than the abandoned one shows it. */
void pmpi_notice_unwinding(const void *frame)
{
    if ((uintptr_t)frame + STACK_ARGUMENT_BYTES < (uintptr_t)pmpi_self.frame)
        return;
    for (; pmpi_self.open_calls > 0; pmpi_self.open_calls--)
        vt_leave(vt_thread());
    pmpi_self.state = PMPI_IN_PROGRAM;
    pmpi_self.binding = NULL;
}

int pmpi_dispatch(struct pmpi_call *call, const void *frame)
{
    enum pmpi_state outer = pmpi_begin(call, frame);
    return pmpi_end(call, outer, call->function->trace(call));
}

/* MPI never calls a Fortran binding for its own ends, so this is the program even inside MPI:
 * Open MPI registers Fortran callbacks without passing the C functions. */
void pmpi_fortran_begin(struct pmpi_binding *binding)
{
    binding->outer_state = (int)pmpi_arrive(binding->frame);
    binding->outer = pmpi_self.binding;
    binding->reached_c = false;
    bool is_timed = pmpi_tracing && !__atomic_load_n(&reaches_c[binding->id], __ATOMIC_RELAXED);
    binding->entered = is_timed ? vt_clock_ticks() : VT_NOW;
    pmpi_self.state = PMPI_IN_BINDING;
    pmpi_self.binding = binding;
}

/* Some bindings, those of the attribute calls among them, do their work without the C function. */
static VT_NOINLINE void record_binding(const struct pmpi_binding *binding)
{
    const struct pmpi_function *function = pmpi_functions[binding->id];
    if (function != NULL && pmpi_variant.bypassed != NULL)
        pmpi_variant.bypassed(function);
    struct vt_thread *thread = pmpi_tracing ? vt_thread() : NULL;
    if (thread == NULL)
        return;
    uint32_t id =
        function ? pmpi_traced_id(function) : vt_define_function("MPI", NULL, binding->name);
    vt_enter_at(thread, id, binding->caller, vt_call_levels, binding->entered);
    vt_leave(thread);
}

void pmpi_fortran_end(struct pmpi_binding *binding)
{
    pmpi_self.state = binding->outer_state;
    pmpi_self.binding = binding->outer;
    if (pmpi_self.state == PMPI_IN_BINDING && pmpi_self.binding->id == binding->id)
        pmpi_self.binding->reached_c = true; /* one binding is built on another */
    if (VT_UNLIKELY(__atomic_load_n(&reaches_c[binding->id], __ATOMIC_RELAXED) !=
                    binding->reached_c))
        __atomic_store_n(&reaches_c[binding->id], binding->reached_c, __ATOMIC_RELAXED);
    if (VT_UNLIKELY(!binding->reached_c))
        record_binding(binding);
}

int pmpi_callback_begin(void)
{
    enum pmpi_state outer = pmpi_self.state;
    if (outer != PMPI_IN_PROGRAM)
        pmpi_self.state = PMPI_IN_CALLBACK;
    return (int)outer;
}

void pmpi_callback_end(int state)
{
    pmpi_self.state = state;
}
