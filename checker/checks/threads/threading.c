#include "checker/checks/threads/threading.h"

#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/report.h"
#include "checker/engine/transport/control.h"
#include "pmpi/world.h"
#include "util/modules.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* In milliseconds, for a thread that is known to be in MPI, and for one that may be. */
    LONG_HANDOVER = 2000,
    SHORT_HANDOVER = 250
};

VT_THREAD_LOCAL bool checker_thread_is_free;

static int level = MPI_THREAD_MULTIPLE;
static struct checker_origin initialized_at;

/* Under MPI_THREAD_SERIALIZED: the return address of the call that is under way, or NULL. For a
 * query it points to `query_at`, which has that address if it is in the executable. */
static const void *_Atomic inside;
static const void *_Atomic query_at;
static struct vt_module executable;

/* A query that has overlapped another call. Whoever is `inside` reports it, and needs no mutex. */
static struct {
    _Atomic bool is_taken;
    const void *_Atomic query, *other;
} overlap;

/* What this thread has filled with the return address of its call, and clears when that ends. */
static VT_THREAD_LOCAL const void *_Atomic *occupied;

/* Under MPI_THREAD_MULTIPLE: a thread other than the main one that has called MPI. */
struct caller {
    struct caller *next;
    const void *_Atomic address; /* where its call returns to; NULL outside MPI */
    bool is_listed;
};

static VT_THREAD_LOCAL struct caller own;
static VT_THREAD_LOCAL bool is_main;
static pthread_mutex_t callers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct caller *callers;
static pthread_key_t thread_end;
static bool is_started;
static struct checker_origin finalized_at;
static _Atomic bool is_finalizing;

/* From here on the checker, at least, has to be safe for threads. Another thread may be at work in
 * it without the mutex, until it queues for that or leaves MPI. One that is not seen to do either
 * is taken to be elsewhere: correct programs do not pay for knowing where their main thread is. */
static void begin_locking(void)
{
    if (checker_job.threaded)
        return;
    checker_lock_mutex();
    checker_job.threaded = true;
    bool is_tracked = level == MPI_THREAD_SERIALIZED;
    for (int left = is_tracked ? LONG_HANDOVER : SHORT_HANDOVER;
         left > 0 && checker_lock_contenders() == 0 && (!is_tracked || inside); left--)
        poll(NULL, 0, 1);
    checker_unlock_fully();
}

static VT_COLD void report_level(const struct pmpi_call *call, const void *other)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, begin_locking);
    struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
    if (other)
        checker_report_text(report, "Two threads are in MPI at once, under MPI_THREAD_SERIALIZED.");
    else
        checker_report_text(report, "A thread other than the main one calls MPI, under %s.",
                            level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE"
                                                       : "MPI_THREAD_FUNNELED");
    checker_report_call(report, call, "Error occurred at:");
    if (other)
        checker_report_stack(report, checker_stack_intern(&other, 1), "The other thread is at:");
    checker_report_origin(report, &initialized_at, "The level was set at:");
    checker_report_emit(report);
}

static void remove_caller(void *caller)
{
    if (!checker_job_is_own_process())
        return;
    pthread_mutex_lock(&callers_lock);
    struct caller **link = &callers;
    while (*link != caller)
        link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&callers_lock);
}

/* A call from a destructor that runs after remove_caller() does not list the thread again. */
static VT_COLD void add_caller(void)
{
    own.is_listed = true;
    if (pthread_setspecific(thread_end, &own) != 0)
        return;
    pthread_mutex_lock(&callers_lock);
    own.next = callers;
    callers = &own;
    pthread_mutex_unlock(&callers_lock);
}

static VT_COLD void report_finalize_off_main(const struct pmpi_call *call)
{
    struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
    checker_report_text(
        report, "MPI_Finalize is called by a thread other than the one that initialized MPI.");
    checker_report_call(report, call, "Error occurred at:");
    checker_report_origin(report, &initialized_at, "MPI was initialized at:");
    checker_report_emit(report);
}

static VT_COLD void report_call_in_finalize(const void *other)
{
    struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
    checker_report_set_severity(report, CHECKER_FATAL);
    checker_report_text(report, "One thread is in MPI_Finalize while another is in MPI.");
    checker_report_origin(report, &finalized_at, "MPI is finalized at:");
    checker_report_stack(report, checker_stack_intern(&other, 1), "The other thread is at:");
    checker_report_emit(report);
}

static void announce(const struct pmpi_call *call)
{
    if (VT_UNLIKELY(!own.is_listed))
        add_caller();
    atomic_store_explicit(&own.address, call->caller, memory_order_relaxed);
    checker_frame.announced = true;
    if (VT_UNLIKELY(is_finalizing))
        report_call_in_finalize(call->caller);
}

/* Returns the return address of another thread's call, if that has the place. */
static const void *occupy(const void *_Atomic *place, const void *address)
{
    const void *other = NULL;
    if (atomic_compare_exchange_strong(place, &other, address)) {
        occupied = place;
        checker_frame.announced = true;
    }
    return other;
}

static bool fits_query(const struct pmpi_param *param)
{
    switch (param->meaning) {
    case PMPI_IS_COMM:
    case PMPI_IS_GROUP:
    case PMPI_IS_DATATYPE:
    case PMPI_IS_STATUS:
        return param->passing == PMPI_BY_VALUE || param->passing == PMPI_IN_ARRAY;
    case PMPI_IS_RANK:
    case PMPI_IS_INT:
    case PMPI_IS_COUNT:
    case PMPI_IS_LONG:
    case PMPI_IS_AINT:
    case PMPI_IS_WIDE_AINT:
        return param->passing == PMPI_OUT;
    default:
        return false;
    }
}

/* Whether it only gives numbers that describe a communicator, group, datatype or status. */
static bool is_query(const struct pmpi_function *function)
{
    int count = function->param_count;
    bool fits = function->family == PMPI_FAMILY_plain && !(function->flags & PMPI_HIDES_ORDER) &&
                count > 1 && function->params[0].passing != PMPI_OUT &&
                function->params[count - 1].passing == PMPI_OUT;
    for (int i = 0; i < count && fits; i++)
        fits = fits_query(&function->params[i]);
    return fits;
}

static bool is_in_executable(const void *address)
{
    return (uintptr_t)address - executable.start < executable.end - executable.start;
}

bool checker_threading_is_librarys_query(const struct pmpi_call *call)
{
    return is_query(call->function) && !is_in_executable(call->caller);
}

bool checker_threading_has_overlap(void)
{
    return overlap.query != NULL;
}

static void note_overlap(const void *query, const void *other)
{
    if (!query || !other || atomic_exchange(&overlap.is_taken, true))
        return;
    overlap.other = other;
    overlap.query = query;
}

static VT_COLD void report_overlap(void)
{
    const void *query = atomic_exchange(&overlap.query, NULL), *other = overlap.other;
    overlap.is_taken = false;
    struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
    checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report, "Two threads are in MPI at once, under MPI_THREAD_SERIALIZED.\n"
                                "One only asks for a number, so the run goes on.");
    checker_report_stack(report, checker_stack_intern(&query, 1), "That thread is at:");
    checker_report_stack(report, checker_stack_intern(&other, 1), "The other thread is at:");
    checker_report_origin(report, &initialized_at, "The level was set at:");
    checker_report_emit(report);
}

/* Returns whether no other thread is in MPI. */
static bool enter_query(const struct pmpi_call *call)
{
    const void *address = is_in_executable(call->caller) ? call->caller : NULL;
    const void *other = occupy(&inside, (const void *)&query_at);
    if (other)
        note_overlap(address, other == &query_at ? query_at : other);
    else
        atomic_store_explicit(&query_at, address, memory_order_relaxed);
    return !other;
}

/* A query never blocks, so it is waited for. */
static void enter_serialized(const struct pmpi_call *call)
{
    const void *other = NULL;
    while ((other = occupy(&inside, call->caller)) == &query_at) {
        note_overlap(query_at, call->caller);
        sched_yield();
    }
    if (other)
        report_level(call, other);
}

bool checker_threading_enter(const struct pmpi_call *call)
{
    if (checker_job.phase != CHECKER_RUNNING)
        return true;
    if (!is_started) {
        checker_thread_is_free = true;
        return true;
    }
    if (checker_is_always_safe(call->function) || call->hidden || pmpi_world.sessions > 0)
        return true;
    if (level < MPI_THREAD_SERIALIZED) {
        report_level(call, NULL);
        return true;
    }
    if (level == MPI_THREAD_SERIALIZED && is_query(call->function) && !is_finalizing)
        return enter_query(call);
    if (level == MPI_THREAD_SERIALIZED)
        enter_serialized(call);
    if (VT_UNLIKELY(call->function->family == PMPI_FAMILY_finalize) && !is_main)
        report_finalize_off_main(call);
    else if (level == MPI_THREAD_MULTIPLE)
        announce(call);
    return true;
}

void checker_threading_leave(void)
{
    atomic_store_explicit(&own.address, NULL, memory_order_relaxed);
    if (occupied == &inside) {
        atomic_store_explicit(&query_at, NULL, memory_order_relaxed);
        if (VT_UNLIKELY(overlap.query) && !is_finalizing)
            report_overlap();
    }
    if (occupied)
        atomic_store_explicit(occupied, NULL, memory_order_release);
    occupied = NULL;
}

void checker_threading_finalize(const struct pmpi_call *call)
{
    if (!is_started)
        return;
    if (occupied == &inside && overlap.query)
        report_overlap();
    checker_origin_capture(&finalized_at, call);
    is_finalizing = true;
    const void *other = NULL;
    pthread_mutex_lock(&callers_lock);
    for (const struct caller *caller = callers; caller && !other; caller = caller->next)
        other = caller->address;
    pthread_mutex_unlock(&callers_lock);
    if (other)
        report_call_in_finalize(other);
}

static bool is_executable(const struct vt_module *module, void *unused)
{
    (void)unused;
    return *module->name == '\0';
}

static void start(void)
{
    if (!checker_on(CHECK_THREAD_LEVEL) || checker_job_comm != MPI_COMM_WORLD ||
        pthread_key_create(&thread_end, remove_caller) != 0)
        return;
    PMPI_REAL(Query_thread)(&level);
    checker_origin_capture(&initialized_at, checker_frame.call);
    executable = vt_module_find(is_executable, NULL);
    checker_thread_is_free = level != MPI_THREAD_SERIALIZED;
    is_main = is_started = true;
}

static bool watches(const struct pmpi_function *function)
{
    return checker_on(CHECK_THREAD_LEVEL) && checker_job.threaded &&
           checker_is_collective(function);
}

/* The callbacks of a collective may begin another. */
static int before(struct pmpi_call *call)
{
    struct checker_comm *comm =
        checker_frame.nested || occupied ? NULL : checker_comm_of(call->args.comm);
    const void *other = comm ? occupy(&comm->collective_caller, call->caller) : NULL;
    if (!other)
        return MPI_SUCCESS;
    struct checker_report *report = checker_report_new(CHECK_THREAD_LEVEL);
    checker_report_text(report,
                        "Two threads are in collective calls on %s at once, so nothing decides "
                        "their order.",
                        checker_comm_name(comm));
    checker_report_call(report, call, "Error occurred at:");
    checker_report_stack(report, checker_stack_intern(&other, 1), "The other thread is at:");
    checker_report_emit(report);
    return MPI_SUCCESS;
}

const struct checker_family checker_threading_family = {
    .start = start, .watches = watches, .before = before};
