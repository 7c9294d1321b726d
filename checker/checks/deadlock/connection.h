/* Deadlocks between jobs that MPI_Comm_spawn or MPI_Comm_connect has connected.
 *
 * If both are checked, their ranks make a private communicator for control messages. The program's
 * intercommunicator is then followed, and so are the communicators that are derived from it: a
 * message has a bare header, and the members of a blocking collective first meet and compare their
 * operations.
 *
 * The private communicator must not keep the jobs connected. It goes once each rank has given up
 * the last of the program's that holds all of its ranks, or is in MPI_Finalize. A rank that is
 * early takes the remaining steps in its later calls. All of this goes on even once checking has
 * stopped. Hold no lock. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_CONNECTION_H
#define VT_CHECKER_CHECKS_DEADLOCK_CONNECTION_H

#include "pmpi/call.h"

/* Whether it opens a port or makes a connection. */
bool checker_connections_concern(const struct pmpi_function *function);

/* Returns `run(call)`. It must get those calls, and after the first of them all others. */
int checker_connections_run(struct pmpi_call *call, pmpi_interceptor *run);

/* Around MPI_Init, for a job that was spawned. The second takes the result of the first, and the
 * parent communicator or MPI_COMM_NULL. */
int checker_connections_before_init(void);
void checker_connections_after_init(int client, MPI_Comm parent);

/* Before the ranks meet in their last call. */
void checker_connections_finish(const struct pmpi_call *call);

#endif
