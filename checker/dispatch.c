#include "checker/dispatch.h"

#include "checker/checks/collective/collective.h"
#include "checker/checks/collective/constructors.h"
#include "checker/checks/deadlock/connection.h"
#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/p2p/p2p.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/checks/params/params.h"
#include "checker/checks/params/portability.h"
#include "checker/checks/potential/potential.h"
#include "checker/checks/threads/threading.h"
#include "checker/engine/checks.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/job.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/predefined.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/shortage.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/report/suppress.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/host.h"
#include "checker/extensions.h"
#include "checker/facts/leaks/attributes.h"
#include "checker/facts/memory/unfinished.h"
#include "checker/facts/order/clock.h"
#include "checker/facts/order/logical_time.h"
#include "checker/lifecycle.h"
#include "checker/sessions.h"
#include "config/config.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"
#include "pmpi/world.h"

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define DECLARE_FAMILY(id, name, severity, preset, family, needs) \
    extern const struct checker_family checker_##family##_family;
CHECKER_CHECKS(DECLARE_FAMILY)

enum {
    MOST_FAMILIES = 32
};

/* Those whose order matters. The others that the table of checks names are added at the start. */
static const struct checker_family *families[MOST_FAMILIES] = {
    &checker_progress_family,     &checker_deadlock_family,   &checker_stop_family,
    &checker_shortage_family,     &checker_errors_family,     &checker_signals_family,
    &checker_memory_family,       &checker_objects_family,    &checker_portability_family,
    &checker_types_family,        &checker_order_family,      &checker_threading_family,
    &checker_constructors_family, &checker_collective_family, &checker_rma_family,
    &checker_io_family,           &checker_extensions_family, &checker_p2p_family,
};
static size_t family_count; /* 0 until they start */

/* What to do for each function. */
struct route {
    pmpi_interceptor *handler;
    bool check_parameters;
    bool track_handles;
    bool connects;
    uint32_t watchers; /* a bit for each family */
};

/* Each stage of the job has its own table, as other threads may call MPI_Initialized and its like
 * while one is written. */
static struct route first_routes[PMPI_FUNCTION_COUNT];
static const struct route *_Atomic routes = first_routes;

VT_INLINE const struct route *route_of(const struct pmpi_function *function)
{
    return atomic_load(&routes) + function->id;
}

static struct route route_for(const struct pmpi_function *function)
{
    struct route route = {.handler = checker_lifecycle_handler_for(function)};
    if (route.handler)
        return route;
    bool own_checks = false;
    for (size_t i = 0; i < family_count && !route.handler; i++) {
        if (families[i]->handler_for)
            route.handler = families[i]->handler_for(function);
        own_checks = route.handler && families[i]->checks_parameters;
    }
    route.check_parameters = !own_checks && (route.handler || checker_on(CHECK_CALL_FAILED)) &&
                             checker_params_concern(function);
    route.connects = family_count > 0 && checker_connections_concern(function);
    route.track_handles = checker_handles_concern(function);
    for (size_t i = 0; i < family_count; i++) {
        if (families[i]->watches && families[i]->watches(function))
            route.watchers |= 1U << i;
    }
    if (route.watchers && !own_checks)
        route.check_parameters = checker_params_concern(function);
    return route;
}

/* What MPI_Finalize still calls back for, and any session that stays open, is left to MPI. */
static struct route last_route_for(const struct pmpi_function *function)
{
    return (struct route){.handler = checker_lifecycle_handler_for(function)};
}

static void plan_routes(struct route table[PMPI_FUNCTION_COUNT],
                        struct route (*choose)(const struct pmpi_function *function))
{
    for (int id = 0; id < PMPI_FUNCTION_COUNT; id++) {
        if (pmpi_functions[id])
            table[id] = choose(pmpi_functions[id]);
    }
    routes = table;
}

static void add_family(const struct checker_family *family)
{
    for (size_t i = 0; i < family_count; i++) {
        if (families[i] == family)
            return;
    }
    assert(family_count + 1 < MOST_FAMILIES);
    families[family_count++] = family;
}

void checker_families_start(void)
{
    while (families[family_count])
        family_count++;
#define ADD_FAMILY(id, name, severity, preset, family, needs) \
    if (checker_on(CHECK_##id))                               \
        add_family(&checker_##family##_family);
    CHECKER_CHECKS(ADD_FAMILY)
    add_family(&checker_attributes_family);

    for (size_t i = 0; i < family_count; i++) {
        if (families[i]->start)
            families[i]->start();
    }
    checker_host_close();
    static struct route table[PMPI_FUNCTION_COUNT];
    plan_routes(table, route_for);
}

void checker_families_finish(void)
{
    for (size_t i = family_count; i-- > 0;) {
        if (families[i]->finish)
            families[i]->finish();
    }
    static struct route table[PMPI_FUNCTION_COUNT];
    plan_routes(table, last_route_for);
}

/* Attribute callbacks may use the communicator until MPI returns. */
static int free_comm(struct pmpi_call *call)
{
    struct checker_comm *comm = checker_comm_of(*call->args.newcomm);
    if (!comm)
        return pmpi_forward(call);
    for (size_t i = 0; i < family_count && !comm->foreign; i++) {
        if (families[i]->comm_freed)
            families[i]->comm_freed(comm, call);
    }
    checker_comm_hold(comm);
    int code = call->function->does == PMPI_DOES_disconnect ? checker_watchdog_forward(call)
                                                            : pmpi_forward(call);
    if (code == MPI_SUCCESS) {
        comm->handle = MPI_COMM_NULL;
        checker_collective_announce_free(comm, call);
    }
    checker_comm_release(comm);
    return code;
}

/* All members must come to the same answer. */
static bool makes_foreign(const struct pmpi_call *call)
{
    if (call->function->subtype == PMPI_COMM_DYNAMIC)
        return true;
    if (!PMPI_HAS(call->function, comm))
        return !PMPI_HAS(call->function, group) || !checker_sessions_admit(call);
    if (checker_job.phase != CHECKER_RUNNING)
        return true;
    if (call->function->subtype == PMPI_COMM_INTERCOMM)
        return false;
    const struct checker_comm *parent = checker_comm_of(call->args.comm);
    return !parent || parent->foreign;
}

static int run_with_handles(struct pmpi_call *call, const struct route *route)
{
    struct checker_handle given;
    checker_handles_before(call, &given);
    enum pmpi_family family = call->function->family;
    int code = family == PMPI_FAMILY_comm_free && checker_job.phase == CHECKER_RUNNING
                   ? free_comm(call)
                   : (route->handler ? route->handler : pmpi_forward)(call);
    if (code != MPI_SUCCESS)
        return code;
    checker_handles_after(call, &given);
    const struct pmpi_comm *made =
        family == PMPI_FAMILY_comm_create ? pmpi_comm_get(*call->args.newcomm) : NULL;
    if (made)
        checker_comm_add(*call->args.newcomm, made->foreign || makes_foreign(call));
    checker_errors_adopt(call);
    return code;
}

VT_INLINE int run_handler(struct pmpi_call *call, const struct route *route)
{
    if (VT_UNLIKELY(route->track_handles))
        return run_with_handles(call, route);
    return route->handler ? route->handler(call) : pmpi_forward(call);
}

static int run_watched(struct pmpi_call *call, const struct route *route)
{
    uint32_t watchers = route->watchers;
    for (size_t i = 0; i < family_count; i++) {
        int refusal = watchers >> i & 1 && families[i]->before ? families[i]->before(call) : 0;
        if (refusal != MPI_SUCCESS)
            return refusal;
    }
    int code = run_handler(call, route);
    for (size_t i = family_count; i-- > 0;) {
        if (watchers >> i & 1 && families[i]->after)
            families[i]->after(call, code);
    }
    return code;
}

VT_INLINE int run_checked(struct pmpi_call *call)
{
    const struct route *route = route_of(call->function);
    struct checker_fault fault;
    if (route->check_parameters && VT_UNLIKELY(!checker_params_check(call, &fault)))
        return checker_params_reject(call, &fault, route->handler != NULL);
    return VT_UNLIKELY(route->watchers) ? run_watched(call, route) : run_handler(call, route);
}

static bool takes_request(const struct pmpi_function *function)
{
    for (int i = 0; i < function->param_count; i++) {
        if (function->params[i].meaning == PMPI_IS_REQUEST &&
            function->params[i].passing != PMPI_OUT)
            return true;
    }
    return false;
}

/* The program may still hold requests and error handlers that are ours. */
static int run_unchecked(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    const struct route *route = route_of(function);
    bool is_needed =
        route->handler && (takes_request(function) || checker_lifecycle_handler_for(function) ||
                           checker_errors_family.handler_for(function));
    struct checker_fault fault;
    if (is_needed && route->check_parameters && !checker_params_check(call, &fault))
        return checker_params_reject(call, &fault, true);
    int code = is_needed ? route->handler(call) : pmpi_forward(call);
    if (checker_job.phase == CHECKER_RUNNING && checker_p2p_family.watches(function))
        checker_p2p_family.after(call, code);
    return code;
}

static int run_guarded(struct pmpi_call *call)
{
    return checker_job.unchecked ? run_unchecked(call) : checker_watchdog_run(call, run_checked);
}

static VT_COLD int run_unusual(struct pmpi_call *call)
{
    checker_shortage_poll();
    int code = checker_job.phase == CHECKER_RUNNING ? checker_connections_run(call, run_guarded)
                                                    : run_guarded(call);
    if (!(call->function->flags & (PMPI_BUFFERED | PMPI_ANYTIME | PMPI_NO_CODE))) {
        CHECKER_LOCK_BLOCK();
        checker_time_doubt(); /* it may have used a communicator that has no headers */
    }
    return code;
}

VT_INLINE int run(struct pmpi_call *call)
{
    if (VT_UNLIKELY(checker_job.phase != CHECKER_RUNNING) && !checker_lifecycle_allows(call))
        return pmpi_forward(call);
    return VT_UNLIKELY(checker_job.is_unusual || route_of(call->function)->connects)
               ? run_unusual(call)
               : run_checked(call);
}

/* A rank that only polls has to hear of the job's end too. */
static void count_poll(void)
{
    enum {
        POLLS_PER_LOOK = 1024
    };
    static VT_THREAD_LOCAL unsigned polls;
    if (++polls % POLLS_PER_LOOK == 0 && checker_job.phase == CHECKER_RUNNING) {
        checker_control_poll();
        checker_progress_poll(0);
    }
}

/* Also runs when an error handler throws. */
static void leave(const struct checker_frame *outer)
{
    if (VT_UNLIKELY(checker_frame.bracketed))
        checker_memory_leave_mpi(checker_frame.call);
    if (VT_UNLIKELY(checker_frame.announced))
        checker_threading_leave();
    if (CHECKER_MPI_OVERRUNS && !outer->call)
        checker_too_long_leave();
    checker_frame = *outer;
}

VT_INLINE int judge_code(const struct pmpi_call *call, int code)
{
    if (VT_UNLIKELY(checker_frame.raised)) {
        code = checker_errors_code(code);
        checker_errors_raised(call, code);
    }
    return code;
}

/* Another thread may be setting up the checker in MPI_Init, while this one asks for its end. */
static bool needs_no_checker_yet(const struct pmpi_function *function)
{
    const struct route *route = route_of(function);
    return function->flags & PMPI_ANYTIME && route == &first_routes[function->id] &&
           !route->handler && !route->track_handles && pmpi_world.sessions == 0;
}

static int intercept(struct pmpi_call *call)
{
    __attribute__((cleanup(leave))) const struct checker_frame outer = checker_frame;
    checker_frame = (struct checker_frame){.call = call, .nested = outer.call != NULL};
    if (VT_UNLIKELY(!checker_thread_is_free) && !outer.call &&
        (needs_no_checker_yet(call->function) || !checker_threading_enter(call)))
        return judge_code(call, pmpi_forward(call));
    if (VT_UNLIKELY(checker_needs(NEED_WATCHPOINTS)) && !checker_is_always_safe(call->function)) {
        checker_frame.bracketed = true;
        checker_memory_enter_mpi();
    }
    if (CHECKER_MPI_OVERRUNS && !(call->function->flags & (PMPI_ANYTIME | PMPI_NO_CODE)))
        checker_too_long_enter(call);
    int code = judge_code(call, run(call));
    checker_unfinished_follow(call);
    if (call->function->flags & PMPI_POLL)
        count_poll();
    if (VT_UNLIKELY(checker_potential_is_due) && !outer.call)
        checker_potential_keep_up();
    return code;
}

static void bypassed(const struct pmpi_function *function)
{
    for (size_t i = 0; families[i]; i++) {
        if (families[i]->bypassed)
            families[i]->bypassed(function);
    }
}

static void load_suppressions(const char *list)
{
    char *copy = list ? strdup(list) : NULL;
    for (char *rest = copy; rest;) {
        const char *path = strsep(&rest, ":");
        if (*path)
            checker_suppress_load(path, &checker_options_complaints);
    }
    free(copy);
}

static bool start(void)
{
    int saved_errno = errno;
    checker_options_load();
    load_suppressions(vt_config()->check_suppressions);
    checker_comm_extension =
        (struct checker_comm_extension){checker_collectives_new, checker_collectives_free};
    checker_predefined_start();
    checker_lifecycle_start();
    plan_routes(first_routes, route_for);
    errno = saved_errno;
    return vt_config()->check_tracing;
}

const struct pmpi_variant pmpi_variant = {
    .start = start, .intercept = intercept, .bypassed = bypassed};
