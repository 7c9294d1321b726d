#include "checker/checks/rma/sync.h"

#include "checker/checks/collective/collective.h"
#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/params/params.h"
#include "checker/checks/potential/potential.h"
#include "checker/checks/rma/arrival.h"
#include "checker/checks/rma/epochs.h"
#include "checker/checks/rma/local_access.h"
#include "checker/checks/rma/locks.h"
#include "checker/checks/rma/operations.h"
#include "checker/checks/rma/signals.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/progress/wait.h"
#include "checker/facts/order/clock.h"
#include "pmpi/families.h"

enum {
    FENCE_ASSERTIONS = MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED
};

static bool frees(const struct pmpi_call *call)
{
    return call->function->family == PMPI_FAMILY_win_free;
}

static bool is_collective(const struct pmpi_call *call)
{
    return frees(call) || call->function->subtype == STF_WIN_FENCE;
}

/* The peers whose operations the call completes: one, or all. */
static struct checker_peer *next_concerned(struct checker_window *window,
                                           const struct pmpi_call *call, size_t *cursor)
{
    if (!PMPI_HAS(call->function, dest))
        return checker_window_next_peer(window, cursor);
    return (*cursor)++ == 0 ? checker_window_peer(window, call->args.dest) : NULL;
}

/* Before MPI gets the call, since afterwards other ranks may have gone on. */
static void close_operations(struct checker_window *window, const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = next_concerned(window, call, &i));)
        checker_operations_close(window, peer, call);
}

static void release_operations(struct checker_window *window, const struct pmpi_call *call)
{
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = next_concerned(window, call, &i));)
        checker_operations_release(window, peer);
    checker_activity++;
}

/* The members of a window that reaches another job are not followed. */
static int forward(const struct checker_window *window, struct pmpi_call *call)
{
    return VT_LIKELY(window->members) ? pmpi_forward(call) : checker_watchdog_forward(call);
}

static int fence(struct checker_window *window, struct pmpi_call *call)
{
    static const char *const terms[] = {
        "Neither MPI_MODE_NOPRECEDE nor MPI_MODE_NOSUCCEED is asserted",
        "MPI_MODE_NOPRECEDE is asserted", "MPI_MODE_NOSUCCEED is asserted",
        "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED are asserted"};
    int assertions = checker_epoch_assertions(call);
    bool begins_only = assertions & MPI_MODE_NOPRECEDE;
    bool ends_only = assertions & MPI_MODE_NOSUCCEED;
    close_operations(window, call);
    int code = checker_collective_meet(
        call, window->members,
        &(struct checker_object_call){.terms = terms[begins_only + 2 * ends_only],
                                      .may_not_wait = begins_only});
    if (code != MPI_SUCCESS)
        return code;
    code = forward(window, call);
    if (checker_arrivals_are_checked() && !begins_only && window->members) {
        if (code == MPI_SUCCESS)
            checker_arrival_check_epoch(window, call);
        /* No put of the next epoch may arrive before all have looked. */
        checker_collective_meet(call, window->members, &(struct checker_object_call){0});
    }
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS)
        return code;
    release_operations(window, call);
    window->fences++;
    window->fence_assertions = assertions;
    window->is_fenced = !ends_only;
    window->has_fenced_operation = false;
    checker_origin_capture(&window->fenced_at, call);
    return code;
}

static int post(struct checker_window *window, struct pmpi_call *call)
{
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS)
        return code;
    window->is_posted = true;
    checker_origin_capture(&window->posted_at, call);
    checker_signals_expect(window, CHECKER_COMPLETION, call->args.group);
    checker_signals_give(window, CHECKER_POST, checker_epoch_assertions(call));
    checker_activity++;
    return code;
}

static int start(struct checker_window *window, struct pmpi_call *call)
{
    struct checker_report *report = NULL;
    {
        CHECKER_LOCK_BLOCK();
        checker_signals_expect(window, CHECKER_POST, call->args.group);
    }
    checker_signals_await_posts(window, call);
    if (window->members) {
        CHECKER_LOCK_BLOCK();
        report = checker_epoch_check_posts(window, call);
        checker_report_set_severity(report, CHECKER_FATAL); /* MPI may hang */
    }
    checker_report_emit(report);
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS)
        return code;
    window->is_started = true;
    checker_origin_capture(&window->started_at, call);
    checker_signals_use(window, CHECKER_POST, call);
    checker_activity++;
    return code;
}

static int complete(struct checker_window *window, struct pmpi_call *call)
{
    close_operations(window, call);
    if (window->is_started) {
        CHECKER_LOCK_BLOCK();
        checker_signals_give(window, CHECKER_COMPLETION, 0);
    }
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    release_operations(window, call);
    window->is_started = false;
    return code;
}

static int wait_for_origins(struct checker_window *window, struct pmpi_call *call)
{
    if (!window->is_posted)
        return pmpi_forward(call);
    int own = 1; /* MPI_Win_wait returns when it is done */
    int *done = PMPI_HAS(call->function, flag) ? call->args.flag : &own;
    int code = window->members ? checker_signals_await_completions(window, call, done)
                               : forward(window, call);
    if (code == MPI_SUCCESS && *done && checker_arrivals_are_checked() && window->members)
        checker_arrival_check_epoch(window, call);
    CHECKER_LOCK_BLOCK();
    if (code == MPI_SUCCESS && *done) {
        checker_signals_use(window, CHECKER_COMPLETION, call);
        window->is_posted = false;
        checker_activity++;
    }
    return code;
}

static struct checker_peer *lock_holder(struct checker_window *window, const struct pmpi_call *call)
{
    return PMPI_HAS(call->function, dest) ? checker_window_peer(window, call->args.dest)
                                          : &window->all;
}

/* That of a lock on one member, or with the rank -1 on any or all of them. */
static int channel_of(const struct checker_window *window, int rank, enum checker_lock_kind kind)
{
    return checker_clock_lock_channel(window->log.identity / 2 + 2 * (uint64_t)(rank + 1) +
                                      (kind == CHECKER_LOCKED_EXCLUSIVE));
}

/* A lock comes after the earlier ones that exclude it. MPI may take it at any time up to the first
 * flush. */
static void acquire(const struct checker_window *window, int rank, enum checker_lock_kind kind)
{
    if (checker_clock_bytes == 0)
        return;
    checker_clock_acquire(channel_of(window, rank, CHECKER_LOCKED_EXCLUSIVE));
    if (kind == CHECKER_LOCKED_EXCLUSIVE) {
        checker_clock_acquire(channel_of(window, rank, CHECKER_LOCKED_SHARED));
        checker_clock_acquire(channel_of(window, window->all.rank, CHECKER_LOCKED_SHARED));
    }
}

static void release(const struct checker_window *window, const struct checker_peer *peer)
{
    if (checker_clock_bytes == 0)
        return;
    checker_clock_release(channel_of(window, peer->rank, peer->lock));
    if (peer->lock == CHECKER_LOCKED_EXCLUSIVE)
        checker_clock_release(channel_of(window, window->all.rank, peer->lock));
}

static int lock(struct checker_window *window, struct pmpi_call *call)
{
    bool names_one = PMPI_HAS(call->function, dest);
    bool contends = !(checker_epoch_assertions(call) & MPI_MODE_NOCHECK);
    enum checker_lock_kind kind = names_one && call->args.mode == MPI_LOCK_EXCLUSIVE
                                      ? CHECKER_LOCKED_EXCLUSIVE
                                      : CHECKER_LOCKED_SHARED;
    if (contends)
        checker_locks_await(window, names_one ? call->args.dest : -1, kind, call);
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    struct checker_peer *peer = lock_holder(window, call);
    if (code != MPI_SUCCESS || peer->lock)
        return code;
    peer->lock = kind;
    window->locks += names_one;
    checker_origin_capture(&peer->locked_at, call);
    peer->locked_mark =
        contends && kind == CHECKER_LOCKED_EXCLUSIVE ? checker_potential_mark(false) : 0;
    if (contends) {
        checker_locks_post(window, peer);
        acquire(window, peer->rank, kind);
    }
    checker_activity++;
    return code;
}

static int unlock(struct checker_window *window, struct pmpi_call *call)
{
    enum checker_lock_kind kind = CHECKER_UNLOCKED;
    close_operations(window, call);
    {
        CHECKER_LOCK_BLOCK();
        struct checker_peer *peer = lock_holder(window, call);
        kind = peer->lock;
        /* Whether another rank would wait for it depends on which of them gets the lock first. */
        if (kind && peer->locked_mark != 0 && peer->locked_mark != checker_potential_mark(false))
            CHECKER_CUT_SHORT(
                CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                "a rank waited for another while it held an exclusive lock on a window");
        checker_locks_withdraw(window, peer);
        release(window, peer);
        window->locks -= kind && peer != &window->all;
        peer->lock = CHECKER_UNLOCKED;
    }
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    release_operations(window, call);
    acquire(window, lock_holder(window, call)->rank, kind);
    return code;
}

static int flush(struct checker_window *window, struct pmpi_call *call)
{
    close_operations(window, call);
    int code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    release_operations(window, call);
    struct checker_peer *peer = NULL;
    for (size_t i = 0; checker_clock_bytes > 0 && (peer = next_concerned(window, call, &i));) {
        if (peer->lock)
            acquire(window, peer->rank, peer->lock);
    }
    if (window->all.lock)
        acquire(window, window->all.rank, window->all.lock);
    return code;
}

static int free_window(struct checker_window *window, struct pmpi_call *call)
{
    int code = checker_collective_meet(call, window->members, &(struct checker_object_call){0});
    if (code != MPI_SUCCESS)
        return code;
    {
        CHECKER_LOCK_BLOCK();
        struct checker_peer *peer = &window->all;
        for (size_t i = 0; peer; peer = checker_window_next_peer(window, &i))
            checker_locks_withdraw(window, peer);
        checker_window_retire(window);
    }
    code = forward(window, call);
    CHECKER_LOCK_BLOCK();
    checker_window_freed(window, code);
    return code;
}

static int run(struct checker_window *window, struct pmpi_call *call)
{
    static int (*const steps[])(struct checker_window *, struct pmpi_call *) = {
        [STF_WIN_FENCE] = fence,           [STF_WIN_POST] = post,
        [STF_WIN_START] = start,           [STF_WIN_COMPLETE] = complete,
        [STF_WIN_WAIT] = wait_for_origins, [STF_WIN_LOCK] = lock,
        [STF_WIN_LOCK_SHARED] = lock,      [STF_WIN_UNLOCK] = unlock,
        [STF_WIN_FLUSH] = flush,           [STF_WIN_FLUSH_LOCAL] = flush};
    return (frees(call) ? free_window : steps[call->function->subtype])(window, call);
}

static bool check_arguments(const struct checker_window *window, const struct pmpi_call *call,
                            struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    int assertions = checker_epoch_assertions(call);
    if (PMPI_HAS(function, dest) && (args->dest < 0 || args->dest >= window->size))
        return checker_fault_set(fault, MPI_ERR_RANK, "Rank %d is outside a window of size %d.",
                                 args->dest, window->size);
    if (PMPI_HAS(function, mode) && args->mode != MPI_LOCK_SHARED &&
        args->mode != MPI_LOCK_EXCLUSIVE)
        return checker_fault_set(fault, MPI_ERR_LOCKTYPE, "%d is no type of lock.", args->mode);
    int known = function->subtype == STF_WIN_FENCE ? FENCE_ASSERTIONS | MPI_MODE_NOCHECK
                : function->subtype == STF_WIN_POST
                    ? MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT
                    : MPI_MODE_NOCHECK;
    return !(assertions & ~known) || !checker_errors_are_fatal(call) ||
           checker_fault_set(fault, MPI_ERR_ASSERT, "%s does not take the assertion %d.",
                             function->name, assertions & ~known);
}

/* To free memory just before its window is a common habit, and does no harm by itself. */
static void inspect_memory(struct checker_window *window, const struct pmpi_call *call)
{
    if (VT_LIKELY(!checker_lifetime_has_broken(&window->lifetime))) {
        checker_local_access_look(window, call);
        return;
    }
    struct checker_report *report =
        checker_lifetime_describe(&window->lifetime, "The memory of a window", &window->made_at);
    checker_local_access_end(window);
    if (frees(call))
        checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_origin(report, &window->made_at, "The window was made at:");
    checker_report_call(report, call, "That was noticed at:");
    checker_report_on_unlock(report);
}

static int refuse(const struct checker_window *window, struct pmpi_call *call,
                  const struct checker_fault *fault)
{
    if (is_collective(call))
        return checker_collective_meet(call, window->members,
                                       &(struct checker_object_call){.fault = fault});
    return *fault->text ? checker_params_reject(call, fault, false)
                        : checker_refuse(call, fault->code);
}

int checker_call_window_sync(struct pmpi_call *call)
{
    struct checker_window *window =
        checker_window_of(frees(call) ? *call->args.newwin : call->args.win);
    if (!window || (PMPI_HAS(call->function, dest) && call->args.dest == MPI_PROC_NULL))
        return pmpi_forward(call);
    struct checker_fault fault;
    if (VT_UNLIKELY(!check_arguments(window, call, &fault)))
        return refuse(window, call, &fault);
    struct checker_report *report = NULL;
    {
        CHECKER_LOCK_BLOCK();
        inspect_memory(window, call);
        report = checker_epoch_check_call(window, call);
    }
    if (checker_errors_object(call, &report))
        return refuse(window, call, &(struct checker_fault){.code = MPI_ERR_RMA_SYNC});
    int code = run(window, call);
    checker_errors_conclude(report, code);
    if (VT_UNLIKELY(checker_on(CHECK_RMA_RACE)) && !frees(call)) {
        CHECKER_LOCK_BLOCK();
        checker_local_access_resume(window, call);
    }
    return code;
}

int checker_call_window_hints(struct pmpi_call *call)
{
    struct checker_window *window = checker_window_of(call->args.win);
    if (!window)
        return pmpi_forward(call);
    int code = checker_collective_meet(call, window->members, &(struct checker_object_call){0});
    return code == MPI_SUCCESS ? forward(window, call) : code;
}
