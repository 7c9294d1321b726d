#include "checker/checks/threads/threading.h"

#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/report.h"
#include "checker/engine/transport/control.h"
#include "pmpi/world.h"

#include <poll.h>
#include <pthread.h>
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

/* Under MPI_THREAD_SERIALIZED: the return address of the call that is under way, or NULL. */
static const void *_Atomic inside;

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
static const void *occupy(const void *_Atomic *place, const struct pmpi_call *call)
{
    const void *other = NULL;
    if (atomic_compare_exchange_strong(place, &other, call->caller)) {
        occupied = place;
        checker_frame.announced = true;
    }
    return other;
}

void checker_threading_enter(const struct pmpi_call *call)
{
    if (checker_job.phase != CHECKER_RUNNING)
        return;
    if (!is_started) {
        checker_thread_is_free = true;
        return;
    }
    if (checker_is_always_safe(call->function) || call->hidden || pmpi_world.sessions > 0)
        return;
    if (level < MPI_THREAD_SERIALIZED) {
        report_level(call, NULL);
        return;
    }
    const void *other = level == MPI_THREAD_SERIALIZED ? occupy(&inside, call) : NULL;
    if (other)
        report_level(call, other);
    if (VT_UNLIKELY(call->function->family == PMPI_FAMILY_finalize) && !is_main)
        report_finalize_off_main(call);
    else if (level == MPI_THREAD_MULTIPLE)
        announce(call);
}

void checker_threading_leave(void)
{
    atomic_store_explicit(&own.address, NULL, memory_order_relaxed);
    if (occupied)
        atomic_store_explicit(occupied, NULL, memory_order_release);
    occupied = NULL;
}

void checker_threading_finalize(const struct pmpi_call *call)
{
    if (!is_started)
        return;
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

static void start(void)
{
    if (!checker_on(CHECK_THREAD_LEVEL) || checker_job_comm != MPI_COMM_WORLD ||
        pthread_key_create(&thread_end, remove_caller) != 0)
        return;
    PMPI_REAL(Query_thread)(&level);
    checker_origin_capture(&initialized_at, checker_frame.call);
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
    const void *other = comm ? occupy(&comm->collective_caller, call) : NULL;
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
