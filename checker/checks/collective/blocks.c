#include "checker/checks/collective/blocks.h"

#include "checker/engine/handles/comm.h"
#include "pmpi/comms.h"
#include "stf/records.h"

#include <stdlib.h>

/* The send or the receive arguments, in any of their forms. */
struct side {
    const char *base;
    MPI_Count count;
    MPI_Datatype type;
    bool varied;                        /* it has `counts`, not `count` */
    bool placed;                        /* it has `displacements` too */
    bool mixed;                         /* it has `types`, and displacements in bytes */
    const void *counts, *displacements; /* without the latter, blocks follow one another */
    const MPI_Datatype *types;
    const char *role;
    bool incoming, borrowed;
};

struct builder {
    struct checker_blocks *blocks;
    const struct pmpi_call *call;
    const struct checker_comm *comm;
    struct checker_fault *fault;
    enum stf_pattern pattern;
    struct side sent, received;
};

static void read_sides(struct builder *builder)
{
    const struct pmpi_function *function = builder->call->function;
    const struct pmpi_args *args = &builder->call->args;
    builder->sent = (struct side){.base = args->sendbuf,
                                  .count = args->sendcount,
                                  .type = args->sendtype,
                                  .varied = PMPI_HAS(function, sendcounts),
                                  .placed = PMPI_HAS(function, sdispls),
                                  .mixed = PMPI_HAS(function, sendtypes),
                                  .counts = args->sendcounts,
                                  .displacements = args->sdispls,
                                  .types = args->sendtypes,
                                  .role = "send "};
    builder->received = (struct side){.base = args->recvbuf,
                                      .count = args->recvcount,
                                      .type = args->recvtype,
                                      .varied = PMPI_HAS(function, recvcounts),
                                      .placed = PMPI_HAS(function, rdispls),
                                      .mixed = PMPI_HAS(function, recvtypes),
                                      .counts = args->recvcounts,
                                      .displacements = args->rdispls,
                                      .types = args->recvtypes,
                                      .role = "receive ",
                                      .incoming = true};
}

/* The other side, standing in for one that is MPI_IN_PLACE. */
static struct side borrow(struct side other)
{
    other.incoming = !other.incoming;
    other.borrowed = true;
    return other;
}

static bool is_in_place(const struct builder *builder, const struct side *side)
{
    return side->base == MPI_IN_PLACE && !builder->comm->inter;
}

static bool grow(struct checker_blocks *blocks)
{
    size_t capacity = 4 * blocks->capacity;
    struct checker_block *items = malloc(capacity * sizeof *items);
    if (!items)
        return false;
    memcpy(items, blocks->items, blocks->count * sizeof *items);
    checker_blocks_free(blocks);
    blocks->items = items;
    blocks->capacity = capacity;
    return true;
}

void checker_blocks_free(struct checker_blocks *blocks)
{
    if (blocks->items != blocks->few)
        free(blocks->items);
}

/* Adds `count` items that begin `offset` items, or in a w form bytes, into the buffer. */
static bool add(struct builder *builder, const struct side *side, int peer, MPI_Count count,
                MPI_Datatype handle, int64_t offset)
{
    if (count == 0)
        return true;
    if (VT_UNLIKELY(side->base == MPI_IN_PLACE))
        return checker_fault_set(builder->fault, MPI_ERR_BUFFER,
                                 "MPI_IN_PLACE cannot be the %sbuffer here.", side->role);
    /* A displacement may be an address, and a borrowed buffer is checked where it belongs. */
    bool absolute = side->borrowed || (side->placed && offset != 0);
    if (!checker_params_check_data(absolute ? (const void *)side : side->base, count, handle,
                                   side->role, builder->fault))
        return false;
    struct checker_blocks *blocks = builder->blocks;
    struct checker_type *type = checker_type_of(handle);
    if (VT_UNLIKELY(!type || (blocks->count == blocks->capacity && !grow(blocks)))) {
        blocks->incomplete = true;
    } else if (type->size > 0) {
        uintptr_t bytes = (uintptr_t)offset * (uintptr_t)(side->mixed ? 1 : type->layout.extent);
        blocks->items[blocks->count++] = (struct checker_block){
            {(const void *)((uintptr_t)side->base + bytes), count, type, side->incoming},
            .peer = peer,
            .incoming = side->incoming,
            .borrowed = side->borrowed};
    }
    return true;
}

static bool add_whole(struct builder *builder, const struct side *side, int peer)
{
    return add(builder, side, peer, side->count, side->type, 0);
}

static bool has_arrays(struct builder *builder, const struct side *side)
{
    const char *missing = side->varied && !side->counts          ? "counts"
                          : side->placed && !side->displacements ? "displacements"
                          : side->mixed && !side->types          ? "datatypes"
                                                                 : NULL;
    return !missing ||
           checker_fault_set(builder->fault, MPI_ERR_ARG, "The array of %s%s is a null pointer.",
                             side->role, missing);
}

static MPI_Count count_at(const struct builder *builder, const struct side *side, int index)
{
    return side->varied ? pmpi_count_at(builder->call, side->counts, index) : side->count;
}

static bool add_part(struct builder *builder, const struct side *side, int index, int peer)
{
    if (!has_arrays(builder, side))
        return false;
    bool wide =
        builder->call->function->flags & PMPI_LARGE || builder->pattern == STF_NEIGHBOR_ALLTOALLW;
    int64_t offset = !side->placed ? index * side->count
                     : wide        ? ((const MPI_Aint *)side->displacements)[index]
                                   : ((const int *)side->displacements)[index];
    return add(builder, side, peer, count_at(builder, side, index),
               side->mixed ? side->types[index] : side->type, offset);
}

static bool add_parts(struct builder *builder, const struct side *side)
{
    for (int peer = 0; peer < builder->comm->peers; peer++) {
        if (!add_part(builder, side, peer, peer))
            return false;
    }
    return true;
}

/* MPI only reads the block that a gather leaves in place. */
static void spare_own_block(struct builder *builder)
{
    for (size_t i = 0; i < builder->blocks->count; i++) {
        if (builder->blocks->items[i].peer == builder->comm->rank)
            builder->blocks->items[i].buffer.written = false;
    }
}

static bool check_root(const struct builder *builder)
{
    const struct checker_comm *comm = builder->comm;
    int root = builder->call->args.root;
    return (root >= 0 && root < comm->peers) || (comm->inter && root == MPI_ROOT) ||
           checker_fault_set(builder->fault, MPI_ERR_ROOT, "Root %d is outside a %s of size %d.",
                             root, comm->inter ? "remote group" : "communicator", comm->peers);
}

static bool describe_rooted(struct builder *builder)
{
    enum stf_pattern pattern = builder->pattern;
    const struct checker_comm *comm = builder->comm;
    int root = builder->call->args.root;
    bool outward = pattern == STF_BCAST || pattern == STF_SCATTER || pattern == STF_SCATTERV;
    bool whole = pattern == STF_BCAST || pattern == STF_REDUCE;
    struct side *at_root = outward ? &builder->sent : &builder->received;
    struct side *at_leaf = outward ? &builder->received : &builder->sent;
    if (pattern == STF_BCAST)
        at_root->role = at_leaf->role = "";
    if (root != (comm->inter ? MPI_ROOT : comm->rank))
        return add_whole(builder, at_leaf, root);
    if (!(whole ? add_whole(builder, at_root, CHECKER_EVERY_PEER) : add_parts(builder, at_root)))
        return false;
    if (comm->inter)
        return true;
    if (pattern != STF_BCAST && !is_in_place(builder, at_leaf))
        return add_whole(builder, at_leaf, root);
    spare_own_block(builder);
    struct side own = borrow(*at_root);
    return add_part(builder, &own, whole ? 0 : root, root);
}

static bool describe_allgather(struct builder *builder)
{
    if (!add_parts(builder, &builder->received))
        return false;
    if (!is_in_place(builder, &builder->sent))
        return add_whole(builder, &builder->sent, CHECKER_EVERY_PEER);
    spare_own_block(builder);
    struct side own = borrow(builder->received);
    return add_part(builder, &own, builder->comm->rank, CHECKER_EVERY_PEER);
}

static bool describe_allreduce(struct builder *builder)
{
    if (builder->pattern != STF_ALLREDUCE && builder->comm->inter)
        return checker_fault_set(builder->fault, MPI_ERR_COMM,
                                 "A scan needs an intracommunicator.");
    if (is_in_place(builder, &builder->sent))
        builder->sent = borrow(builder->received);
    else if (builder->pattern == STF_EXSCAN && builder->comm->rank == 0)
        builder->received = borrow(builder->sent);
    return add_whole(builder, &builder->sent, CHECKER_EVERY_PEER) &&
           add_whole(builder, &builder->received, CHECKER_EVERY_PEER);
}

/* The counts are those of the local group. Two groups need only agree on their sum. */
static bool describe_reduce_scatter(struct builder *builder)
{
    const struct checker_comm *comm = builder->comm;
    struct side *sent = &builder->sent;
    struct side *received = &builder->received;
    if (!has_arrays(builder, received) ||
        !add(builder, received, comm->inter ? CHECKER_NO_PEER : CHECKER_EVERY_PEER,
             count_at(builder, received, comm->rank), received->type, 0))
        return false;
    if (is_in_place(builder, sent))
        *sent = borrow(*received);
    MPI_Count total = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        MPI_Count count = count_at(builder, received, rank);
        if (count < 0)
            return add(builder, received, rank, count, received->type, 0);
        if (!comm->inter && !add(builder, sent, rank, count, sent->type, total))
            return false;
        total += count;
    }
    struct side all_received = borrow(*sent);
    return !comm->inter || (add(builder, sent, CHECKER_EVERY_PEER, total, sent->type, 0) &&
                            add(builder, &all_received, CHECKER_EVERY_PEER, total, sent->type, 0));
}

/* `spare` has room for the weights of both lists. */
static void list_neighbours(const struct checker_comm *comm, int topology, int in, int *sources,
                            int out, int *destinations, int *spare)
{
    if (topology == MPI_DIST_GRAPH) {
        PMPI_REAL(Dist_graph_neighbors)
        (comm->handle, in, sources, spare, out, destinations, spare + in);
        return;
    }
    if (topology == MPI_GRAPH)
        PMPI_REAL(Graph_neighbors)(comm->handle, comm->rank, in, sources);
    for (int i = 0; topology == MPI_CART && i < in; i += 2)
        PMPI_REAL(Cart_shift)(comm->handle, i / 2, 1, &sources[i], &sources[i + 1]);
    memcpy(destinations, sources, (size_t)in * sizeof *sources);
}

static bool describe_neighbourhood(struct builder *builder)
{
    int topology = MPI_UNDEFINED;
    if (!builder->comm->inter)
        PMPI_REAL(Topo_test)(builder->comm->handle, &topology);
    if (topology == MPI_UNDEFINED)
        return checker_fault_set(builder->fault, MPI_ERR_TOPOLOGY,
                                 "The communicator has no topology.");
    int in = 0;
    int out = 0;
    pmpi_comm_degrees(builder->comm->tracked, &in, &out);
    int *peers = calloc(2 * ((size_t)in + (size_t)out) + 1, sizeof *peers);
    builder->blocks->incomplete |= !peers;
    if (!peers)
        return true;
    list_neighbours(builder->comm, topology, in, peers, out, peers + in, peers + in + out);
    bool gathers = builder->pattern <= STF_NEIGHBOR_ALLGATHERV;
    bool sound = true;
    for (int i = 0; i < in + out && sound; i++) {
        if (peers[i] >= 0)
            sound = i < in ? add_part(builder, &builder->received, i, peers[i])
                           : add_part(builder, &builder->sent, gathers ? 0 : i - in, peers[i]);
    }
    free(peers);
    return sound;
}

static bool describe(struct builder *builder)
{
    switch (builder->pattern) {
    case STF_ALLREDUCE:
    case STF_SCAN:
    case STF_EXSCAN:
        return describe_allreduce(builder);
    case STF_ALLGATHER:
    case STF_ALLGATHERV:
        return describe_allgather(builder);
    case STF_ALLTOALL:
    case STF_ALLTOALLV:
    case STF_ALLTOALLW:
        if (is_in_place(builder, &builder->sent))
            builder->sent = borrow(builder->received);
        return add_parts(builder, &builder->received) && add_parts(builder, &builder->sent);
    case STF_REDUCE_SCATTER:
    case STF_REDUCE_SCATTER_BLOCK:
        return describe_reduce_scatter(builder);
    default:
        if (builder->pattern >= STF_NEIGHBOR_ALLGATHER)
            return describe_neighbourhood(builder);
        return check_root(builder) && describe_rooted(builder);
    }
}

bool checker_blocks_describe(struct checker_blocks *blocks, const struct pmpi_call *call,
                             const struct checker_comm *comm, struct checker_fault *fault)
{
    const struct pmpi_function *function = call->function;
    if (function->subtype == STF_BARRIER ||
        (comm->inter && PMPI_HAS(function, root) && call->args.root == MPI_PROC_NULL))
        return true;
    struct builder builder;
    builder.blocks = blocks;
    builder.call = call;
    builder.comm = comm;
    builder.fault = fault;
    builder.pattern = function->subtype;
    read_sides(&builder);
    if (!describe(&builder))
        return false;
    return !PMPI_HAS(function, op) ||
           checker_params_check_reduction(
               call, call->args.op, blocks->count > 0 ? call->args.recvtype : MPI_DATATYPE_NULL,
               fault);
}

/* Whether `last` now covers `next` too. */
static bool join(struct checker_buffer *last, const struct checker_buffer *next)
{
    if (last->type != next->type || last->written != next->written)
        return false;
    if (!next->written && last->base == next->base && last->count >= next->count)
        return true;
    uintptr_t end = (uintptr_t)last->base + (uintptr_t)(last->count * last->type->layout.extent);
    if (end != (uintptr_t)next->base)
        return false;
    last->count += next->count;
    return true;
}

size_t checker_blocks_memory(const struct checker_blocks *blocks, struct checker_buffer *buffers)
{
    size_t count = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        const struct checker_block *block = &blocks->items[i];
        if (!block->borrowed && (count == 0 || !join(&buffers[count - 1], &block->buffer)))
            buffers[count++] = block->buffer;
    }
    return count;
}
