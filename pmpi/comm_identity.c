/* Gives each new communicator a name, and an identity that all its members reach by themselves. */
#include "pmpi/comms.h"
#include "pmpi/families.h"
#include "pmpi/spawn.h"

#include <stdio.h>

enum {
    WORLD_IDENTITY = 1,
    SELF_IDENTITY = 2,
    TRANSLATION_BATCH = 256
};

/* Some members of a group, in world ranks. */
struct members {
    uint64_t hash;
    int leader;
    bool foreign;
};

/* Looks at the first `count` members, and frees the group. */
static struct members list_members(MPI_Group group, int count, MPI_Group world)
{
    struct members members = {.leader = MPI_UNDEFINED};
    int ranks[TRANSLATION_BATCH];
    int translated[TRANSLATION_BATCH];
    for (int first = 0; first < count && world != MPI_GROUP_NULL; first += TRANSLATION_BATCH) {
        int batch = count - first < TRANSLATION_BATCH ? count - first : TRANSLATION_BATCH;
        for (int i = 0; i < batch; i++)
            ranks[i] = first + i;
        PMPI_REAL(Group_translate_ranks)(group, batch, ranks, world, translated);
        if (first == 0)
            members.leader = translated[0];
        for (int i = 0; i < batch; i++) {
            members.hash = vt_hash_add(members.hash, (uint64_t)translated[i]);
            members.foreign |= translated[i] == MPI_UNDEFINED;
        }
    }
    PMPI_REAL(Group_free)(&group);
    return members;
}

/* Asks MPI about the communicator. Its identity becomes a hash of its groups: of all members, or,
 * since the communicators that one call makes are disjoint, of the first alone. */
static struct pmpi_comm describe(MPI_Comm handle, bool all_members)
{
    struct pmpi_comm comm = {.handle = handle};
    int inter = 0;
    PMPI_REAL(Comm_rank)(handle, &comm.rank);
    PMPI_REAL(Comm_size)(handle, &comm.size);
    PMPI_REAL(Comm_test_inter)(handle, &inter);

    MPI_Group world = pmpi_world_group();
    MPI_Group group;
    PMPI_REAL(Comm_group)(handle, &group);
    struct members local = list_members(group, all_members ? comm.size : 1, world);
    comm.identity = local.hash;
    comm.foreign = local.foreign;
    if (inter) {
        PMPI_REAL(Comm_remote_size)(handle, &comm.remote_size);
        PMPI_REAL(Comm_remote_group)(handle, &group);
        struct members remote = list_members(group, all_members ? comm.remote_size : 1, world);
        comm.identity += remote.hash;
        comm.foreign |= remote.foreign;
        comm.side = local.leader > remote.leader;
    }
    if (world != MPI_GROUP_NULL)
        PMPI_REAL(Group_free)(&world);
    return comm;
}

struct pmpi_comm *pmpi_comm_add_predefined(MPI_Comm handle)
{
    if (!pmpi_is_usable())
        return NULL;
    MPI_Comm parent = MPI_COMM_NULL;
    if (handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF) {
        if (pmpi_has_comm_world())
            PMPI_REAL(Comm_get_parent)(&parent);
        if (handle != parent)
            return NULL;
    }
    struct pmpi_comm comm = describe(handle, handle == parent);
    if (handle == MPI_COMM_WORLD) {
        comm.identity = WORLD_IDENTITY;
        snprintf(comm.name, sizeof comm.name, "COMM_WORLD");
    } else if (handle == MPI_COMM_SELF) {
        int rank = 0;
        PMPI_REAL(Comm_rank)(MPI_COMM_WORLD, &rank);
        comm.identity = vt_hash_add(SELF_IDENTITY, (uint64_t)rank);
        snprintf(comm.name, sizeof comm.name, "COMM_SELF_#%d", rank);
    } else {
        snprintf(comm.name, sizeof comm.name, "COMM_PARENT");
    }
    return pmpi_comm_add(&comm);
}

/* Tells apart the communicators that were made one after another from the same groups. */
static uint64_t with_occurrence(uint64_t hash)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct vt_map occurrences;
    pthread_mutex_lock(&lock);
    uint64_t occurrence = vt_map_get_number(&occurrences, hash) + 1;
    vt_map_put_number(&occurrences, hash, occurrence);
    pthread_mutex_unlock(&lock);
    return vt_hash_add(hash, occurrence);
}

/* Threads may make communicators of one group at once, with different tags. The tag of
 * MPI_Intercomm_create is left out: only the leaders' counts. */
static uint64_t identity_from_groups(const struct pmpi_call *call, const struct pmpi_comm *parent,
                                     uint64_t hash)
{
    if (PMPI_HAS(call->function, name))
        hash = vt_hash_text(hash, call->args.name);
    else if (call->function->subtype == PMPI_COMM_GROUP && parent != NULL)
        hash = vt_hash_add(vt_hash_add(hash, parent->identity), (uint64_t)call->args.sendtag);
    return with_occurrence(hash);
}

static void name_after(struct pmpi_comm *comm, enum pmpi_comm_origin origin,
                       const struct pmpi_comm *parent)
{
    static const char *const prefixes[] = {
        [PMPI_COMM_DUP] = "DUP",
        [PMPI_COMM_SPLIT] = "SPLIT",
        [PMPI_COMM_CREATE] = "CREATE",
        [PMPI_COMM_CART_CREATE] = "CART_CREATE",
        [PMPI_COMM_CART_SUB] = "CART_SUB",
        [PMPI_COMM_GRAPH_CREATE] = "GRAPH_CREATE",
        [PMPI_COMM_MERGE] = "MERGE",
        [PMPI_COMM_GROUP] = "CREATE",
        [PMPI_COMM_INTERCOMM] = "INTERCOMM",
        [PMPI_COMM_DYNAMIC] = "CONNECT",
    };
    snprintf(comm->name, sizeof comm->name, "%s %.100s", prefixes[origin],
             parent ? parent->name : "GROUP");
}

static int create(struct pmpi_call *call)
{
    enum pmpi_comm_origin origin = call->function->subtype;
    struct pmpi_comm *parent =
        PMPI_HAS(call->function, comm) ? pmpi_comm_get(call->args.comm) : NULL;
    bool derived = origin < PMPI_COMM_GROUP && parent != NULL;
    uint64_t child = derived ? pmpi_comm_next_child(parent) : 0;
    int code = pmpi_forward_with_heirs(call);
    if (code != MPI_SUCCESS || *call->args.newcomm == MPI_COMM_NULL)
        return code;

    struct pmpi_comm comm;
    if (origin == PMPI_COMM_DUP) {
        if (parent == NULL)
            return code;
        /* MPI_Comm_idup gives the handle at once, but it must not be used yet. */
        comm = (struct pmpi_comm){.handle = *call->args.newcomm,
                                  .identity = child,
                                  .rank = parent->rank,
                                  .size = parent->size,
                                  .remote_size = parent->remote_size,
                                  .side = parent->side,
                                  .foreign = parent->foreign};
    } else {
        comm = describe(*call->args.newcomm, !derived || parent->foreign);
        comm.identity = derived ? vt_hash_add(child, comm.identity)
                                : identity_from_groups(call, parent, comm.identity);
    }
    name_after(&comm, origin, parent);
    pmpi_comm_add(&comm);
    return code;
}

/* The record stays until MPI returns, as attribute callbacks may still use the communicator. */
static int destroy(struct pmpi_call *call)
{
    struct pmpi_comm *comm = call->args.newcomm ? pmpi_comm_get(*call->args.newcomm) : NULL;
    int code = call->function->forward(call);
    if (code == MPI_SUCCESS && comm != NULL)
        pmpi_comm_remove(comm);
    return code;
}

int pmpi_forward_comm_call(struct pmpi_call *call)
{
    return call->function->family == PMPI_FAMILY_comm_free ? destroy(call) : create(call);
}
