/* The legal neighbours of wrong_collectives.c. They check their own results, on any number of
 * ranks up to MOST. */
#include "scenario.h"

#include <pthread.h>

enum {
    MOST = 8
};

#define JUNK_TYPE MPI_DATATYPE_NULL
#define JUNK_POINTER ((void *)8)

static int in[MOST * MOST * 2], out[MOST * MOST * 2];
static int counts[MOST], places[MOST], ones[MOST], bytes[MOST];
static MPI_Datatype ints[MOST];

/* Rank r has r items. */
static int prepare(void)
{
    for (int i = 0; i < size; i++) {
        counts[i] = i;
        places[i] = (size - 1 - i) * MOST;
        ones[i] = 1;
        bytes[i] = i * (int)sizeof(int);
        ints[i] = MPI_INT;
    }
    for (int i = 0; i < MOST * MOST * 2; i++) {
        in[i] = 100 * rank + i;
        out[i] = -1;
    }
    return size - 1;
}

SCENARIO(rooted)
{
    int last = prepare();
    int is_root = rank == last;
    MPI_Gather(in, 1, MPI_INT, is_root ? out : JUNK_POINTER, is_root ? 1 : -5,
               is_root ? MPI_INT : JUNK_TYPE, last, WORLD);
    EXPECT(!is_root || out[last] == 100 * last);
    MPI_Gatherv(in, rank, MPI_INT, out, is_root ? counts : NULL, is_root ? places : NULL, MPI_INT,
                last, WORLD);
    EXPECT(!is_root || size == 1 || out[places[1]] == 100);
    MPI_Scatterv(in, counts, places, is_root ? MPI_INT : JUNK_TYPE, out, rank, MPI_INT, last,
                 WORLD);
    EXPECT(rank == 0 || out[0] == 100 * last + places[rank]);
    MPI_Reduce(in, is_root ? out : NULL, 1, MPI_INT, MPI_MAX, last, WORLD);
    EXPECT(!is_root || out[0] == 100 * last);
    MPI_Bcast(in, 3, MPI_INT, last, WORLD);
    EXPECT(in[2] == 100 * last + 2);
}

SCENARIO(in_place)
{
    int last = prepare();
    MPI_Gather(rank == 0 ? MPI_IN_PLACE : in, rank == 0 ? -1 : 1, rank == 0 ? JUNK_TYPE : MPI_INT,
               in, 1, MPI_INT, 0, WORLD);
    EXPECT(rank != 0 || in[last] == 100 * last);
    MPI_Scatter(in, 1, MPI_INT, rank == 0 ? MPI_IN_PLACE : in, rank == 0 ? -1 : 1,
                rank == 0 ? JUNK_TYPE : MPI_INT, 0, WORLD);
    EXPECT(in[0] == 100 * rank);
    prepare();
    MPI_Allgatherv(MPI_IN_PLACE, -1, JUNK_TYPE, in, counts, places, MPI_INT, WORLD);
    EXPECT(size == 1 || in[0] == 100 * last);
    prepare();
    MPI_Alltoall(MPI_IN_PLACE, -1, JUNK_TYPE, in, 1, MPI_INT, WORLD);
    EXPECT(in[last] == 100 * last + rank);
    prepare();
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, in, ones, bytes, ints, WORLD);
    EXPECT(in[last] == 100 * last + rank);
    prepare();
    MPI_Reduce_scatter_block(MPI_IN_PLACE, in, 1, MPI_INT, MPI_MIN, WORLD);
    EXPECT(in[0] == rank);
    MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : in, in, 1, MPI_INT, MPI_SUM, 0, WORLD);
    EXPECT(rank != 0 || in[0] == size * last);
}

static void keep_first(void *from, void *into, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(into, from, (size_t)*count * sizeof(int));
}

SCENARIO(unrooted)
{
    int last = prepare();
    int mine[MOST];
    for (int i = 0; i < size; i++)
        mine[i] = rank;
    MPI_Alltoallv(in, counts, places, MPI_INT, out, mine, places, MPI_INT, WORLD);
    EXPECT(rank == 0 || out[0] == 100 * last + places[rank]);
    MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_MIN, WORLD);
    EXPECT(rank == 0 || out[0] == rank * (rank - 1) / 2);
    MPI_Exscan(in, out, 1, MPI_INT, MPI_MAX, WORLD);
    EXPECT(rank == 0 || out[0] == 100 * (rank - 1));
    MPI_Op ops[2]; /* the handles differ between the ranks */
    MPI_Op_create(keep_first, 0, &ops[0]);
    MPI_Op_create(keep_first, 0, &ops[1]);
    MPI_Scan(in, out, 1, MPI_INT, ops[rank % 2], WORLD);
    EXPECT(out[0] == 0);
    MPI_Op_free(&ops[0]);
    MPI_Op_free(&ops[1]);
}

SCENARIO(equal_signatures)
{
    int last = prepare();
    MPI_Datatype strided, column, empty, absolute;
    MPI_Type_vector(2, 1, size, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(int), &column);
    MPI_Type_contiguous(0, MPI_DOUBLE, &empty);
    MPI_Aint address;
    MPI_Get_address(in, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &absolute);
    MPI_Datatype *all[] = {&strided, &column, &empty, &absolute};
    for (int i = 0; i < 4; i++)
        MPI_Type_commit(all[i]);
    MPI_Allgather(in, rank % 2 ? 1 : 2, rank % 2 ? MPI_2INT : MPI_INT, out, 1, column, WORLD);
    EXPECT(out[size + last] == 100 * last + 1);
    MPI_Bcast(in, 1 + rank, empty, 0, WORLD);
    MPI_Bcast(in, 0, rank == 0 ? MPI_INT : MPI_CHAR, 0, WORLD);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, last, WORLD);
    EXPECT(in[0] == 100 * last);
    int position = 0;
    MPI_Pack(in + 1, 2, MPI_INT, out, sizeof out, &position, WORLD);
    MPI_Bcast(out, rank == 0 ? position : 2, rank == 0 ? MPI_PACKED : MPI_INT, 0, WORLD);
    EXPECT(rank == 0 || out[1] == 2);
    long double wide = rank;
    MPI_Bcast(&wide, 1, MPI_LONG_DOUBLE, last, WORLD);
    EXPECT(wide == last);
    for (int i = 0; i < 4; i++)
        MPI_Type_free(all[i]);
}

SCENARIO(neighbourhoods)
{
    prepare();
    int left = (rank + size - 1) % size, right = (rank + 1) % size, weight = 1;
    MPI_Comm comms[3] = {make_line(0), make_line(1)};
    MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, comms[0]);
    EXPECT(out[0] == (rank == 0 ? -1 : 100 * left + 1));
    MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, comms[1]);
    EXPECT(out[0] == 100 * left && out[1] == 100 * right);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, &weight, 1, &right, &weight, MPI_INFO_NULL, 0,
                                   &comms[2]);
    MPI_Aint place = sizeof(int);
    MPI_Neighbor_alltoallw(in, (int[]){right + 1}, &place, ints, out, (int[]){rank + 1}, &place,
                           ints, comms[2]);
    EXPECT(out[1] == 100 * left + 1);
    for (int i = 0; i < 3; i++) /* in an order of its own on each rank */
        MPI_Comm_free(&comms[(i + rank) % 3]);
}

SCENARIO(intercommunicators)
{
    int last = prepare();
    if (size == 1)
        return;
    MPI_Comm inter = make_intercomm(), copy, merged;
    int root = rank == 0 ? last - 1 : rank == last ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, root, inter);
    EXPECT(rank != last || out[0] == 0);
    MPI_Gather(in, 1, MPI_INT, out, 1, MPI_INT, rank == 0 ? MPI_ROOT : 0, inter);
    EXPECT(rank != 0 || out[last - 1] == 100 * last);
    MPI_Allgather(in, rank == 0 ? 2 : 1, MPI_INT, out, rank == 0 ? 1 : 2, MPI_INT, inter);
    EXPECT(rank == 0 ? out[0] == 100 : out[1] == 1);
    MPI_Reduce_scatter_block(in, out, rank == 0 ? last : 1, MPI_INT, MPI_MAX, inter);
    EXPECT(out[0] == (rank == 0 ? 100 * last : rank - 1));
    MPI_Comm_dup(inter, &copy);
    MPI_Bcast(in, 1, MPI_INT, root, copy);
    EXPECT(rank != 0 || in[0] == 100 * last);
    MPI_Intercomm_merge(copy, rank == 0, &merged);
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
}

/* Rank 0 starts its collectives only when all the others have started theirs. */
SCENARIO(nonblocking)
{
    int last = prepare();
    MPI_Request requests[3];
    MPI_Comm copy;
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    for (int i = 1; rank == 0 && i < size; i++)
        MPI_Recv(NULL, 0, MPI_INT, i, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallgather(in, 1, pair, out, 2, MPI_INT, WORLD, &requests[0]);
    MPI_Type_free(&pair);
    MPI_Ibcast(in + 2, 1, MPI_INT, last, WORLD, &requests[1]);
    MPI_Comm_idup(WORLD, &copy, &requests[2]);
    if (rank != 0)
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i < 3; i++)
        MPI_Wait(&requests[(i + rank) % 3], MPI_STATUS_IGNORE);
    EXPECT(out[2 * last + 1] == 100 * last + 1 && in[2] == 100 * last + 2);
    MPI_Ibarrier(copy, &requests[0]);
    for (int done = 0; !done;)
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
}

/* The even ranks' waits depend on MPI's progress alone, as the odd ones are in a fence. */
SCENARIO(nonblocking_across_a_fence)
{
    MPI_Win window;
    MPI_Request request;
    void *base;
    int sum = 1;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank % 2 == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(sum == size);
    MPI_Win_free(&window);
}

SCENARIO(persistent)
{
    int last = prepare();
    MPI_Request requests[2];
    MPI_Allreduce_init(in, out, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Bcast_init(in + 1, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        in[0] = in[1] = rank + round;
        MPI_Start(&requests[rank % 2]);
        MPI_Start(&requests[1 - rank % 2]);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        EXPECT(out[0] == last + round && in[1] == round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

SCENARIO(constructor_after_idups)
{
    for (int round = 0; round < 10; round++) {
        MPI_Comm copies[3];
        MPI_Request requests[2];
        MPI_Comm_idup(WORLD, &copies[0], &requests[0]);
        MPI_Comm_idup(WORLD, &copies[1], &requests[1]);
        MPI_Comm_dup(WORLD, &copies[2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 3; i++)
            MPI_Comm_free(&copies[i]);
    }
}

/* Returns the size of the new communicator, or 0. */
static int create_from(MPI_Comm parent, int first, int last, int stride)
{
    MPI_Group all, group = MPI_GROUP_EMPTY;
    MPI_Comm comm;
    int members = 0;
    MPI_Comm_group(parent, &all);
    if (stride != 0)
        MPI_Group_range_incl(all, 1, (int[][3]){{first, last, stride}}, &group);
    MPI_Comm_create(parent, group, &comm);
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_size(comm, &members);
        MPI_Comm_free(&comm);
    }
    if (stride != 0)
        MPI_Group_free(&group);
    MPI_Group_free(&all);
    return members;
}

SCENARIO(groups_that_are_equal_or_disjoint)
{
    int evens = (size + 1) / 2;
    EXPECT(create_from(WORLD, size - 1, 0, -1) == size);
    EXPECT(create_from(WORLD, rank % 2, size - 1, 2) == (rank % 2 ? size - evens : evens));
    EXPECT(create_from(WORLD, 0, size - 1, 2) == (rank % 2 ? 0 : evens));
    EXPECT(create_from(WORLD, 0, size - 1, rank % 2 ? 0 : 2) == (rank % 2 ? 0 : evens));
    if (size == 1)
        return;
    MPI_Comm inter = make_intercomm();
    EXPECT(create_from(inter, 0, 0, 1) == (rank <= 1));
    MPI_Comm_free(&inter);
}

SCENARIO(group_alone)
{
    MPI_Group world, first;
    MPI_Comm comm;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){0}, &first);
    if (rank == 0) {
        MPI_Comm_create_group(WORLD, first, 0, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&first);
    MPI_Group_free(&world);
}

SCENARIO(all_ranks_handle_the_fault)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(class_of(MPI_Bcast(in, 1, MPI_INT, size, WORLD)) == MPI_ERR_ROOT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static int count_ranks(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)keyval, (void)value, (void)state;
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm == MPI_COMM_SELF ? WORLD : comm);
    EXPECT(sum == size);
    return MPI_SUCCESS;
}

SCENARIO(delete_callbacks)
{
    int keyval;
    MPI_Comm copy;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_ranks, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_attr(copy, keyval, NULL);
    MPI_Comm_free(&copy);
    MPI_Comm_free_keyval(&keyval);
}

SCENARIO(hints)
{
    MPI_Info hints;
    MPI_Comm copies[2];
    MPI_Request request;
    MPI_Info_create(&hints);
    MPI_Comm_idup(WORLD, &copies[0], &request);
    MPI_Comm_set_info(WORLD, hints);
    MPI_Comm_dup(WORLD, &copies[1]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_set_info(copies[i], hints);
        MPI_Comm_free(&copies[i]);
    }
    if (rank == 0)
        MPI_Comm_set_info(MPI_COMM_SELF, hints);
    MPI_Info_free(&hints);
}

static void *broadcast_often(void *comm)
{
    for (int round = 0; round < 20; round++) {
        int value = rank + round;
        MPI_Bcast(&value, 1, MPI_INT, round % size, *(MPI_Comm *)comm);
        EXPECT(value == round % size + round);
    }
    MPI_Comm_free(comm);
    return NULL;
}

SCENARIO(threads)
{
    MPI_Comm comms[2];
    pthread_t other;
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_dup(WORLD, &comms[1]);
    pthread_create(&other, NULL, broadcast_often, &comms[rank % 2]);
    broadcast_often(&comms[1 - rank % 2]);
    pthread_join(other, NULL);
}
