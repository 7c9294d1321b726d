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

static bool is_always_safe(const struct pmpi_function *function)
{
    return function->flags & (PMPI_ANYTIME | PMPI_NO_CODE | PMPI_ANY_THREAD | PMPI_CONVERTS) ||
           function->family == PMPI_FAMILY_abort;
}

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

void checker_threading_enter(const struct pmpi_call *call)
{
    if (checker_job.phase != CHECKER_RUNNING)
        return;
    if (level == MPI_THREAD_MULTIPLE) {
        checker_thread_is_free = true;
        return;
    }
    const void *other = NULL;
    if (is_always_safe(call->function) || call->hidden || pmpi_world.sessions > 0)
        return;
    if (level == MPI_THREAD_SERIALIZED &&
        atomic_compare_exchange_strong(&inside, &other, call->caller))
        checker_frame.occupied = &inside;
    else
        report_level(call, other);
}

static void start(void)
{
    if (!checker_on(CHECK_THREAD_LEVEL) || checker_job_comm != MPI_COMM_WORLD)
        return;
    PMPI_REAL(Query_thread)(&level);
    checker_origin_capture(&initialized_at, checker_frame.call);
    checker_thread_is_free = level != MPI_THREAD_SERIALIZED;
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
        checker_frame.nested || checker_frame.occupied ? NULL : checker_comm_of(call->args.comm);
    const void *other = NULL;
    if (!comm || atomic_compare_exchange_strong(&comm->collective_caller, &other, call->caller)) {
        checker_frame.occupied = comm ? &comm->collective_caller : NULL;
        return MPI_SUCCESS;
    }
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
