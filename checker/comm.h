/* What the checker keeps for each communicator, beside what pmpi/comms.h knows of it. */
#ifndef VT_CHECKER_COMM_H
#define VT_CHECKER_COMM_H

#include "pmpi/call.h"

struct checker_collectives;

struct checker_comm {
    MPI_Comm handle;   /* MPI_COMM_NULL once the program has freed it */
    uint64_t identity; /* the same on all members, and on no other communicator */
    int rank, size;    /* in the local group */
    int peers;         /* how many ranks a message can name: the remote size, or `size` */
    bool inter;
    /* It has members outside MPI_COMM_WORLD, which may run without the checker, or it is older than
     * MPI_Init. Send nothing of ours to them, and make only local checks. */
    bool foreign;

    struct checker_collectives *collectives; /* belongs to checker/collective/ */
    void *p2p;                               /* belongs to checker/p2p/; released with free() */

    struct pmpi_comm *tracked;
};

/* NULL for MPI_COMM_NULL and for a communicator that we never saw made: let such calls pass.
 * Valid until the communicator is freed, unless you hold it. */
struct checker_comm *checker_comm_of(MPI_Comm handle);

/* The dispatcher calls this after MPI has made `*call->args.newcomm`. */
void checker_comm_created(const struct pmpi_call *call);

/* "COMM_WORLD", "SPLIT COMM_WORLD", or what the program has named it. */
const char *checker_comm_name(const struct checker_comm *comm);

void checker_comm_hold(struct checker_comm *comm);
void checker_comm_release(struct checker_comm *comm);

/* The world rank of the process that a message on `comm` names as `peer`, or -1. */
int checker_comm_world_rank(const struct checker_comm *comm, int peer);

/* The same for a rank of the local group. It differs only on an intercommunicator. */
int checker_comm_local_world_rank(const struct checker_comm *comm, int rank);

#endif
