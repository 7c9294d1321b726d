/* Collective calls on which three ranks disagree. */
#include "scenario.h"

#include <sys/mman.h>

/* In unions, since they serve for data of any type. */
static union {
    int values[64];
} input = {{7}}, output;

#define in input.values
#define out output.values

static const int zeros[3], steps[3] = {0, 4, 8};

SCENARIO(operations)
{
    in[0] = rank;
    if (rank == 1)
        EXPECT(MPI_Barrier(WORLD) != MPI_SUCCESS); /* the barrier */
    else
        EXPECT(MPI_Bcast(in, 1, MPI_INT, 0, WORLD) != MPI_SUCCESS); /* the broadcast */
    EXPECT(in[0] == rank);
}

SCENARIO(root_skips_empty_gatherv)
{
    if (rank != 0)
        MPI_Gatherv(in, 0, MPI_INT, out, zeros, zeros, MPI_INT, 0, WORLD);
    else
        MPI_Barrier(WORLD);
}

SCENARIO(constructors)
{
    MPI_Comm comm = WORLD;
    if (rank == 0)
        MPI_Comm_dup(WORLD, &comm);
    else
        MPI_Comm_split(WORLD, 0, 0, &comm);
    EXPECT(comm == MPI_COMM_NULL);
}

SCENARIO(roots)
{
    EXPECT(class_of(MPI_Bcast(in, 1, MPI_INT, rank == 2, WORLD)) == MPI_ERR_ROOT);
}

SCENARIO(reductions)
{
    out[0] = -1;
    MPI_Allreduce(in, out, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, WORLD);
    EXPECT(out[0] == -1);
}

SCENARIO(parameters)
{
    MPI_Reduce(in, out, rank == 1 ? -1 : 1, MPI_INT, MPI_SUM, rank == 2 ? 3 : 0, WORLD);
}

SCENARIO(unfit_operation)
{
    MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD);
}

/* The displacements of MPI_Ialltoallw are bytes. */
SCENARIO(overlapping_blocks)
{
    MPI_Request request;
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    int counts[] = {1, 1, 1};
    int sent[] = {0x01020304, 0x05060708, 0x090a0b0c};
    MPI_Ialltoallw(sent, counts, (int[]){0, 4, 8}, types, out, counts, (int[]){0, 1, 2}, types,
                   WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Only MPI sees this fault, and only on rank 1. */
SCENARIO(failed_in_mpi)
{
    MPI_Comm joined;
    MPI_Intercomm_create(WORLD, 0, WORLD, size, 0, &joined);
    MPI_Barrier(WORLD);
}

/* The standard does not define this pair, but MPICH does. */
SCENARIO(extended_operation)
{
    float value = 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_LXOR, WORLD);
    if (rank == 0)
        printf("%s %g\n", code == MPI_SUCCESS ? "done" : "refused", value);
}

SCENARIO(operation_on_derived_type)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Allreduce(in, out, 1, pair, MPI_SUM, WORLD);
    MPI_Type_free(&pair);
}

SCENARIO(in_place_off_the_root)
{
    MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 0, WORLD);
}

SCENARIO(missing_counts)
{
    MPI_Gatherv(in, 1, MPI_INT, out, NULL, steps, MPI_INT, 0, WORLD);
}

SCENARIO(no_topology)
{
    MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, WORLD);
}

SCENARIO(one_rank_handles_its_fault)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(class_of(MPI_Bcast(in, rank == 1 ? -1 : 1, MPI_INT, 0, WORLD)) == MPI_ERR_COUNT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

SCENARIO(grids)
{
    EXPECT(make_line(rank == 2) == MPI_COMM_NULL);
}

static void create_from(MPI_Comm parent, int count, const int *ranks)
{
    MPI_Group all, group;
    MPI_Comm comm;
    MPI_Comm_group(parent, &all);
    MPI_Group_incl(all, count, ranks, &group);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    EXPECT(class_of(MPI_Comm_create(parent, group, &comm)) == MPI_ERR_GROUP);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_ARE_FATAL);
    MPI_Group_free(&group);
    MPI_Group_free(&all);
}

SCENARIO(overlapping_groups)
{
    create_from(WORLD, 2, rank == 2 ? (int[]){1, 2} : (int[]){0, 1});
    MPI_Barrier(WORLD);
}

SCENARIO(group_in_another_order)
{
    create_from(WORLD, 3, rank == 1 ? (int[]){1, 2, 0} : (int[]){0, 1, 2});
    MPI_Barrier(WORLD);
}

SCENARIO(member_gives_no_group)
{
    create_from(WORLD, rank == 2 ? 0 : 2, (int[]){0, 2});
    MPI_Barrier(WORLD);
}

SCENARIO(groups_on_one_side)
{
    MPI_Comm inter = make_intercomm();
    create_from(inter, 1, (int[]){rank == 2});
    MPI_Comm_free(&inter);
}

SCENARIO(int_and_long)
{
    MPI_Allreduce(in, out, 1, rank == 2 ? MPI_LONG : MPI_INT, MPI_SUM, WORLD);
}

SCENARIO(longer_broadcast)
{
    MPI_Bcast(in, rank == 0 ? 2 : 3, MPI_INT, 0, WORLD);
}

SCENARIO(gatherv_size)
{
    MPI_Gatherv(in, rank + 1, MPI_INT, out, (int[]){1, 2, 2}, steps, MPI_INT, 0, WORLD);
}

SCENARIO(scatterv_swapped_counts)
{
    MPI_Scatterv(in, (int[]){1, 3, 2}, steps, MPI_INT, out, rank + 1, MPI_INT, 0, WORLD);
}

SCENARIO(gather_at_the_root)
{
    MPI_Gather(in, 1, rank == 1 ? MPI_FLOAT : MPI_INT, out, 1, MPI_INT, 1, WORLD);
}

SCENARIO(alltoallv_silence)
{
    int ones[] = {1, 1, 1}, sent[] = {1, 1, rank != 1};
    MPI_Alltoallv(in, sent, steps, MPI_INT, out, ones, steps, MPI_INT, WORLD);
}

SCENARIO(alltoallw_types)
{
    MPI_Datatype mixed;
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&mixed);
    int threes[] = {3, 3, 3}, counts[] = {rank == 2 ? 1 : 3, 3, 3}, bytes[] = {0, 16, 32};
    MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Datatype types[] = {rank == 2 ? mixed : MPI_INT, MPI_INT, MPI_INT};
    MPI_Alltoallw(in, counts, bytes, types, out, threes, bytes, ints, WORLD);
    MPI_Type_free(&mixed);
}

SCENARIO(reduce_scatter_counts)
{
    int counts[] = {1, rank == 0 ? 1 : 2, rank == 0 ? 2 : 1};
    MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD);
}

SCENARIO(neighbours)
{
    MPI_Comm line = make_line(0);
    MPI_Neighbor_alltoallv(in, (int[]){1, rank == 1 ? 2 : 1}, steps, MPI_INT, out, (int[]){1, 1},
                           steps, MPI_INT, line);
    MPI_Comm_free(&line);
}

SCENARIO(intercomm_roots)
{
    MPI_Comm inter = make_intercomm();
    MPI_Bcast(in, 1, MPI_INT, rank == 0 ? 0 : rank == 1 ? MPI_PROC_NULL : MPI_ROOT, inter);
    MPI_Comm_free(&inter);
}

SCENARIO(intercomm_without_root)
{
    MPI_Comm inter = make_intercomm();
    MPI_Bcast(in, 1, MPI_INT, rank == 0 ? 0 : MPI_PROC_NULL, inter);
    MPI_Comm_free(&inter);
}

SCENARIO(intercomm_types)
{
    MPI_Comm inter = make_intercomm();
    MPI_Allgather(in, 1, rank == 2 ? MPI_UNSIGNED : MPI_INT, out, 1, MPI_INT, inter);
    MPI_Comm_free(&inter);
}

SCENARIO(nonblocking_reductions)
{
    MPI_Request request;
    MPI_Iallreduce(in, out, 1, MPI_INT, rank == 1 ? MPI_MIN : MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(persistent_roots)
{
    MPI_Request request;
    MPI_Bcast_init(in, 1, MPI_INT, rank, WORLD, MPI_INFO_NULL, &request);
    EXPECT(request == MPI_REQUEST_NULL);
}

SCENARIO(pointers_one_byte_apart)
{
    MPI_Allreduce(in, (char *)in + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

SCENARIO(unreadable)
{
    void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int code = MPI_Gather(rank == 1 ? page : in, 1, MPI_INT, out, 1, MPI_INT, 0, WORLD);
    EXPECT(class_of(code) == MPI_ERR_BUFFER);
}

/* Rank 2 stands in for a faulty network: it writes into the buffer after MPI has. */
SCENARIO(corrupted)
{
    MPI_Request request;
    volatile int data = rank == 0 ? 42 : 0;
    MPI_Ibcast((void *)&data, 1, MPI_INT, 0, WORLD, &request);
    for (int flag; rank == 2 && data != 42;)
        MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    if (rank == 2)
        data = 43;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(freed_by_one)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 1)
        MPI_Comm_free(&copy);
}

SCENARIO(finalize_too_early)
{
    if (rank != 0)
        MPI_Bcast(in, 1, MPI_INT, 1, WORLD);
}

/* After each of the following the job cannot go on. */

SCENARIO(nonblocking_roots)
{
    MPI_Request request;
    MPI_Ibcast(in, 1, MPI_INT, (rank + 1) % size, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(nonblocking_sizes)
{
    MPI_Request request;
    MPI_Ibcast(in, rank == 0 ? 4 : 2, MPI_INT, 0, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

SCENARIO(blocking_and_nonblocking)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Ibarrier(WORLD, &request);
    else
        MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(hints_of_one_rank)
{
    MPI_Info hints;
    MPI_Info_create(&hints);
    if (rank == 0)
        MPI_Comm_set_info(WORLD, hints);
    MPI_Info_free(&hints);
}

SCENARIO(freed_in_use)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0)
        MPI_Comm_free(&copy);
    else
        MPI_Barrier(copy);
}

static void cross(int (*operation)(MPI_Comm))
{
    MPI_Comm comms[2] = {WORLD};
    MPI_Comm_dup(WORLD, &comms[1]);
    operation(comms[rank == 0]);
    operation(comms[rank != 0]);
}

static int broadcast(MPI_Comm comm)
{
    return MPI_Bcast(in, 1, MPI_INT, 0, comm);
}

SCENARIO(crossed_barriers)
{
    cross(MPI_Barrier);
}

SCENARIO(crossed_broadcasts)
{
    cross(broadcast);
}
