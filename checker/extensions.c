#include "checker/extensions.h"

#include "checker/checks/threads/threading.h"
#include "checker/engine/lock.h"
#include "checker/facts/order/clock.h"

static bool watches(const struct pmpi_function *function)
{
    switch (function->id) {
    case PMPI_ID_MPIX_Comm_agree:
    case PMPI_ID_MPIX_Comm_iagree:
    case PMPI_ID_MPIX_Stream_comm_create:
    case PMPI_ID_MPIX_Stream_comm_create_multiplex:
    case PMPI_ID_MPIX_Threadcomm_init:
    case PMPI_ID_MPIX_Threadcomm_start:
        return true;
    default:
        return false;
    }
}

static int before(struct pmpi_call *call)
{
    static bool is_kept_blind;
    if (call->function->id == PMPI_ID_MPIX_Threadcomm_init)
        checker_job.threaded = true;
    if (call->function->id == PMPI_ID_MPIX_Threadcomm_start)
        checker_thread_is_free = true;
    CHECKER_LOCK_BLOCK();
    if (!is_kept_blind)
        checker_clock_keep_blind(1);
    is_kept_blind = true;
    return MPI_SUCCESS;
}

const struct checker_family checker_extensions_family = {.watches = watches, .before = before};
