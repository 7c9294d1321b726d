/* The GLOBAL:COLLECTIVE checks. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_COLLECTIVE_H
#define VT_CHECKER_CHECKS_COLLECTIVE_COLLECTIVE_H

#include "checker/engine/family.h"

/* Handles the collective operations, and the constructors that are collective over `comm`. */
extern const struct checker_family checker_collective_family;

/* The state of one communicator, which is not foreign. The second accepts NULL. */
struct checker_collectives *checker_collectives_new(struct checker_comm *comm);
void checker_collectives_free(struct checker_collectives *collectives);

/* `call` has freed `comm`. Never waits. */
void checker_collective_announce_free(struct checker_comm *comm, const struct pmpi_call *call);

struct checker_buffer;
struct checker_fault;

enum {
    CHECKER_TERMS_SIZE = 256
};

/* One member's side of a collective call on a window or a file. All zeros will do. */
struct checker_object_call {
    /* An invalid argument, or NULL. With an empty text it has been reported already. */
    const struct checker_fault *fault;
    /* Or NULL. Words for the arguments that must be the same on all members, such as "The size is
     * 8". The texts are compared, under GLOBAL:COLLECTIVE:INVALID_PARAMETER. */
    const char *terms;
    /* MPI may end the call before all members have begun it: a deadlock is only a potential one. */
    bool may_not_wait;
};

/* Compares `call` among `members`, from checker_comm_for_object(), and waits for them all as a
 * blocking collective does, in view of the search for deadlocks. If the result is MPI_SUCCESS, run
 * the call; else it has been dealt with: return the code. Hold no lock. `members` may be NULL.
 * A nonblocking call comes here only with a fault. */
int checker_collective_meet(struct pmpi_call *call, struct checker_comm *members,
                            const struct checker_object_call *side);

/* Runs a nonblocking collective call on an object, and takes charge of its request, which owns
 * `buffer`. The members are compared meanwhile. Hold no lock. `members` may be NULL. */
int checker_collective_begin(struct pmpi_call *call, struct checker_comm *members,
                             struct checker_buffer *buffer);

/* Returns once all ranks, the members of `world`, are in their last call. */
void checker_collective_finalize(const struct pmpi_call *call, struct checker_comm *world);

/* Whether to wait before a constructor on `comm` could hang Open MPI. */
bool checker_collective_follows_idup(const struct checker_comm *comm);

/* Gives the decisions that are due. Hold no lock. */
void checker_collective_poll(void);

#endif
