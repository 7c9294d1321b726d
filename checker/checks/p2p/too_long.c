#include "checker/checks/p2p/too_long.h"

#include "checker/checks/p2p/message_checks.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/report.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/host.h"
#include "checker/engine/transport/mailbox.h"
#include "util/clock.h"

#include <sched.h>

/* In seconds. A receiver that does not poll is in a call that MPI runs alone, or lacks a core. */
#define SPINNING 5e-6
#define PATIENCE 0.1
#define PATIENCE_IF_POLLING 2.0

enum {
    LONGEST_EAGER = 4000 /* between two processes of a host */
};

static int64_t shown = INT64_MAX;
static int calls; /* of all threads, that have shown some room */
static VT_THREAD_LOCAL bool has_shown;

static void read_headers(void)
{
    while (checker_control_glance())
        continue;
}

void checker_too_long_expect(int64_t room)
{
    if (CHECKER_MPI_OVERRUNS && !has_shown) {
        has_shown = true;
        calls++;
    }
    if (CHECKER_MPI_OVERRUNS && room < shown)
        checker_mailbox_show_room(shown = room);
    read_headers();
}

void checker_too_long_enter(const struct pmpi_call *call)
{
    if (checker_matching.least_room == INT64_MAX)
        return;
    CHECKER_LOCK_BLOCK();
    checker_too_long_expect(checker_matching.least_room);
    if (call->function->flags & PMPI_POLL && checker_host.size < checker_job.size)
        checker_control_poll();
}

void checker_too_long_leave(void)
{
    if (!has_shown)
        return;
    CHECKER_LOCK_BLOCK();
    has_shown = false;
    if (--calls == 0)
        checker_mailbox_show_room(shown = INT64_MAX);
}

bool checker_too_long_is_guarded(int rank)
{
    if (!CHECKER_MPI_OVERRUNS)
        return true;
    if (checker_host.size == checker_job.size)
        return checker_mailbox_of(checker_job.rank) != NULL;
    return rank >= 0 && checker_mailbox_of(rank);
}

/* A receiver that has not answered is not waited for again before it has read on. */
void checker_too_long_await(int rank, int64_t bytes)
{
    if (!CHECKER_MPI_OVERRUNS || bytes <= CHECKER_LONGEST_HARMLESS)
        return;
    if (rank == checker_job.rank)
        read_headers();
    struct checker_mailbox *box = bytes > LONGEST_EAGER ? checker_mailbox_of(rank) : NULL;
    if (!box || rank == checker_job.rank || checker_mailbox_room(box) >= bytes)
        return;
    uint64_t turn = checker_mailbox_last_turn();
    double since = vt_clock_seconds();
    while (checker_mailbox_room(box) < bytes && checker_mailbox_is_unread(box, turn)) {
        read_headers();
        double waited = vt_clock_seconds() - since;
        if (waited > (checker_mailbox_is_polled(box) ? PATIENCE_IF_POLLING : PATIENCE))
            checker_mailbox_give_up(box);
        if (waited > SPINNING)
            sched_yield();
    }
}

/* The message would go to the next receive that it fits, which may be too small as well. */
static void cancel(struct checker_posting *posting)
{
    MPI_Request request = posting->request;
    posting->cancelling = true;
    if (request != MPI_REQUEST_NULL)
        PMPI_REAL(Cancel)(&request);
}

static bool is_cancelled(const struct checker_posting *posting)
{
    MPI_Status status;
    int done = 0, cancelled = 0;
    if (posting->request != MPI_REQUEST_NULL)
        PMPI_REAL(Request_get_status)(posting->request, &done, &status);
    if (done)
        PMPI_REAL(Test_cancelled)(&status, &cancelled);
    return cancelled;
}

/* The header of a message from another host may come after that message has taken the receive. Only
 * a cancellation that succeeds proves that it has not. */
static VT_COLD void report(struct checker_posting *posting, struct checker_message *message)
{
    bool is_certain = posting->asked.source != CHECKER_ANY || checker_host.size == checker_job.size;
    struct checker_report *report =
        checker_job.failing ? NULL
                            : checker_mismatch_report(message, &posting->buffer, posting->origin);
    if (checker_job.failing || checker_report_ends_job(report)) {
        if (!is_certain)
            cancel(posting);
        is_certain = is_certain || is_cancelled(posting);
        if (is_certain)
            checker_matching_visit(&checker_matching, message->header.envelope, cancel);
        if (is_certain && !checker_mailbox_of(message->sender))
            checker_control_avoid_mpi();
    }
    message->reported = is_certain;
    if (is_certain)
        checker_report_on_unlock(report);
    else
        checker_report_drop(report);
}

void checker_too_long_check(struct checker_message *arrived)
{
    if (!CHECKER_MPI_OVERRUNS || arrived->header.bytes <= CHECKER_LONGEST_HARMLESS)
        return;
    int64_t bytes = arrived->header.bytes;
    struct checker_posting *posting =
        bytes > checker_matching.least_room && checker_on(CHECK_MSG_DATATYPE)
            ? checker_matching_too_short(&checker_matching, arrived)
            : NULL;
    if (VT_UNLIKELY(posting))
        report(posting, arrived);
    if (bytes > LONGEST_EAGER)
        checker_mailbox_confirm();
}
