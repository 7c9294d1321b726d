#include "checker/engine/handles/comm.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/job.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"

#include <stdio.h>
#include <stdlib.h>

/* They come last in the table. */
#define GLOBAL_CHECKS (CHECKER_BIT(CHECKER_CHECK_COUNT) - CHECKER_BIT(CHECK_DEADLOCK_HARD))

struct checker_comm_extension checker_comm_extension;

static void destroy(void *data)
{
    struct checker_comm *comm = data;
    checker_comm_extension.destroy(comm->collectives);
    free(comm->ranks);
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
        if (comm->foreign) {
            checker_job.is_unusual = true;
            CHECKER_CUT_SHORT(
                GLOBAL_CHECKS,
                "a communicator reached another job, or was made before any held all ranks");
        } else {
            comm->collectives = checker_comm_extension.create(comm);
        }
        tracked->release = destroy;
        __atomic_store_n(&tracked->data, comm, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
    return comm;
}

struct checker_comm *checker_comm_of(MPI_Comm handle)
{
    struct pmpi_comm *tracked = pmpi_comm_get(handle);
    if (VT_UNLIKELY(!tracked))
        return NULL;
    struct checker_comm *comm = __atomic_load_n(&tracked->data, __ATOMIC_ACQUIRE);
    if (VT_LIKELY(comm))
        return comm;
    return create(tracked, checker_job.phase != CHECKER_RUNNING ||
                               (handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF));
}

struct checker_comm *checker_comm_add(MPI_Comm handle, bool foreign)
{
    return create(pmpi_comm_get(handle), foreign);
}

struct checker_comm *checker_comm_for_object(struct checker_comm *parent, const char *noun)
{
    enum {
        NAME_SIZE = PMPI_COMM_NAME_SIZE + 32
    };
    if (!parent || parent->foreign || parent->inter)
        return NULL;
    for (int rank = 0; rank < parent->size; rank++) /* while the parent can still be asked */
        checker_comm_world_rank(parent, rank);
    struct checker_comm *comm = checker_insist(sizeof *comm + NAME_SIZE);
    *comm = (struct checker_comm){.handle = MPI_COMM_NULL,
                                  .identity = vt_hash_add(~parent->identity, ++parent->objects),
                                  .rank = parent->rank,
                                  .size = parent->size,
                                  .peers = parent->peers,
                                  .tracked = parent->tracked,
                                  .object_name = (char *)(comm + 1),
                                  .references = 1,
                                  .is_retained = true};
    snprintf(comm->object_name, NAME_SIZE, "a %s on %s", noun, checker_comm_name(parent));
    comm->collectives = checker_comm_extension.create(comm);
    pmpi_comm_retain(comm->tracked);
    return comm;
}

const char *checker_comm_name(const struct checker_comm *comm)
{
    return comm->object_name ? comm->object_name : comm->tracked->name;
}

/* An atomic count would cost every message more than all of its checks of arguments. So the first
 * holder takes one reference for all, which stays until the communicator has been freed. */
void checker_comm_hold(struct checker_comm *comm)
{
    CHECKER_LOCK_BLOCK();
    comm->references++;
    if (VT_UNLIKELY(!comm->is_retained)) {
        comm->is_retained = true;
        pmpi_comm_retain(comm->tracked);
    }
}

void checker_comm_release(struct checker_comm *comm)
{
    CHECKER_LOCK_BLOCK();
    assert(comm->references > 0);
    if (--comm->references > 0 || VT_LIKELY(comm->handle != MPI_COMM_NULL))
        return;
    struct pmpi_comm *tracked = comm->tracked;
    comm->is_retained = false;
    if (comm->object_name)
        destroy(comm);
    pmpi_comm_release(tracked);
}

int checker_comm_world_rank(const struct checker_comm *comm, int peer)
{
    if (VT_UNLIKELY(comm->ranks))
        return peer >= 0 && peer < comm->peers ? comm->ranks[peer] : -1;
    return pmpi_comm_world_rank(comm->tracked, peer);
}

int checker_comm_local_world_rank(const struct checker_comm *comm, int rank)
{
    if (!comm->inter)
        return checker_comm_world_rank(comm, rank);
    if (comm->handle == MPI_COMM_NULL || rank < 0 || rank >= comm->size)
        return -1;
    if (comm->ranks)
        return comm->ranks[comm->peers + rank];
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

int *checker_group_ranks(MPI_Group group, MPI_Group other, int *size)
{
    PMPI_REAL(Group_size)(group, size);
    int *ranks = checker_insist((2 * (size_t)*size + 1) * sizeof *ranks);
    int *own = ranks + *size;
    for (int i = 0; i < *size; i++)
        own[i] = i;
    PMPI_REAL(Group_translate_ranks)(group, *size, own, other, ranks);
    return ranks;
}

bool checker_is_collective(const struct pmpi_function *function)
{
    switch (function->family) {
    case PMPI_FAMILY_collective:
    case PMPI_FAMILY_win_create:
    case PMPI_FAMILY_file_open:
        return true;
    case PMPI_FAMILY_comm_create:
        return PMPI_HAS(function, comm) && function->subtype != PMPI_COMM_GROUP &&
               !(function->flags & PMPI_FAULT_TOLERANT);
    default:
        return false;
    }
}
