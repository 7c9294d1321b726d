/* The answer of MPI_Request_get_status, and of its forms for all, any and some of an array. */
#ifndef VT_CHECKER_CHECKS_P2P_STATUSES_H
#define VT_CHECKER_CHECKS_P2P_STATUSES_H

#include "checker/checks/p2p/request.h"

/* Sets the outputs of `call`, and concludes the requests that it shows to be complete, since the
 * program may then use their buffers. `requests` has the record of each handle, or NULL; `statuses`
 * stands for the call's own. Hold no lock. */
int checker_statuses_get(const struct pmpi_call *call, int count, const MPI_Request *handles,
                         struct checker_request *const *requests, MPI_Status *statuses,
                         bool *found);

#endif
