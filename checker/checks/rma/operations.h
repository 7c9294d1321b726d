/* Puts, gets and atomic operations, from their call to their completion. */
#ifndef VT_CHECKER_CHECKS_RMA_OPERATIONS_H
#define VT_CHECKER_CHECKS_RMA_OPERATIONS_H

#include "checker/checks/rma/window.h"

pmpi_interceptor checker_call_one_sided;

/* Before and after MPI runs a call that completes the operations on a peer. Hold the engine's lock.
 */
void checker_operations_close(struct checker_window *window, struct checker_peer *peer,
                              const struct pmpi_call *call);
void checker_operations_release(struct checker_window *window, struct checker_peer *peer);

#endif
