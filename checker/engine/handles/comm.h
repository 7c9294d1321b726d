/* What the checker keeps for each communicator, beside what pmpi/comms.h knows of it. */
#ifndef VT_CHECKER_ENGINE_HANDLES_COMM_H
#define VT_CHECKER_ENGINE_HANDLES_COMM_H

#include "pmpi/call.h"

struct checker_collectives;

struct checker_comm {
    MPI_Comm handle;   /* MPI_COMM_NULL once the program has freed it */
    uint64_t identity; /* the same on all members, and on no other communicator */
    int rank, size;    /* in the local group */
    int peers;         /* how many ranks a message can name: the remote size, or `size` */
    bool inter;
    /* It has members outside MPI_COMM_WORLD, which may run without the checker, or it is older than
     * the start of checking. Send nothing of ours to them, and make only local checks. */
    bool foreign;
    /* The exception: all members are checked, and take part in the search for deadlocks for as long
     * as `*is_connected`. See checker/checks/deadlock/connection.h. Otherwise all three are NULL.
     */
    const _Atomic bool *is_connected;
    struct checker_connected *connected;
    int *ranks; /* of the peers, and then of the local group; see checker/engine/other_jobs.h */

    struct checker_collectives *collectives; /* belongs to checker/checks/collective/ */

    const void *_Atomic collective_caller; /* belongs to checker/checks/threads/threading.c */

    struct pmpi_comm *tracked;
    uint64_t objects; /* how many windows and files have been made on it */

    char *object_name; /* only in the record of a window's or a file's members */
    int references;
    bool is_retained; /* it has a reference to `tracked` */
};

/* Makes and frees `collectives`. It is set at the first MPI call. destroy() accepts NULL. */
extern struct checker_comm_extension {
    struct checker_collectives *(*create)(struct checker_comm *comm);
    void (*destroy)(struct checker_collectives *collectives);
} checker_comm_extension;

/* NULL for MPI_COMM_NULL and for a communicator that we never saw made: let such calls pass.
 * Valid until the communicator is freed, unless you hold it. */
struct checker_comm *checker_comm_of(MPI_Comm handle);

/* Makes the record of a communicator that MPI has just made, unless it has one. */
struct checker_comm *checker_comm_add(MPI_Comm handle, bool foreign);

/* The members of a window or file that has just been made on `parent`, as a record with an
 * identity and a series of collectives of its own. It costs no communicator of MPI's, has no handle
 * and outlives the parent. `noun` is "window" or "file". All members must call this, in the same
 * order. Drop it with checker_comm_release(). NULL if the parent is NULL, foreign or `inter`. */
struct checker_comm *checker_comm_for_object(struct checker_comm *parent, const char *noun);

/* Whether the search for deadlocks can follow the calls on it. */
static inline bool checker_comm_is_followed(const struct checker_comm *comm)
{
    return comm && (VT_LIKELY(!comm->foreign) || (comm->is_connected && *comm->is_connected));
}

/* "COMM_WORLD", "SPLIT COMM_WORLD", or what the program has named it. */
const char *checker_comm_name(const struct checker_comm *comm);

void checker_comm_hold(struct checker_comm *comm);
void checker_comm_release(struct checker_comm *comm);

/* The world rank of the process that a message on `comm` names as `peer`, or -1. */
int checker_comm_world_rank(const struct checker_comm *comm, int peer);

/* The same for a rank of the local group. It differs only on an intercommunicator. */
int checker_comm_local_world_rank(const struct checker_comm *comm, int rank);

/* For each member of `group`, its rank in `other` or MPI_UNDEFINED. Free the array. */
int *checker_group_ranks(MPI_Group group, MPI_Group other, int *size);

/* Whether all members of the call's communicator take part in it. */
bool checker_is_collective(const struct pmpi_function *function);

#endif
