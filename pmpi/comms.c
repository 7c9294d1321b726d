#include "pmpi/comms.h"

#include "collector/core/streams/definitions.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

struct pmpi_comm *pmpi_comm_cache[1 << PMPI_COMM_CACHE_BITS];

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct vt_map by_handle;
static struct pmpi_comm *free_records;
static uint32_t last_id;

struct pmpi_comm *pmpi_comm_lookup(MPI_Comm handle)
{
    if (handle == MPI_COMM_NULL)
        return NULL;
    pthread_mutex_lock(&lock);
    struct pmpi_comm *comm = vt_map_get(&by_handle, PMPI_KEY(handle));
    if (comm == NULL)
        comm = pmpi_comm_add_predefined(handle);
    if (comm != NULL)
        __atomic_store_n(pmpi_comm_cache_entry(handle), comm, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return comm;
}

struct pmpi_comm *pmpi_comm_add(const struct pmpi_comm *description)
{
    pthread_mutex_lock(&lock);
    struct pmpi_comm *comm = free_records;
    if (comm != NULL)
        free_records = comm->next_free;
    else
        comm = malloc(sizeof *comm);
    if (comm != NULL && !vt_map_put(&by_handle, PMPI_KEY(description->handle), comm)) {
        *comm = (struct pmpi_comm){.handle = MPI_COMM_NULL, .next_free = free_records};
        free_records = comm;
        comm = NULL;
    }
    if (comm != NULL) {
        *comm = *description;
        comm->id = ++last_id;
        comm->references = 1;
        __atomic_store_n(pmpi_comm_cache_entry(comm->handle), comm, __ATOMIC_RELEASE);
        VT_DEFINE(STF_COMM, comm->name, comm->id, (int64_t)comm->identity, comm->rank, comm->size,
                  comm->remote_size, comm->side);
    }
    pthread_mutex_unlock(&lock);
    return comm;
}

/* Another thread may already have been given the same handle for a new communicator. */
void pmpi_comm_remove(struct pmpi_comm *comm)
{
    pthread_mutex_lock(&lock);
    struct vt_map_entry *entry = vt_map_find(&by_handle, PMPI_KEY(comm->handle));
    if (entry != NULL && entry->pointer == comm)
        vt_map_erase(&by_handle, entry);
    comm->handle = MPI_COMM_NULL;
    pthread_mutex_unlock(&lock);
    pmpi_comm_release(comm);
}

void pmpi_comm_retain(struct pmpi_comm *comm)
{
    __atomic_add_fetch(&comm->references, 1, __ATOMIC_RELAXED);
}

void pmpi_comm_release(struct pmpi_comm *comm)
{
    int left = __atomic_sub_fetch(&comm->references, 1, __ATOMIC_ACQ_REL);
    assert(left >= 0);
    if (left > 0)
        return;
    if (comm->release != NULL)
        comm->release(comm->data);
    vt_map_clear(&comm->world_ranks);
    pthread_mutex_lock(&lock);
    comm->next_free = free_records;
    free_records = comm;
    pthread_mutex_unlock(&lock);
}

static int translate(const struct pmpi_comm *comm, int peer)
{
    MPI_Group world = pmpi_world_group();
    if (world == MPI_GROUP_NULL)
        return -1;
    MPI_Group peers;
    int rank = MPI_UNDEFINED;
    if (comm->remote_size > 0)
        PMPI_REAL(Comm_remote_group)(comm->handle, &peers);
    else
        PMPI_REAL(Comm_group)(comm->handle, &peers);
    PMPI_REAL(Group_translate_ranks)(peers, 1, &peer, world, &rank);
    PMPI_REAL(Group_free)(&peers);
    PMPI_REAL(Group_free)(&world);
    return rank == MPI_UNDEFINED ? -1 : rank;
}

int pmpi_comm_world_rank(struct pmpi_comm *comm, int peer)
{
    enum {
        BIAS = 2 /* a map holds no zero */
    };
    if (peer < 0 || peer >= pmpi_comm_peers(comm))
        return -1;
    if (comm->handle == MPI_COMM_WORLD)
        return peer;
    pmpi_lock(&lock);
    uint64_t known = vt_map_get_number(&comm->world_ranks, (uint64_t)peer);
    if (known == 0 && comm->handle != MPI_COMM_NULL) {
        known = (uint64_t)translate(comm, peer) + BIAS;
        vt_map_put_number(&comm->world_ranks, (uint64_t)peer, known);
    }
    pmpi_unlock(&lock);
    return known == 0 ? -1 : (int)known - BIAS;
}

uint64_t pmpi_comm_next_child(struct pmpi_comm *comm)
{
    return vt_hash_add(comm->identity, ++comm->children);
}

void pmpi_comm_set_name(struct pmpi_comm *comm, const char *name)
{
    snprintf(comm->name, sizeof comm->name, "%s", name);
    VT_DEFINE(STF_COMM_NAME, comm->name, comm->id);
}

void pmpi_comm_degrees(const struct pmpi_comm *comm, int *sources, int *destinations)
{
    int topology = MPI_UNDEFINED;
    int weighted;
    *sources = *destinations = 0;
    PMPI_REAL(Topo_test)(comm->handle, &topology);
    if (topology == MPI_CART) {
        PMPI_REAL(Cartdim_get)(comm->handle, sources);
        *destinations = *sources *= 2;
    } else if (topology == MPI_GRAPH) {
        PMPI_REAL(Graph_neighbors_count)(comm->handle, comm->rank, sources);
        *destinations = *sources;
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_REAL(Dist_graph_neighbors_count)(comm->handle, sources, destinations, &weighted);
    }
}
