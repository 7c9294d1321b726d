/* The family that holds calls back to find races between threads.
 *
 *   before(): compare the call with those that are held -> hold it -> judge its buffers
 *   after():  note what a probe has found; judge a receive, now that its length is known
 *
 * Only a call that has not begun is compared with others: its handles and buffers are surely still
 * what the program gave. Holding also brings about the overlaps that LOCAL:THREAD:LEVEL looks for,
 * and the orders in which the checks of pending buffers and of windows see a second thread. */
#include "checker/checks/threads/buffers.h"
#include "checker/checks/threads/head_start.h"
#include "checker/checks/threads/threading.h"
#include "checker/checks/threads/unordered.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/report.h"
#include "checker/facts/threads/threads.h"
#include "pmpi/families.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

static int level = MPI_THREAD_MULTIPLE;

/* What after() needs of this thread's outermost call. */
static VT_THREAD_LOCAL struct {
    const struct pmpi_call *call;
    int thread;
    struct checker_buffer_race race;
    MPI_Status status; /* stands in for MPI_STATUS_IGNORE */
} own;

static enum checker_patience patience_of_family(const struct pmpi_function *function)
{
    if (function->family == PMPI_FAMILY_win_sync &&
        (function->subtype == STF_WIN_FLUSH || function->subtype == STF_WIN_UNLOCK))
        return CHECKER_COMPLETES;
    if (checker_is_collective(function) || function->family == PMPI_FAMILY_win_sync)
        return CHECKER_MEETS;
    if (function->flags & PMPI_PERSISTENT)
        return CHECKER_NOT_HELD;
    switch (function->family) {
    case PMPI_FAMILY_recv:
    case PMPI_FAMILY_mrecv:
    case PMPI_FAMILY_sendrecv:
    case PMPI_FAMILY_completion:
    case PMPI_FAMILY_io_end:
        return CHECKER_LEARNS;
    case PMPI_FAMILY_send:
    case PMPI_FAMILY_start:
    case PMPI_FAMILY_rma:
    case PMPI_FAMILY_io:
        return CHECKER_PASSES_ON;
    default:
        return PMPI_HAS(function, message) ? CHECKER_LEARNS : CHECKER_NOT_HELD;
    }
}

/* A one-sided operation shows a race if it begins before another thread's receive, whatever its
 * handles ask for. */
static enum checker_patience patience_of(const struct checker_hold *hold)
{
    const struct pmpi_function *function = hold->call->function;
    enum checker_patience patience = patience_of_family(function);
    if (level == MPI_THREAD_SERIALIZED)
        return checker_threading_is_librarys_query(hold->call) ? CHECKER_NOT_HELD
                                                               : MAX(patience, CHECKER_PASSES_ON);
    if (!checker_job.threaded || function->family == PMPI_FAMILY_rma)
        return patience;
    CHECKER_LOCK_BLOCK();
    enum checker_patience for_handles = checker_unordered_patience(hold);
    return MAX(patience, for_handles);
}

/* Of two calls that overlap, the later finds the earlier in the list, as this is one step. */
static struct checker_report *arrive(struct checker_hold *hold, bool *is_held, bool *is_error)
{
    CHECKER_LOCK_BLOCK();
    if (!*is_held && !checker_holds)
        return NULL;
    checker_origin_capture(&hold->origin, hold->call);
    checker_unordered_describe(hold);
    checker_buffers_describe(hold);
    for (struct checker_hold *held = checker_holds; held; held = held->next) {
        struct checker_report *report = checker_unordered_compare(held, hold, is_error);
        if (report || (report = checker_buffers_compare(held, hold))) {
            held->is_over = true;
            *is_held = false;
            return report;
        }
    }
    if (*is_held)
        checker_hold_enter(hold);
    return NULL;
}

/* Other threads point to the hold, so this one must not be cancelled meanwhile. */
static void hold_back(struct checker_hold *hold)
{
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (checker_hold_is_useful(hold)) {
        checker_buffers_watch(hold);
        checker_hold_wait(hold);
        own.race = checker_buffers_judge(hold);
    }
    checker_hold_leave(hold);
    pthread_setcancelstate(cancellation, NULL);
}

/* Returns whether the call may go on. */
static bool examine(const struct pmpi_call *call)
{
    struct checker_hold hold = {.call = call, .thread = own.thread};
    hold.patience = patience_of(&hold);
    if (hold.patience == CHECKER_NOT_HELD)
        return true;
    bool is_held = checker_hold_is_due(&hold), is_error = false;
    struct checker_report *report = arrive(&hold, &is_held, &is_error);
    if (is_held)
        hold_back(&hold);
    checker_buffers_free(&hold);
    vt_map_clear(&hold.handles);
    if (own.race.needed == 0)
        checker_report_emit(own.race.report);
    return !(checker_report_emit(report) && is_error);
}

static bool looks_at_message(const struct pmpi_function *function)
{
    return checker_job.threaded && function->family == PMPI_FAMILY_probe &&
           !PMPI_HAS(function, message);
}

static void forget_probes(const struct pmpi_call *call)
{
    if (!checker_job.threaded)
        return;
    CHECKER_LOCK_BLOCK();
    checker_unordered_forget_probes(call);
}

static int before(struct pmpi_call *call)
{
    if ((level == MPI_THREAD_SINGLE && !checker_threads_are_several()) || checker_frame.nested ||
        call->hidden || checker_job.phase != CHECKER_RUNNING)
        return MPI_SUCCESS;
    int saved_errno = errno;
    if (VT_UNLIKELY(own.thread == 0))
        own.thread = gettid();
    own.race = (struct checker_buffer_race){0};
    bool may_go_on = examine(call);
    errno = saved_errno;
    if (!may_go_on)
        return checker_refuse(call, MPI_ERR_OTHER);
    forget_probes(call);
    if ((own.race.needed > 0 || looks_at_message(call->function)) &&
        call->args.status == MPI_STATUS_IGNORE)
        call->args.status = &own.status;
    own.call = call;
    return MPI_SUCCESS;
}

static void judge_receive(const struct pmpi_call *call, int code)
{
    MPI_Count filled = 0;
    if (code == MPI_SUCCESS)
        PMPI_REAL(Get_elements_x)(call->args.status, MPI_BYTE, &filled);
    if (filled >= own.race.needed)
        checker_report_emit(own.race.report);
    else
        checker_report_drop(own.race.report);
}

static void after(struct pmpi_call *call, int code)
{
    if (own.call != call || checker_frame.nested)
        return;
    own.call = NULL;
    forget_probes(call);
    if (own.race.needed > 0)
        judge_receive(call, code);
    if (looks_at_message(call->function) && code == MPI_SUCCESS &&
        (!PMPI_HAS(call->function, flag) || *call->args.flag)) {
        CHECKER_LOCK_BLOCK();
        checker_unordered_note_probe(call, own.thread);
    }
    if (PMPI_HAS(call->function, status) && call->args.status == &own.status)
        call->args.status = MPI_STATUS_IGNORE;
}

/* Below MPI_THREAD_MULTIPLE nothing guards the checker against calls that any thread may make. */
static bool watches(const struct pmpi_function *function)
{
    if (checker_options.hold <= 0)
        return false;
    if (!checker_is_always_safe(function))
        return true;
    return checker_job.threaded && !(function->flags & PMPI_NO_CODE) && function->param_count > 0 &&
           function->params[0].meaning == PMPI_IS_INFO;
}

static void start(void)
{
    if (!checker_job.threaded)
        PMPI_REAL(Query_thread)(&level);
    if (checker_options.hold > 0)
        checker_head_start_begin(level);
}

const struct checker_family checker_thread_races_family = {
    .start = start, .watches = watches, .before = before, .after = after};
