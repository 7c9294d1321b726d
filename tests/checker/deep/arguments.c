/* Memory that is too short or gone too early, signs, widths, and files that did not open. On two
 * ranks. Scenarios that begin with ok_ are legal. */
#include "../core/scenario.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define SELF MPI_COMM_SELF
#define PEER (1 - rank)

/* Keeps the optimiser from merging a scenario with its helpers or its neighbours. */
#define APART __attribute__((noipa))

static int got[4];

static void receive(void)
{
    MPI_Recv(got, 4, MPI_INT, PEER, 0, WORLD, MPI_STATUS_IGNORE);
}

SCENARIO(freed_and_never_waited_for)
{
    int *block = calloc(4, sizeof *block);
    MPI_Request request;
    MPI_Isend(block, 4, MPI_INT, PEER, 0, WORLD, &request);
    free(block); /* the early free */
    receive();
    MPI_Request_free(&request);
}

SCENARIO(freed_after_its_request)
{
    int *block = calloc(4, sizeof *block);
    MPI_Request request;
    MPI_Isend(block, 4, MPI_INT, PEER, 0, WORLD, &request);
    MPI_Request_free(&request);
    free(block);
    receive();
}

APART static void send_and_forget(void)
{
    int local[2] = {1, 2};
    MPI_Request request;
    MPI_Isend(local, 2, MPI_INT, PEER, 0, WORLD, &request);
    MPI_Request_free(&request);
}

SCENARIO(returned_after_its_request)
{
    send_and_forget();
    receive();
    MPI_Barrier(WORLD);
}

SCENARIO(freed_late_and_left)
{
    int *block = calloc(4, sizeof *block);
    MPI_Request request;
    MPI_Isend(block, 4, MPI_INT, PEER, 0, WORLD, &request);
    receive();
    free(block);
}

SCENARIO(freed_before_its_start)
{
    int *block = calloc(1000, sizeof *block);
    MPI_Request request;
    MPI_Recv_init(block + 500, 4, MPI_INT, PEER, 0, WORLD, &request);
    free(block);
    MPI_Start(&request);
    MPI_Send(got, 0, MPI_INT, PEER, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

/* The standard's own example: the reply shows that the send is over. */
SCENARIO(ok_freed_after_a_reply)
{
    for (int round = 0; round < 4; round++) {
        int *block = calloc(4, sizeof *block);
        MPI_Request request;
        MPI_Isend(block, 4, MPI_INT, PEER, 0, WORLD, &request);
        if (round % 2)
            MPI_Request_free(&request);
        receive();
        MPI_Barrier(WORLD);
        free(block);
        if (round % 2 == 0)
            MPI_Request_free(&request);
    }
}

SCENARIO(ok_freed_while_mpi_does_not_own_it)
{
    static char room[1000];
    int *blocks[] = {calloc(4, sizeof(int)), calloc(4, sizeof(int)), calloc(4, sizeof(int))};
    MPI_Request requests[3];
    MPI_Send_init(blocks[0], 4, MPI_INT, PEER, 0, WORLD, &requests[0]);
    MPI_Isend(blocks[1], 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Buffer_attach(room, sizeof room);
    MPI_Ibsend(blocks[2], 4, MPI_INT, PEER, 0, WORLD, &requests[2]);
    for (int i = 0; i < 3; i++) {
        MPI_Request_free(&requests[i]);
        free(blocks[i]);
    }
    receive();
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
}

SCENARIO(few_statuses)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status;
    MPI_Waitall(2, requests, &status);
}

SCENARIO(status_of_a_pointers_size)
{
    MPI_Status *status = malloc(8);
    MPI_Recv(got, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, status);
    free(status);
}

SCENARIO(few_requests)
{
    static MPI_Request requests[2];
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(few_indices)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int index[1], count;
    MPI_Waitsome(2, requests, &count, index, MPI_STATUSES_IGNORE);
}

SCENARIO(few_counts)
{
    int counts[1] = {1}, places[2] = {0, 1};
    MPI_Allgatherv(&rank, 1, MPI_INT, got, counts, places, MPI_INT, WORLD);
}

SCENARIO(narrow_displacements)
{
    static int lengths[2] = {1, 1}, places[2] = {0, 4};
    MPI_Datatype type;
    MPI_Type_create_hindexed(2, lengths, (MPI_Aint *)places, MPI_INT, &type);
}

APART static void wait_for(int count, MPI_Request *requests, MPI_Status *statuses)
{
    MPI_Waitall(count, requests, statuses);
    got[0] = 0;
}

SCENARIO(few_statuses_at_last)
{
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    for (int turn = 0; turn < 1000; turn++)
        wait_for(turn < 999 ? 2 : 3, requests, statuses);
}

SCENARIO(counts_changed)
{
    int counts[2] = {1, 1}, places[2] = {0, 1};
    MPI_Request request;
    MPI_Iallgatherv(&rank, 1, MPI_INT, got, counts, places, MPI_INT, WORLD, &request);
    places[1] = 2;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(counts_freed)
{
    static const int given[2], places[2] = {0, 1}, ones[2] = {1, 1};
    int *counts = memcpy(malloc(sizeof ones), ones, sizeof ones);
    MPI_Request request;
    MPI_Ialltoallv(given, ones, places, MPI_INT, got, counts, places, MPI_INT, WORLD, &request);
    free(counts);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

APART static MPI_Request plan_gathering(const int *counts, const int *places)
{
    MPI_Request request;
    MPI_Allgatherv_init(&rank, 1, MPI_INT, got, counts, places, MPI_INT, WORLD, MPI_INFO_NULL,
                        &request);
    return request;
}

APART static void start_and_wait(MPI_Request *request)
{
    MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

SCENARIO(counts_changed_between_starts)
{
    int counts[2] = {1, 1}, places[2] = {0, 1};
    MPI_Request request = plan_gathering(counts, places);
    start_and_wait(&request);
    places[1] = 2;
    start_and_wait(&request);
    MPI_Request_free(&request);
}

SCENARIO(counts_changed_after_a_start)
{
    int counts[2] = {1, 1}, places[2] = {0, 1};
    MPI_Request request = plan_gathering(counts, places);
    MPI_Start(&request);
    places[1] = 2;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    start_and_wait(&request);
    MPI_Request_free(&request);
}

static const int both_ones[2] = {1, 1}, in_order[2] = {0, 1};

APART static void use_twice(MPI_Request request)
{
    start_and_wait(&request);
    start_and_wait(&request);
    MPI_Request_free(&request);
}

SCENARIO(counts_freed_before_a_start)
{
    int *counts = calloc(1000, sizeof *counts);
    counts[500] = counts[501] = 1;
    MPI_Request request = plan_gathering(counts + 500, in_order);
    free(counts);
    use_twice(request);
}

SCENARIO(counts_unmapped_before_a_start)
{
    int *places = mmap(NULL, sizeof in_order, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request request = plan_gathering(both_ones, memcpy(places, in_order, sizeof in_order));
    mprotect(places, sizeof in_order, PROT_NONE);
    use_twice(request);
}

/* So deep in the stack that no later call overwrites the counts. */
APART static MPI_Request plan_with_own_counts(void)
{
    int counts[50000] = {1, 1};
    return plan_gathering(counts, in_order);
}

SCENARIO(counts_returned_before_a_start)
{
    use_twice(plan_with_own_counts());
}

APART static MPI_Request plan_with_own_buffer(void)
{
    int values[50000] = {0};
    MPI_Request request;
    MPI_Send_init(values, 1, MPI_INT, PEER, 0, WORLD, &request);
    return request;
}

SCENARIO(returned_before_its_start)
{
    MPI_Request request = plan_with_own_buffer();
    MPI_Start(&request);
    receive();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

SCENARIO(counts_passed_twice_and_changed)
{
    int places[2] = {0, 1};
    MPI_Request request;
    MPI_Alltoallv_init(in_order, both_ones, places, MPI_INT, got, both_ones, places, MPI_INT, WORLD,
                       MPI_INFO_NULL, &request);
    places[1] = 2;
    use_twice(request);
}

SCENARIO(counts_changed_of_a_call_in_place)
{
    int counts[2] = {1, 1}, places[2] = {0, 1};
    MPI_Request request;
    MPI_Alltoallv_init(MPI_IN_PLACE, counts, places, MPI_INT, got, counts, places, MPI_INT, WORLD,
                       MPI_INFO_NULL, &request);
    places[1] = 2;
    start_and_wait(&request);
    MPI_Request_free(&request);
}

SCENARIO(ok_counts_at_the_head_of_a_message)
{
    int message[3] = {sizeof message, sizeof message, 0}, places[2] = {0, sizeof message}, all[6];
    MPI_Request request;
    MPI_Allgatherv_init(message, sizeof message, MPI_BYTE, all, message, places, MPI_BYTE, WORLD,
                        MPI_INFO_NULL, &request);
    while (++message[2] < 3)
        start_and_wait(&request);
    MPI_Request_free(&request);
}

SCENARIO(ok_counts_changed_for_the_next_request)
{
    int counts[2] = {1, 1}, places[2] = {0, 0};
    while (++places[1] < 4) {
        MPI_Request request = plan_gathering(counts, places);
        start_and_wait(&request);
        start_and_wait(&request);
        MPI_Request_free(&request);
    }
}

SCENARIO(ok_arrays_that_do_not_count)
{
    int counts[2] = {1, 1}, places[2] = {0, 1}, junk[1] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[3];
    MPI_Igatherv(&rank, 1, MPI_INT, got, rank ? junk : counts, rank ? junk : places, MPI_INT, 0,
                 WORLD, &requests[0]);
    MPI_Ialltoallv(MPI_IN_PLACE, junk, junk, MPI_INT, got + 2, counts, places, MPI_INT, WORLD,
                   &requests[1]);
    junk[0] = 5;
    MPI_Waitall(2, requests, statuses + 1);
    places[1] = 2;
    MPI_Waitall(0, requests + 2, statuses + 3);

    MPI_Comm graph;
    int peer = PEER, one[1] = {1}, zero[1] = {0};
    MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, one, 1, &peer, one, MPI_INFO_NULL, 0, &graph);
    MPI_Neighbor_alltoallv(&rank, one, zero, MPI_INT, got, one, zero, MPI_INT, graph);
    MPI_Comm_free(&graph);
}

SCENARIO(negative_as_unsigned)
{
    for (int turn = 0; turn < 1000; turn++) {
        int values[2] = {1, turn < 999 ? turn : -rank}, most[2];
        MPI_Allreduce(values, most, 2, MPI_UNSIGNED, MPI_MAX, WORLD);
    }
}

SCENARIO(large_as_signed)
{
    static uint64_t least;
    least = rank ? UINT64_MAX : 5;
    MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_LONG, MPI_MIN, WORLD);
}

SCENARIO(ok_signs_that_do_not_matter)
{
    int small = rank, negative = -rank, result = -1;
    unsigned large = UINT32_MAX - (unsigned)rank;
    MPI_Allreduce(&small, &result, 1, MPI_UNSIGNED, MPI_MAX, WORLD);
    MPI_Allreduce(&negative, &result, 1, MPI_UNSIGNED, MPI_SUM, WORLD);
    MPI_Allreduce(&negative, &result, 1, MPI_INT, MPI_MIN, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_UNSIGNED, MPI_MAX, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &large, 1, MPI_INT, MPI_BOR, WORLD);
}

struct cell {
    bool is_wet;
    int level;
    enum {
        SAND,
        ROCK
    } ground;
    unsigned char colour[4];
    double depths[300];
    long number;
};

/* With the member at `odd` described by `type`. */
APART static MPI_Datatype cell_type(size_t odd, int length, MPI_Datatype type)
{
    MPI_Aint places[] = {offsetof(struct cell, is_wet), offsetof(struct cell, level),
                         offsetof(struct cell, ground), offsetof(struct cell, colour),
                         offsetof(struct cell, depths), offsetof(struct cell, number)};
    int lengths[] = {1, 1, 1, 4, 300, 1};
    MPI_Datatype types[] = {MPI_C_BOOL, MPI_INT, MPI_INT, MPI_UNSIGNED_CHAR, MPI_DOUBLE, MPI_LONG};
    for (int i = 0; i < 6; i++) {
        if (places[i] == (MPI_Aint)odd)
            lengths[i] = length, types[i] = type;
    }
    MPI_Type_create_struct(6, lengths, places, types, &type);
    MPI_Type_commit(&type);
    return type;
}

static struct cell cells[2];

#define SHARE_CELLS(member, length, as)                                           \
    do {                                                                          \
        MPI_Datatype type = cell_type(offsetof(struct cell, member), length, as); \
        MPI_Bcast(cells, 2, type, 0, SELF);                                       \
        MPI_Type_free(&type);                                                     \
    } while (0)

#define CELL_SCENARIO(name, member, length, as) \
    SCENARIO(name)                              \
    {                                           \
        SHARE_CELLS(member, length, as);        \
    }

CELL_SCENARIO(bool_as_int, is_wet, 1, MPI_INT)
CELL_SCENARIO(int_as_char, level, 1, MPI_CHAR)
CELL_SCENARIO(enum_as_short, ground, 1, MPI_SHORT)
CELL_SCENARIO(last_member_too_narrow, number, 1, MPI_INT)

SCENARIO(ok_members_as_bytes)
{
    static const struct {
        size_t member;
        int length;
    } odd[] = {{offsetof(struct cell, level), sizeof(int)},
               {offsetof(struct cell, colour), 1},
               {offsetof(struct cell, is_wet), 1},
               {offsetof(struct cell, ground), 1}};
    MPI_Datatype members[] = {MPI_BYTE, MPI_UINT32_T, MPI_CHAR, MPI_UNSIGNED};
    for (int i = 0; i < 4; i++) {
        MPI_Datatype type = cell_type(odd[i].member, odd[i].length, members[i]);
        MPI_Bcast(cells, 2, type, 0, SELF);
        MPI_Type_free(&type);
    }
}

SCENARIO(wrong_with_a_higher_count)
{
    struct {
        int counts[2];
        float mean;
    } totals = {{0}, 0};
    for (volatile int count = 1; count <= 3; count++)
        MPI_Bcast(&totals, count, MPI_INT, 0, SELF);
}

SCENARIO(failed_open_ignored)
{
    MPI_File file = (MPI_File)0x808; /* which MPICH leaves there */
    MPI_File_open(WORLD, "missing/out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    EXPECT(MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

SCENARIO(ok_failed_open_handled)
{
    MPI_File file;
    MPI_Errhandler handler;
    EXPECT(MPI_File_open(WORLD, "missing/in", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    MPI_Errhandler_free(&handler);
    MPI_File_open(WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * 4, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}
