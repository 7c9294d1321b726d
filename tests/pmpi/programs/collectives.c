/* Every kind of collective on three ranks, with junk in the arguments that MPI ignores. */
#include <mpi.h>
#include <stdio.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#if !defined OPEN_MPI || OMPI_MAJOR_VERSION >= 5
#define ALLREDUCE_INIT MPI_Allreduce_init
#else
#define ALLREDUCE_INIT MPIX_Allreduce_init
#endif

#define WORLD MPI_COMM_WORLD
#ifdef MPI_ABI_VERSION /* MPICH converts every handle, significant or not */
#define JUNK_TYPE MPI_DATATYPE_NULL
#else
#define JUNK_TYPE ((MPI_Datatype)0x123458)
#endif
#define JUNK_ARRAY ((int *)8)

static int rank;
static int out[64], in[64];
static const int counts[3] = {1, 2, 3}, places[3] = {0, 8, 16};

static MPI_Comm named(MPI_Comm comm, const char *name)
{
    MPI_Comm_set_name(comm, name);
    return comm;
}

static void rooted(void)
{
    int root = rank == 1;
    MPI_Bcast(in, 5, MPI_INT, 1, WORLD);
    MPI_Reduce(out, in, 3, MPI_DOUBLE, MPI_SUM, 1, WORLD);
    MPI_Gather(out, 2, MPI_INT, in, root ? 2 : -7, root ? MPI_INT : JUNK_TYPE, 1, WORLD);
    MPI_Gatherv(root ? MPI_IN_PLACE : out, root ? 99 : counts[rank], root ? JUNK_TYPE : MPI_INT, in,
                root ? counts : JUNK_ARRAY, root ? places : JUNK_ARRAY, root ? MPI_INT : JUNK_TYPE,
                1, WORLD);
    MPI_Scatter(out, root ? 4 : -7, root ? MPI_INT : JUNK_TYPE, in, 4, MPI_INT, 1, WORLD);
    MPI_Scatterv(out, root ? counts : JUNK_ARRAY, root ? places : JUNK_ARRAY,
                 root ? MPI_INT : JUNK_TYPE, in, counts[rank], MPI_INT, 1, WORLD);
}

static void unrooted(void)
{
    const int own[3] = {counts[rank], counts[rank], counts[rank]}, ones[3] = {1, 1, 1};
    const MPI_Datatype types[3] = {MPI_CHAR, MPI_INT, MPI_DOUBLE};
    const MPI_Datatype own_type[3] = {types[rank], types[rank], types[rank]};
    int sum = rank + 1;
    MPI_Barrier(WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    printf("sum %d\n", sum);
    MPI_Allgather(MPI_IN_PLACE, 99, JUNK_TYPE, in, 2, MPI_INT, WORLD);
    MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, WORLD);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
    MPI_Alltoallw(out, ones, places, types, in, ones, places, own_type, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Scan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
}

static void with_requests(void)
{
    MPI_Request requests[2];
    MPI_Ibcast(in, 7, MPI_INT, 2, WORLD, &requests[0]);
    MPI_Ialltoall(out, 1, MPI_INT, in + 16, 1, MPI_INT, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    ALLREDUCE_INIT(out, in, 9, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, requests);
    for (int round = 0; round < 2; round++) {
        MPI_Start(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests);
}

/* Rank 0 sends to the two others. */
static void neighbourhood(void)
{
    MPI_Comm star;
    const int centre[1] = {0}, points[2] = {1, 2}, weights[2] = {1, 1};
    MPI_Dist_graph_create_adjacent(WORLD, rank != 0, centre, weights, rank == 0 ? 2 : 0, points,
                                   weights, MPI_INFO_NULL, 0, &star);
    MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, named(star, "star"));
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, star);
    MPI_Comm_free(&star);
}

/* Rank 2 stands alone on its side. */
static void between_groups(void)
{
    MPI_Comm side, bridge;
    MPI_Comm_split(WORLD, rank == 2, rank, &side);
    MPI_Barrier(named(side, rank == 2 ? "single" : "pair"));
    MPI_Intercomm_create(side, 0, WORLD, rank == 2 ? 0 : 2, 5, &bridge);
    const int roots[3] = {MPI_PROC_NULL, MPI_ROOT, 1};
    MPI_Bcast(in, 6, MPI_INT, roots[rank], named(bridge, "bridge"));
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, bridge);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    rooted();
    unrooted();
    with_requests();
    neighbourhood();
    between_groups();
    return MPI_Finalize();
}
