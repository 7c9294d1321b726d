/* Deadlocks in the constructors that are not collective over one communicator. Before MPI gets such
 * a call, its ranks wait for one another where the search for deadlocks can see it. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_CONSTRUCTORS_H
#define VT_CHECKER_CHECKS_COLLECTIVE_CONSTRUCTORS_H

#include "checker/engine/family.h"

/* Handles MPI_Comm_create_group. */
extern const struct checker_family checker_constructors_family;

/* For every collective call that is about to reach MPI; it acts on MPI_Intercomm_create. Unless
 * `may_wait`, it only lets the others go on. Hold no lock. */
void checker_constructors_meet(const struct pmpi_call *call, bool may_wait);

/* For the group that this rank gives to MPI_Comm_create: a number whose sum over `comm` is 0 if all
 * members of each group give that same group, and on an intercommunicator all ranks of each side.
 * `text` gets words for the group. */
uint64_t checker_constructors_weigh_group(const struct checker_comm *comm, MPI_Group group,
                                          char *text, size_t size);

#endif
