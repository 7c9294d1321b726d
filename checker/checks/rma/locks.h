/* Deadlocks over locks. A rank inside MPI_Win_lock cannot answer questions. So the ranks of a host
 * post their locks in a shared table, and one that sees a conflict there waits outside MPI until
 * that holder lets go. MPI still does the locking. */
#ifndef VT_CHECKER_CHECKS_RMA_LOCKS_H
#define VT_CHECKER_CHECKS_RMA_LOCKS_H

#include "checker/checks/rma/window.h"

/* Collective over the world. */
void checker_locks_start(void);

/* `rank` is -1 for all ranks. Hold no lock of the engine's. */
void checker_locks_await(const struct checker_window *window, int rank, enum checker_lock_kind kind,
                         const struct pmpi_call *call);

/* After the lock has been taken, and before it is given back. Hold the engine's lock. */
void checker_locks_post(const struct checker_window *window, struct checker_peer *peer);
void checker_locks_withdraw(const struct checker_window *window, struct checker_peer *peer);

#endif
