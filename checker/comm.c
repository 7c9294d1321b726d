#include "checker/comm.h"

#include "checker/collective/collective.h"
#include "checker/job.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"

#include <stdlib.h>

static void destroy(void *data)
{
    struct checker_comm *comm = data;
    checker_collectives_free(comm->collectives);
    free(comm->p2p);
    free(comm);
}

static VT_COLD struct checker_comm *create(struct pmpi_comm *tracked, bool foreign)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct checker_comm *comm = tracked->data;
    if (!comm && (comm = malloc(sizeof *comm))) {
        *comm = (struct checker_comm){.handle = tracked->handle,
                                      .identity = tracked->identity,
                                      .rank = tracked->rank,
                                      .size = tracked->size,
                                      .peers = pmpi_comm_peers(tracked),
                                      .inter = tracked->remote_size > 0,
                                      .foreign = foreign || tracked->foreign,
                                      .tracked = tracked};
        if (!comm->foreign)
            comm->collectives = checker_collectives_new(comm);
        tracked->release = destroy;
        __atomic_store_n(&tracked->data, comm, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
    return comm;
}

static bool has_world(void)
{
    return checker_job.phase == CHECKER_RUNNING;
}

struct checker_comm *checker_comm_of(MPI_Comm handle)
{
    struct pmpi_comm *tracked = pmpi_comm_get(handle);
    if (VT_UNLIKELY(!tracked))
        return NULL;
    struct checker_comm *comm = __atomic_load_n(&tracked->data, __ATOMIC_ACQUIRE);
    if (VT_LIKELY(comm))
        return comm;
    return create(tracked, !has_world() || (handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF));
}

/* All members must come to the same answer. Those of a session's communicator cannot know whether
 * the others have called MPI_Init. */
static bool makes_foreign(const struct pmpi_call *call)
{
    if (!has_world() || !PMPI_HAS(call->function, comm) ||
        call->function->subtype == PMPI_COMM_DYNAMIC)
        return true;
    if (call->function->subtype == PMPI_COMM_INTERCOMM)
        return false;
    const struct checker_comm *parent = checker_comm_of(call->args.comm);
    return !parent || parent->foreign;
}

void checker_comm_created(const struct pmpi_call *call)
{
    struct pmpi_comm *tracked = pmpi_comm_get(*call->args.newcomm);
    if (tracked)
        create(tracked, makes_foreign(call));
}

const char *checker_comm_name(const struct checker_comm *comm)
{
    return comm->tracked->name;
}

void checker_comm_hold(struct checker_comm *comm)
{
    pmpi_comm_retain(comm->tracked);
}

void checker_comm_release(struct checker_comm *comm)
{
    pmpi_comm_release(comm->tracked);
}

int checker_comm_world_rank(const struct checker_comm *comm, int peer)
{
    return pmpi_comm_world_rank(comm->tracked, peer);
}

int checker_comm_local_world_rank(const struct checker_comm *comm, int rank)
{
    if (!comm->inter)
        return checker_comm_world_rank(comm, rank);
    if (comm->handle == MPI_COMM_NULL || rank < 0 || rank >= comm->size)
        return -1;
    MPI_Group local, world = pmpi_world_group();
    if (world == MPI_GROUP_NULL)
        return -1;
    int world_rank = MPI_UNDEFINED;
    PMPI_REAL(Comm_group)(comm->handle, &local);
    PMPI_REAL(Group_translate_ranks)(local, 1, &rank, world, &world_rank);
    PMPI_REAL(Group_free)(&local);
    PMPI_REAL(Group_free)(&world);
    return world_rank == MPI_UNDEFINED ? -1 : world_rank;
}
