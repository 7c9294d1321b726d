/* Asking whether MPI has completed a request, without completing it. */
#ifndef VT_CHECKER_ENGINE_HANDLES_PEEK_H
#define VT_CHECKER_ENGINE_HANDLES_PEEK_H

#include "pmpi/real.h"

#include <stdbool.h>

/* MPI_Request_get_status. That of MPICH 5.0 makes a finished persistent request inactive, so there
 * `*flight` becomes a request that is complete and has the same status. */
int checker_peek(MPI_Request *flight, bool is_persistent, int *done, MPI_Status *status);

#endif
