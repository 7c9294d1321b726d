#include "checker/checks/rma/epochs.h"

#include "pmpi/families.h"

/* The ways in which an epoch can be open. A fence opens one only if an operation follows. */
enum openness {
    LOCKED = 1,
    STARTED = 2,
    POSTED = 4,
    FENCED = 8,
    ACCESSING = LOCKED | STARTED | FENCED,
    OPEN = ACCESSING | POSTED
};

int checker_epoch_assertions(const struct pmpi_call *call)
{
    return PMPI_HAS(call->function, assertions) ? call->args.assertions : 0;
}

bool checker_operation_writes(const struct pmpi_call *call)
{
    return call->function->subtype != STF_GET &&
           !(PMPI_HAS(call->function, op) && call->args.op == MPI_NO_OP);
}

static struct checker_report *complain(const struct pmpi_call *call, const char *text)
{
    struct checker_report *report = checker_report_new(CHECK_RMA_EPOCH);
    checker_report_text(report, "%s %s.", call->function->name, text);
    checker_report_call(report, call, "Error occurred at:");
    return report;
}

static struct checker_report *complain_since(const struct pmpi_call *call, const char *text,
                                             const struct checker_origin *since)
{
    struct checker_report *report = complain(call, text);
    checker_report_origin(report, since, "That goes back to:");
    return report;
}

static const struct checker_peer *any_lock(const struct checker_window *window)
{
    const struct checker_peer *peer = &window->all;
    for (size_t i = 0; peer && !peer->lock;)
        peer = checker_window_next_peer(window, &i);
    return peer;
}

/* Words for the first of those epochs that is open, and the call that opened it; or NULL. */
static const char *open_epoch(const struct checker_window *window, enum openness kinds,
                              const struct checker_origin **since)
{
    if (kinds & LOCKED && (window->locks > 0 || window->all.lock)) {
        *since = &any_lock(window)->locked_at;
        return "is called while a lock on the window is held";
    }
    *since = &window->started_at;
    if (kinds & STARTED && window->is_started)
        return "is called between MPI_Win_start and MPI_Win_complete";
    *since = &window->posted_at;
    if (kinds & POSTED && window->is_posted)
        return "is called between MPI_Win_post and MPI_Win_wait";
    *since = &window->fenced_operation_at;
    if (kinds & FENCED && window->has_fenced_operation)
        return "is called while an operation waits for the MPI_Win_fence that completes it";
    return NULL;
}

static struct checker_report *forbid(const struct checker_window *window,
                                     const struct pmpi_call *call, enum openness kinds)
{
    const struct checker_origin *since = NULL;
    const char *text = open_epoch(window, kinds, &since);
    return text ? complain_since(call, text, since) : NULL;
}

static struct checker_report *check_lock(struct checker_window *window,
                                         const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, dest))
        return forbid(window, call, OPEN);
    const struct checker_peer *peer = checker_window_peer(window, call->args.dest);
    if (peer->lock || window->all.lock)
        return complain_since(call, "is called for a rank that this process has already locked",
                              peer->lock ? &peer->locked_at : &window->all.locked_at);
    return forbid(window, call, STARTED | FENCED | (peer->rank == window->rank ? POSTED : 0));
}

static struct checker_report *check_unlock(struct checker_window *window,
                                           const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, dest))
        return window->all.lock ? NULL : complain(call, "is called without MPI_Win_lock_all");
    return checker_window_peer(window, call->args.dest)->lock
               ? NULL
               : complain(call, "is called for a rank that MPI_Win_lock has not locked");
}

static struct checker_report *check_flush(const struct checker_window *window,
                                          const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, dest))
        return window->locks > 0 || window->all.lock ? NULL
                                                     : complain(call, "is called without a lock");
    return checker_window_lock_on(window, call->args.dest)
               ? NULL
               : complain(call, "is called for a rank that is not locked");
}

static struct checker_report *check_fence(const struct checker_window *window,
                                          const struct pmpi_call *call)
{
    if (checker_epoch_assertions(call) & MPI_MODE_NOPRECEDE && window->has_fenced_operation)
        return complain_since(call, "asserts MPI_MODE_NOPRECEDE, but has an operation to complete",
                              &window->fenced_operation_at);
    return forbid(window, call, LOCKED | STARTED | POSTED);
}

struct checker_report *checker_epoch_check_call(struct checker_window *window,
                                                const struct pmpi_call *call)
{
    if (call->function->family == PMPI_FAMILY_win_free)
        return forbid(window, call, OPEN);
    switch (call->function->subtype) {
    case STF_WIN_FENCE:
        return check_fence(window, call);
    case STF_WIN_POST:
        if (checker_window_lock_on(window, window->rank))
            return complain(call, "exposes memory that this process has locked");
        return forbid(window, call, POSTED | FENCED);
    case STF_WIN_START:
        return forbid(window, call, ACCESSING);
    case STF_WIN_COMPLETE:
        return window->is_started ? NULL : complain(call, "is called without MPI_Win_start");
    case STF_WIN_WAIT:
        return window->is_posted ? NULL : complain(call, "is called without MPI_Win_post");
    case STF_WIN_LOCK:
    case STF_WIN_LOCK_SHARED:
        return check_lock(window, call);
    case STF_WIN_UNLOCK:
        return check_unlock(window, call);
    default:
        return check_flush(window, call);
    }
}

struct checker_report *checker_epoch_check_operation(struct checker_window *window,
                                                     const struct pmpi_call *call)
{
    const struct checker_peer *peer = checker_window_peer(window, call->args.dest);
    if (peer->lock || window->all.lock)
        return NULL;
    if (window->is_started && !peer->posts.is_awaited)
        return complain_since(call, "has a target outside the group of the access epoch",
                              &window->started_at);
    if (window->is_started)
        return peer->posts.assertions & MPI_MODE_NOPUT && checker_operation_writes(call)
                   ? complain(call, "writes to a rank whose MPI_Win_post asserts MPI_MODE_NOPUT")
                   : NULL;
    if (window->locks > 0)
        return complain(call, "has a target that is not locked, while another rank is");
    if (window->is_fenced)
        return NULL;
    if (window->fence_assertions & MPI_MODE_NOSUCCEED)
        return complain_since(call, "is called outside an epoch, after MPI_MODE_NOSUCCEED",
                              &window->fenced_at);
    return complain(call, "is called outside an epoch: it needs MPI_Win_fence, MPI_Win_start or a "
                          "lock first");
}

struct checker_report *checker_epoch_check_posts(const struct checker_window *window,
                                                 const struct pmpi_call *call)
{
    int own = checker_epoch_assertions(call);
    const struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));) {
        if (peer->posts.is_awaited && (peer->posts.assertions ^ own) & MPI_MODE_NOCHECK)
            return complain(call, "and the MPI_Win_post that matches it must both assert "
                                  "MPI_MODE_NOCHECK, or neither");
    }
    return NULL;
}

struct checker_report *checker_epoch_check_end(const struct checker_window *window)
{
    const struct checker_origin *since = NULL;
    const char *text = open_epoch(window, OPEN, &since);
    struct checker_report *report = text ? checker_report_new(CHECK_RMA_EPOCH) : NULL;
    checker_report_text(report, "MPI_Finalize %s.", text);
    checker_report_origin(report, since, "That goes back to:");
    return report;
}
