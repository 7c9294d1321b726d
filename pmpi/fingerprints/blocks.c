#include "pmpi/fingerprints/blocks.h"

#include <stdlib.h>

enum side {
    SEND,
    RECEIVE
};

static int64_t displacement_at(const struct pmpi_call *call, const void *displacements, int i)
{
    const struct pmpi_function *function = call->function;
    bool is_wide = function->flags & PMPI_LARGE || function->subtype == STF_NEIGHBOR_ALLTOALLW;
    return is_wide ? ((const MPI_Aint *)displacements)[i] : ((const int *)displacements)[i];
}

/* Blocks `first` up to `end`, as the arguments of one side describe them. */
static void add_blocks(struct pmpi_payload *payload, const struct pmpi_call *call, enum side side,
                       int first, int end)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    const void *buffer = side == SEND ? args->sendbuf : args->recvbuf;
    payload->exists = true;
    if (!(side == SEND ? PMPI_HAS(function, sendcounts) : PMPI_HAS(function, recvcounts))) {
        int64_t count = side == SEND ? args->sendcount : args->recvcount;
        pmpi_payload_add(payload, buffer, 0, first * count, (end - first) * count,
                         side == SEND ? args->sendtype : args->recvtype);
        return;
    }
    const void *counts = side == SEND ? args->sendcounts : args->recvcounts;
    const void *displacements = side == SEND ? args->sdispls : args->rdispls;
    for (int i = first; counts != NULL && displacements != NULL && i < end; i++) {
        int64_t count = pmpi_count_at(call, counts, i);
        int64_t place = displacement_at(call, displacements, i);
        if (!PMPI_HAS(function, sendtypes))
            pmpi_payload_add(payload, buffer, 0, place, count,
                             side == SEND ? args->sendtype : args->recvtype);
        else if ((side == SEND ? args->sendtypes : args->recvtypes) != NULL)
            pmpi_payload_add(payload, buffer, place, 0, count,
                             (side == SEND ? args->sendtypes : args->recvtypes)[i]);
    }
}

static void add_rooted(const struct pmpi_call *call, const struct pmpi_comm *comm,
                       struct pmpi_payload *given, struct pmpi_payload *gotten)
{
    enum stf_pattern pattern = call->function->subtype;
    bool is_inter = comm->remote_size > 0;
    int root = call->args.root;
    bool is_root = is_inter ? root == MPI_ROOT : root == comm->rank;
    if (!is_root && (root < 0 || root >= pmpi_comm_peers(comm)))
        return;
    given->peer = gotten->peer = is_inter && is_root ? STF_LOCAL_ROOT : root;
    bool outward = pattern == STF_BCAST || pattern == STF_SCATTER || pattern == STF_SCATTERV;
    bool is_one_block = pattern == STF_BCAST || pattern == STF_REDUCE;
    if (is_root)
        add_blocks(outward ? given : gotten, call, outward ? SEND : RECEIVE, 0,
                   is_one_block ? 1 : pmpi_comm_peers(comm));
    if (is_root && (is_inter || pattern == STF_BCAST))
        return;
    bool in_place = (outward ? call->args.recvbuf : call->args.sendbuf) == MPI_IN_PLACE;
    int own = is_one_block ? 0 : comm->rank;
    if (!in_place)
        add_blocks(outward ? gotten : given, call, outward ? RECEIVE : SEND, 0, 1);
    else if (is_root && !outward)
        add_blocks(given, call, RECEIVE, own, own + 1);
}

static void add_reduce_scatter(const struct pmpi_call *call, const struct pmpi_comm *comm,
                               struct pmpi_payload *given, struct pmpi_payload *gotten)
{
    const struct pmpi_args *args = &call->args;
    bool varies = PMPI_HAS(call->function, recvcounts);
    if (varies && args->recvcounts == NULL)
        return;
    int64_t total = 0;
    for (int i = 0; i < comm->size; i++)
        total += varies ? pmpi_count_at(call, args->recvcounts, i) : args->recvcount;
    pmpi_payload_add(given, args->sendbuf == MPI_IN_PLACE ? args->recvbuf : args->sendbuf, 0, 0,
                     total, args->recvtype);
    pmpi_payload_add(gotten, args->recvbuf, 0, 0,
                     varies ? pmpi_count_at(call, args->recvcounts, comm->rank) : args->recvcount,
                     args->recvtype);
}

/* The sources and then the destinations, for the caller to free. NULL without memory. */
static int *neighbours_of(const struct pmpi_comm *comm, int sources, int destinations)
{
    size_t count = (size_t)sources + (size_t)destinations;
    int *ranks = calloc(2 * count + 1, sizeof *ranks); /* with room for the weights */
    int topology = MPI_UNDEFINED;
    if (ranks == NULL)
        return NULL;
    PMPI_REAL(Topo_test)(comm->handle, &topology);
    if (topology == MPI_DIST_GRAPH) {
        PMPI_REAL(Dist_graph_neighbors)
        (comm->handle, sources, ranks, ranks + count, destinations, ranks + sources,
         ranks + count + sources);
    }
    for (int i = 0; topology == MPI_CART && i < sources; i += 2)
        PMPI_REAL(Cart_shift)(comm->handle, i / 2, 1, &ranks[i], &ranks[i + 1]);
    if (topology == MPI_CART)
        memcpy(ranks + sources, ranks, (size_t)sources * sizeof *ranks);
    return ranks;
}

/* A neighbour may be MPI_PROC_NULL, as at the edge of a grid. */
static void add_neighbours(const struct pmpi_call *call, const struct pmpi_comm *comm,
                           struct pmpi_payload *given, struct pmpi_payload *gotten)
{
    enum stf_pattern pattern = call->function->subtype;
    bool gathers = pattern == STF_NEIGHBOR_ALLGATHER || pattern == STF_NEIGHBOR_ALLGATHERV;
    int sources = 0, destinations = 0;
    pmpi_comm_degrees(comm, &sources, &destinations);
    int *ranks = neighbours_of(comm, sources, destinations);
    for (int i = 0; ranks != NULL && i < sources; i++) {
        if (ranks[i] != MPI_PROC_NULL)
            add_blocks(gotten, call, RECEIVE, i, i + 1);
    }
    for (int i = 0; ranks != NULL && i < destinations; i++) {
        if (ranks[sources + i] == MPI_PROC_NULL)
            continue;
        add_blocks(given, call, SEND, gathers ? 0 : i, gathers ? 1 : i + 1);
        if (gathers)
            break;
    }
    if (ranks == NULL)
        given->flags |= STF_NOT_READ;
    free(ranks);
}

void pmpi_collective_payloads(const struct pmpi_call *call, const struct pmpi_comm *comm,
                              struct pmpi_payload *given, struct pmpi_payload *gotten)
{
    const struct pmpi_function *function = call->function;
    enum stf_pattern pattern = function->subtype;
    *given = (struct pmpi_payload){.record = STF_COLLECTIVE, .comm = comm->id, .peer = STF_NONE};
    if (PMPI_HAS(function, op))
        given->flags = STF_REDUCED | (call->args.op == MPI_SUM ? STF_SUMMED : 0);
    *gotten = *given;
    given->exists = true;
    if (pattern == STF_BARRIER)
        return;
    int peers = pmpi_comm_peers(comm);
    bool in_place = call->args.sendbuf == MPI_IN_PLACE;
    if (PMPI_HAS(function, root)) {
        add_rooted(call, comm, given, gotten);
    } else if (pattern == STF_REDUCE_SCATTER || pattern == STF_REDUCE_SCATTER_BLOCK) {
        add_reduce_scatter(call, comm, given, gotten);
    } else if (pattern >= STF_NEIGHBOR_ALLGATHER) {
        add_neighbours(call, comm, given, gotten);
    } else if (PMPI_HAS(function, op)) {
        add_blocks(given, call, in_place ? RECEIVE : SEND, 0, 1);
        if (pattern != STF_EXSCAN || comm->rank > 0)
            add_blocks(gotten, call, RECEIVE, 0, 1);
    } else {
        bool gathers = pattern == STF_ALLGATHER || pattern == STF_ALLGATHERV;
        int first = gathers && in_place ? comm->rank : 0;
        add_blocks(given, call, in_place ? RECEIVE : SEND, first, gathers ? first + 1 : peers);
        add_blocks(gotten, call, RECEIVE, 0, peers);
    }
}
