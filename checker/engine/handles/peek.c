#include "checker/engine/handles/peek.h"

#include "checker/engine/handles/errors.h"
#include "checker/engine/pool.h"

#include <stdlib.h>

static int give_status(void *saved, MPI_Status *status)
{
    *status = *(const MPI_Status *)saved;
    return status->MPI_ERROR;
}

static int drop_status(void *saved)
{
    free(saved);
    return MPI_SUCCESS;
}

static int ignore_cancel(void *saved, int is_complete)
{
    (void)saved, (void)is_complete;
    return MPI_SUCCESS;
}

int checker_peek(MPI_Request *flight, bool is_persistent, int *done, MPI_Status *status)
{
    int code = checker_errors_code(PMPI_REAL(Request_get_status)(*flight, done, status));
    if (PMPI_MAY_BE_MPICH_5 && is_persistent && *done && *flight != MPI_REQUEST_NULL) {
        MPI_Status *saved = checker_insist(sizeof *saved);
        *saved = *status;
        saved->MPI_ERROR = code;
        PMPI_REAL(Grequest_start)(give_status, drop_status, ignore_cancel, saved, flight);
        PMPI_REAL(Grequest_complete)(*flight);
    }
    return code;
}
