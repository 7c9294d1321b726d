/* Collective operations, and the calls that make and name communicators. An argument that MPI
 * ignores on this process may hold junk, so it is never looked at. */
#include "pmpi/dispatch.h"
#include "pmpi/families/operations.h"

struct vt_operation pmpi_record_collective(struct vt_thread *thread,
                                           const struct pmpi_collective *collective)
{
    struct pmpi_comm *comm = collective->comm;
    vt_reserve(thread); /* so that both records are in one block */
    if (collective->persistent == 0) {
        if (comm->numbered_in != vt_block_token(thread)) {
            comm->numbered_in = vt_block_token(thread);
            VT_RECORD_RESERVED(thread, STF_COLLECTIVE_NUMBER, comm->id, (int64_t)comm->collectives);
        }
        comm->collectives++;
    }
    VT_RECORD_RESERVED(thread, STF_COLLECTIVE, comm->id, collective->pattern, collective->function,
                       collective->root, collective->sent, collective->received, collective->flags,
                       (int64_t)collective->persistent);
    return vt_last_operation(thread);
}

enum side {
    SENT,
    RECEIVED
};

/* The bytes of `blocks` blocks of one side, from block `first` on, in whichever form the call
 * describes them. */
static int64_t volume(const struct pmpi_call *call, enum side side, int first, int blocks)
{
    const struct pmpi_args *args = &call->args;
    const struct pmpi_function *function = call->function;
    bool sent = side == SENT;
    if (!(sent ? PMPI_HAS(function, sendcounts) : PMPI_HAS(function, recvcounts)))
        return blocks * (sent ? pmpi_bytes(args->sendcount, args->sendtype)
                              : pmpi_bytes(args->recvcount, args->recvtype));

    const void *counts = sent ? args->sendcounts : args->recvcounts;
    if (counts == NULL)
        return 0;
    int64_t total = 0;
    if (!PMPI_HAS(function, sendtypes)) {
        for (int i = first; i < first + blocks; i++)
            total += pmpi_count_at(call, counts, i);
        return pmpi_bytes(total, sent ? args->sendtype : args->recvtype);
    }
    const MPI_Datatype *types = sent ? args->sendtypes : args->recvtypes;
    for (int i = first; types != NULL && i < first + blocks; i++)
        total += pmpi_bytes(pmpi_count_at(call, counts, i), types[i]);
    return total;
}

/* A block that stays in place counts as sent and as received. */
static void measure_rooted(const struct pmpi_call *call, struct pmpi_collective *out)
{
    const struct pmpi_comm *comm = out->comm;
    bool inter = comm->remote_size > 0;
    int root = call->args.root;
    if (inter && root == MPI_PROC_NULL)
        return;
    bool is_root = inter ? root == MPI_ROOT : root == comm->rank;
    out->root = inter && is_root ? STF_LOCAL_ROOT : root;

    enum stf_pattern pattern = out->pattern;
    bool outward = pattern == STF_BCAST || pattern == STF_SCATTER || pattern == STF_SCATTERV;
    enum side root_side = outward ? SENT : RECEIVED;
    int64_t *at_root = outward ? &out->sent : &out->received;
    int64_t *at_leaf = outward ? &out->received : &out->sent;
    bool one_block = pattern == STF_BCAST || pattern == STF_REDUCE;
    if (is_root)
        *at_root = volume(call, root_side, 0, one_block ? 1 : pmpi_comm_peers(comm));
    if (is_root && (inter || pattern == STF_BCAST))
        return;
    if (is_root && (outward ? call->args.recvbuf : call->args.sendbuf) == MPI_IN_PLACE)
        *at_leaf = volume(call, root_side, comm->rank, 1);
    else
        *at_leaf = volume(call, outward ? RECEIVED : SENT, 0, 1);
}

static void measure_unrooted(const struct pmpi_call *call, struct pmpi_collective *out)
{
    const struct pmpi_comm *comm = out->comm;
    bool in_place = call->args.sendbuf == MPI_IN_PLACE;
    int sources = pmpi_comm_peers(comm);
    int destinations = sources;
    if (out->pattern >= STF_NEIGHBOR_ALLGATHER)
        pmpi_comm_degrees(comm, &sources, &destinations);
    switch (out->pattern) {
    case STF_ALLREDUCE:
    case STF_SCAN:
    case STF_EXSCAN:
        out->sent = volume(call, SENT, 0, 1);
        out->received = out->pattern == STF_EXSCAN && comm->rank == 0 ? 0 : out->sent;
        break;
    case STF_REDUCE_SCATTER:
    case STF_REDUCE_SCATTER_BLOCK:
        out->sent = volume(call, RECEIVED, 0, comm->size);
        out->received = volume(call, RECEIVED, comm->rank, 1);
        break;
    case STF_ALLGATHER:
    case STF_ALLGATHERV:
    case STF_NEIGHBOR_ALLGATHER:
    case STF_NEIGHBOR_ALLGATHERV:
        out->received = volume(call, RECEIVED, 0, sources);
        out->sent = in_place ? volume(call, RECEIVED, comm->rank, 1) : volume(call, SENT, 0, 1);
        break;
    default:
        out->received = volume(call, RECEIVED, 0, sources);
        out->sent = in_place ? out->received : volume(call, SENT, 0, destinations);
    }
}

static struct pmpi_collective collective_of(const struct pmpi_call *call, struct pmpi_comm *comm,
                                            enum stf_pattern pattern)
{
    return (struct pmpi_collective){.comm = comm,
                                    .function = pmpi_traced_id(call->function),
                                    .flags = pmpi_operation_flags(call),
                                    .pattern = pattern,
                                    .root = STF_NONE};
}

static int make_persistent(struct pmpi_call *call, struct pmpi_collective *collective)
{
    collective->persistent = ++collective->comm->persistent;
    int code = pmpi_proceed(call);
    struct pmpi_traced_request *request =
        pmpi_operation_begun(call, (struct vt_operation){0}, code);
    if (request != NULL) {
        request->collective = *collective;
        pmpi_comm_retain(collective->comm);
    }
    return code;
}

int pmpi_trace_collective(struct pmpi_call *call)
{
    struct pmpi_comm *comm = call->thread ? pmpi_comm_get(call->args.comm) : NULL;
    if (comm == NULL)
        return pmpi_proceed(call);
    struct pmpi_collective collective = collective_of(call, comm, call->function->subtype);
    if (PMPI_HAS(call->function, root))
        measure_rooted(call, &collective);
    else if (collective.pattern != STF_BARRIER)
        measure_unrooted(call, &collective);
    if (call->function->flags & PMPI_PERSISTENT)
        return make_persistent(call, &collective);

    struct vt_operation operation = pmpi_record_collective(call->thread, &collective);
    int code = pmpi_proceed(call);
    pmpi_operation_begun(call, operation, code);
    return code;
}

struct vt_operation pmpi_record_creation(const struct pmpi_call *call, struct pmpi_comm *comm)
{
    if (comm == NULL || call->thread == NULL)
        return (struct vt_operation){0};
    struct pmpi_collective collective = collective_of(call, comm, STF_CREATE);
    return pmpi_record_collective(call->thread, &collective);
}

int pmpi_trace_comm_create(struct pmpi_call *call)
{
    if (call->thread == NULL || !PMPI_HAS(call->function, comm) ||
        call->function->subtype == PMPI_COMM_GROUP)
        return pmpi_proceed(call);
    struct vt_operation operation = pmpi_record_creation(call, pmpi_comm_get(call->args.comm));
    int code = pmpi_proceed(call);
    pmpi_operation_begun(call, operation, code);
    return code;
}

int pmpi_trace_comm_name(struct pmpi_call *call)
{
    int code = pmpi_proceed(call);
    struct pmpi_comm *comm = code == MPI_SUCCESS ? pmpi_comm_get(call->args.comm) : NULL;
    if (comm != NULL)
        pmpi_comm_set_name(comm, call->args.name);
    return code;
}
