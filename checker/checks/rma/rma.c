/* One-sided communication: LOCAL:RMA:EPOCH, GLOBAL:RMA:OUT_OF_BOUNDS and GLOBAL:RMA:RACE, and what
 * the checks of memory, collectives and deadlocks need of windows. */
#include "checker/checks/rma/epochs.h"
#include "checker/checks/rma/local_access.h"
#include "checker/checks/rma/locks.h"
#include "checker/checks/rma/operations.h"
#include "checker/checks/rma/races.h"
#include "checker/checks/rma/signals.h"
#include "checker/checks/rma/sync.h"
#include "checker/checks/rma/target.h"
#include "checker/engine/family.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/facts/order/clock.h"

static void start(void)
{
    if (!checker_needs(NEED_WINDOWS))
        return;
    checker_windows_start();
    checker_signals_start();
    checker_targets_start();
    checker_locks_start();
    checker_window_races_start();
}

static void end_window(struct checker_window *window)
{
    checker_local_access_end(window);
    checker_report_on_unlock(checker_epoch_check_end(window));
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));)
        checker_operations_release(window, peer);
    checker_lifetime_end(&window->lifetime);
}

static void finish(void)
{
    CHECKER_LOCK_BLOCK();
    checker_windows_visit(end_window);
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (!checker_needs(NEED_WINDOWS))
        return NULL;
    if (function->family == PMPI_FAMILY_win_sync || function->family == PMPI_FAMILY_win_free)
        return checker_call_window_sync;
    if (function->does == PMPI_DOES_set_window_hints)
        return checker_call_window_hints;
    return function->family == PMPI_FAMILY_rma ? checker_call_one_sided : NULL;
}

static bool watches(const struct pmpi_function *function)
{
    return checker_needs(NEED_WINDOWS) &&
           (function->family == PMPI_FAMILY_win_create ||
            function->does == PMPI_DOES_attach_memory || function->does == PMPI_DOES_sync_memory ||
            function->does == PMPI_DOES_share_memory);
}

static int before(struct pmpi_call *call)
{
    struct checker_window *window =
        PMPI_HAS(call->function, win) ? checker_window_of(call->args.win) : NULL;
    if (!window)
        return MPI_SUCCESS;
    if (call->function->does == PMPI_DOES_attach_memory) {
        const void *base = call->args.base;
        int64_t size = call->args.size;
        if (!checker_memory_check_mapped(call, base, size))
            return checker_refuse(call, MPI_ERR_BUFFER);
        struct checker_buffer memory = checker_buffer_of(base, size, MPI_BYTE, true);
        checker_memory_check_room(call, &memory);
        checker_window_attach(window, (struct checker_span){(intptr_t)base, (intptr_t)base + size});
        return MPI_SUCCESS;
    }
    CHECKER_LOCK_BLOCK();
    if (call->function->does == PMPI_DOES_sync_memory) {
        window->is_polled = true;
    } else if (!window->is_shared) { /* since MPI 4.1 any window may be */
        window->is_shared = true;
        checker_clock_keep_blind(1);
    }
    return MPI_SUCCESS;
}

static void after(struct pmpi_call *call, int code)
{
    if (code == MPI_SUCCESS && call->function->family == PMPI_FAMILY_win_create)
        checker_window_made(call);
}

const struct checker_family checker_rma_family = {.start = start,
                                                  .finish = finish,
                                                  .handler_for = handler_for,
                                                  .watches = watches,
                                                  .before = before,
                                                  .after = after};
