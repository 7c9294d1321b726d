#include "checker/extensions.h"

#include "checker/checks/threads/threading.h"
#include "checker/engine/lock.h"
#include "checker/facts/order/clock.h"

static bool watches(const struct pmpi_function *function)
{
    return function->flags & PMPI_HIDES_ORDER;
}

static int before(struct pmpi_call *call)
{
    static bool is_kept_blind;
    if (call->function->family == PMPI_FAMILY_thread_comm)
        checker_job.threaded = true;
    if (call->function->does == PMPI_DOES_join_thread_comm)
        checker_thread_is_free = true;
    CHECKER_LOCK_BLOCK();
    if (!is_kept_blind)
        checker_clock_keep_blind(1);
    is_kept_blind = true;
    return MPI_SUCCESS;
}

const struct checker_family checker_extensions_family = {.watches = watches, .before = before};
