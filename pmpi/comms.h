/* What we know of each communicator. Nothing here communicates, or keeps a list of members. */
#ifndef VT_PMPI_COMMS_H
#define VT_PMPI_COMMS_H

#include "pmpi/world.h"
#include "util/map.h"

enum {
    PMPI_COMM_NAME_SIZE = 128,
    PMPI_COMM_CACHE_BITS = 8
};

struct pmpi_comm {
    MPI_Comm handle;   /* MPI_COMM_NULL once the program has freed it */
    uint32_t id;       /* in this process's trace */
    uint64_t identity; /* equal in all members, unless `foreign` */
    int rank, size;
    int remote_size; /* 0 for an intracommunicator */
    int side;        /* of an intercommunicator: 0 or 1 */
    bool foreign;    /* has members outside this job */
    char name[PMPI_COMM_NAME_SIZE];

    /* The interceptor's own state. `release` is called on it when the last reference goes. */
    void *data;
    void (*release)(void *data);

    /* The rest is private to pmpi/. */
    int references;
    uint64_t children;    /* communicators, windows and files made from it */
    uint64_t collectives; /* begun on it */
    uint64_t persistent;  /* persistent collectives made on it */
    uint64_t numbered_in; /* the block whose reader knows `collectives` */
    struct vt_map world_ranks;
    struct pmpi_comm *next_free;
};

/* Entries may be stale. That is safe, as a struct pmpi_comm is recycled and never freed. */
extern struct pmpi_comm *pmpi_comm_cache[1 << PMPI_COMM_CACHE_BITS];

VT_INLINE struct pmpi_comm **pmpi_comm_cache_entry(MPI_Comm handle)
{
    return &pmpi_comm_cache[PMPI_KEY(handle) * VT_HASH_MULTIPLIER >> (64 - PMPI_COMM_CACHE_BITS)];
}

struct pmpi_comm *pmpi_comm_lookup(MPI_Comm handle);

/* The record of a communicator. NULL for a null, freed or junk handle, which never reaches MPI,
 * and before MPI is started. Valid until the program frees the communicator. */
VT_INLINE struct pmpi_comm *pmpi_comm_get(MPI_Comm handle)
{
    struct pmpi_comm *comm = __atomic_load_n(pmpi_comm_cache_entry(handle), __ATOMIC_ACQUIRE);
    if (VT_LIKELY(comm != NULL && comm->handle == handle && handle != MPI_COMM_NULL))
        return comm;
    return pmpi_comm_lookup(handle);
}

/* Keep the record valid beyond MPI_Comm_free, for an operation that is still pending. */
void pmpi_comm_retain(struct pmpi_comm *comm);
void pmpi_comm_release(struct pmpi_comm *comm);

/* How many ranks a send, a receive or a root may name. */
static inline int pmpi_comm_peers(const struct pmpi_comm *comm)
{
    return comm->remote_size > 0 ? comm->remote_size : comm->size;
}

/* The world rank of such a peer. -1 if it is outside this job, or was not asked for before the
 * communicator was freed. */
int pmpi_comm_world_rank(struct pmpi_comm *comm, int peer);

/* The identity of the next window or file made on the communicator. */
uint64_t pmpi_comm_next_child(struct pmpi_comm *comm);

void pmpi_comm_set_name(struct pmpi_comm *comm, const char *name);

/* How many blocks a neighbourhood collective receives and sends. Both 0 without a topology. */
void pmpi_comm_degrees(const struct pmpi_comm *comm, int *sources, int *destinations);

/* For pmpi/comm_identity.c: enters a copy of `description`, whose public fields but `id` are set.
 */
struct pmpi_comm *pmpi_comm_add(const struct pmpi_comm *description);
void pmpi_comm_remove(struct pmpi_comm *comm);

/* Enters MPI_COMM_WORLD, MPI_COMM_SELF or the parent communicator. NULL for any other handle. */
struct pmpi_comm *pmpi_comm_add_predefined(MPI_Comm handle);

#endif
