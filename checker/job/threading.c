#include "checker/job/threading.h"

#include "checker/collective/collective.h"
#include "checker/dispatch.h"
#include "checker/lock.h"
#include "checker/report/intern.h"
#include "checker/report/origin.h"
#include "pmpi/world.h"

#include <stdatomic.h>
#include <string.h>

VT_THREAD_LOCAL bool checker_thread_is_free;

static int level = MPI_THREAD_MULTIPLE;
static struct checker_origin initialized_at;

/* Under MPI_THREAD_SERIALIZED: the return address of the call that is under way, or NULL. */
static const void *_Atomic inside;

static bool is_always_safe(const struct pmpi_function *function)
{
    return function->flags & (PMPI_ANYTIME | PMPI_NO_CODE) ||
           function->family == PMPI_FAMILY_abort || function->id == PMPI_ID_MPI_Query_thread ||
           function->id == PMPI_ID_MPI_Is_thread_main || function->id == PMPI_ID_MPI_Pcontrol ||
           (function->param_count == 2 && strstr(function->name, "_c2f"));
}

/* From here on the checker, at least, has to be safe for threads. */
static VT_COLD void report_level(const struct pmpi_call *call, const void *other)
{
    checker_job.threaded = true;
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
    if (!checker_on(CHECK_THREAD_LEVEL))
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
