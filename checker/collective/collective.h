/* The GLOBAL:COLLECTIVE checks. */
#ifndef VT_CHECKER_COLLECTIVE_COLLECTIVE_H
#define VT_CHECKER_COLLECTIVE_COLLECTIVE_H

#include "checker/family.h"

/* Handles the collective operations, and the constructors that are collective over `comm`. */
extern const struct checker_family checker_collective_family;

/* The state of one communicator, which is not foreign. The second accepts NULL. */
struct checker_collectives *checker_collectives_new(struct checker_comm *comm);
void checker_collectives_free(struct checker_collectives *collectives);

/* `call` has freed `comm`. Never waits. */
void checker_collective_announce_free(struct checker_comm *comm, const struct pmpi_call *call);

/* Returns once all ranks are in MPI_Finalize. */
void checker_collective_finalize(const struct pmpi_call *call);

/* MPI has failed a call, perhaps over a nonblocking collective whose members disagree. Waits a
 * little for the verdicts that are still out, and returns whether there was such a dispute. */
bool checker_collective_await_verdicts(void);

/* Gives the verdicts that are due. Hold no lock. */
void checker_collective_poll(void);

/* Whether all members of the call's communicator take part in it. */
bool checker_is_collective(const struct pmpi_function *function);

#endif
