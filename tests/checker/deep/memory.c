/* Buffers against their variables. Scenarios that begin with ok_ are legal. */
#include "../core/scenario.h"

#include <complex.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

#define SELF MPI_COMM_SELF

static char sink[1 << 17];
static double table[8];

struct particle {
    int id;
    double mass;
};

/* Sends to itself, unless the send is refused. */
#define GIVE(buffer, count, type)                                          \
    do {                                                                   \
        int position = 0;                                                  \
        MPI_Pack(buffer, count, type, sink, sizeof sink, &position, SELF); \
    } while (0)

static MPI_Datatype particle_type(MPI_Aint mass_offset)
{
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, mass_offset},
                           (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    return type;
}

SCENARIO(past_a_local)
{
    int few[4] = {0};
    MPI_Send(few, 5, MPI_INT, 0, 0, SELF);
}

SCENARIO(address_of_a_pointer)
{
    int *block = calloc(3, sizeof *block);
    MPI_Send(&block, 3, MPI_INT, 0, 0, SELF);
    free(block);
}

SCENARIO(past_a_global)
{
    MPI_Bcast(table + 1, 8, MPI_DOUBLE, 0, SELF);
}

SCENARIO(past_a_block)
{
    char *block = calloc(100003, 1);
    MPI_Send(block + 90000, 10004, MPI_CHAR, 0, 0, SELF);
    free(block);
}

SCENARIO(past_the_frame)
{
    char few[8] = "";
    MPI_Send(few, 600, MPI_CHAR, 0, 0, SELF);
}

SCENARIO(strided_past_a_block)
{
    int *block = calloc(9, sizeof *block);
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Send(block, 1, column, 0, 0, SELF);
    MPI_Type_free(&column);
    free(block);
}

SCENARIO(negative_displacement)
{
    int *all = calloc(4, sizeof *all);
    MPI_Gatherv(&rank, 1, MPI_INT, all, (int[]){1}, (int[]){-1}, MPI_INT, 0, SELF);
    free(all);
}

SCENARIO(roomy_receive)
{
    int *one = malloc(sizeof *one);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, one, 2, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
    free(one);
}

SCENARIO(freed_early)
{
    int *block = calloc(4, sizeof *block);
    MPI_Request request;
    MPI_Irecv(block, 4, MPI_INT, 0, 0, SELF, &request);
    free(block);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static void send_a_local(MPI_Request *request)
{
    int local[2] = {1, 2};
    MPI_Isend(local, 2, MPI_INT, 0, 0, SELF, request);
}

/* The receive comes first, so that MPI copies the data before the stack is used again. */
SCENARIO(returned_early)
{
    MPI_Request send, receive;
    int got[2];
    MPI_Irecv(got, 2, MPI_INT, 0, 0, SELF, &receive);
    send_a_local(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
}

SCENARIO(doubles_as_ints)
{
    double values[8] = {0};
    MPI_Bcast(values, 8, MPI_INT, 0, SELF);
}

SCENARIO(global_as_floats)
{
    MPI_Bcast(table, 8, MPI_FLOAT, 0, SELF);
}

SCENARIO(block_as_longs)
{
    double *block = calloc(8, sizeof *block);
    MPI_Bcast(block, 8, MPI_LONG, 0, SELF);
    free(block);
}

SCENARIO(longs_as_a_pair)
{
    long pair[2] = {0};
    MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_LONG_INT, MPI_MAXLOC, SELF);
}

SCENARIO(wrong_offset)
{
    struct particle one = {0};
    MPI_Datatype type = particle_type(sizeof(int));
    MPI_Bcast(&one, 1, type, 0, SELF);
    MPI_Type_free(&type);
}

static void touch_pending(int *buffer, int count, int index, int stores)
{
    MPI_Request request;
    memset(buffer, 0, (size_t)count * sizeof *buffer);
    MPI_Irecv(buffer, count, MPI_INT, 0, 0, SELF, &request);
    if (stores)
        ((volatile int *)buffer)[index] = 9; /* the store */
    else
        (void)((volatile int *)buffer)[index]; /* the load */
    MPI_Send(&rank, 1, MPI_INT, 0, 0, SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(written_while_pending)
{
    int values[64];
    touch_pending(values, 64, 30, 1);
}

SCENARIO(pages_read_while_pending)
{
    int *block = malloc(20000 * sizeof *block);
    touch_pending(block, 20000, 10000, 0);
    free(block);
}

SCENARIO(word_read_while_pending)
{
    int value;
    for (int round = 0; round < 2000; round++) { /* which must not use the watchpoints up */
        MPI_Request request;
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, SELF, &request);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, SELF);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    touch_pending(&value, 1, 0, 0);
}

SCENARIO(ok_declared_types)
{
    struct particle many[3] = {{0}};
    union {
        double real;
        int integers[2];
    } either = {0};
    double complex waves[2] = {0};
    unsigned counts[2] = {0};
    _Alignas(8) char raw[16] = "";
    double *reused = calloc(2, sizeof *reused);
    MPI_Datatype type = particle_type(offsetof(struct particle, mass));
    GIVE(many, 3, type);
    GIVE(many, sizeof many, MPI_BYTE);
    GIVE(&many[1].mass, 1, MPI_DOUBLE);
    GIVE(&either, 2, MPI_INT);
    GIVE(waves, 4, MPI_DOUBLE);
    GIVE(table, 4, MPI_C_DOUBLE_COMPLEX);
    GIVE(counts, 2, MPI_INT);
    GIVE(raw, 2, MPI_DOUBLE);
    MPI_Bcast((int *)reused, 4, MPI_INT, 0, SELF);
    int *packet = calloc(4, sizeof *packet);
    packet[0] = 1;
    MPI_Bcast((char *)packet + 8, packet[0], MPI_DOUBLE, 0, SELF);
    free(packet);
    MPI_Type_free(&type);
    free(reused);
}

SCENARIO(ok_shared_stack_slots)
{
    double later[1];
    if (size > 0)
        MPI_Bcast((int[16]){0}, 16, MPI_INT, 0, SELF);
    if (size > 0) {
        int small[8] = {0};
        MPI_Bcast(small, 8, MPI_INT, 0, SELF);
    }
    if (size > 0) {
        float large[64] = {0};
        MPI_Bcast(large, 64, MPI_FLOAT, 0, SELF);
    }
    later[0] = 1;
    MPI_Bcast(later, 1, MPI_DOUBLE, 0, SELF);
}

static int *numbers;

SCENARIO(ok_memory_put_to_another_use)
{
    double *workspace = calloc(40, sizeof *workspace);
    MPI_Bcast((int *)workspace, 10, MPI_INT, 0, SELF);
    MPI_Bcast((long *)(workspace + 20), 10, MPI_LONG, 0, SELF);
    free(workspace);
    float *gone = calloc(300, sizeof *gone);
    MPI_Bcast(gone, 300, MPI_FLOAT, 0, SELF);
    free(gone);
    numbers = calloc(300, sizeof *numbers);
    MPI_Bcast(numbers, 300, MPI_INT, 0, SELF);
    free(numbers);
}

/* With -Os, GCC makes one call of the three. */
SCENARIO(ok_merged_calls)
{
    for (volatile int turn = 0; turn < 3; turn++) {
        if (turn == 0) {
            double reals[2] = {0};
            MPI_Bcast(reals, 2, MPI_DOUBLE, 0, SELF);
        } else if (turn == 1) {
            int integers[50] = {0};
            MPI_Bcast(integers, 50, MPI_INT, 0, SELF);
        } else {
            float singles[9] = {0};
            MPI_Bcast(singles, 9, MPI_FLOAT, 0, SELF);
        }
    }
}

SCENARIO(ok_separate_variables)
{
    int first = 0, second = 0;
    int *blocks[] = {calloc(2, sizeof(int)), calloc(2, sizeof(int))};
    MPI_Aint places[3];
    MPI_Datatype type;
    MPI_Get_address(&first, &places[0]);
    MPI_Get_address(&second, &places[1]);
    MPI_Get_address(blocks[0], &places[2]);
    MPI_Type_create_hindexed_block(3, 1, places, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, SELF);
    MPI_Type_free(&type);
    MPI_Gatherv(&rank, 1, MPI_INT, blocks[0], (int[]){1}, (int[]){(int)(blocks[1] - blocks[0])},
                MPI_INT, 0, SELF);
    MPI_Gatherv(&rank, 1, MPI_INT, blocks[0] + 1, (int[]){1}, (int[]){-1}, MPI_INT, 0, SELF);
    free(blocks[0]);
    free(blocks[1]);
}

SCENARIO(ok_changing_blocks)
{
    char *block = NULL;
    for (size_t length = 1; length < 20000000; length = length * 3 + 1) {
        EXPECT(block = realloc(block, length));
        MPI_Bcast(block + length / 2, (int)(length - length / 2), MPI_BYTE, 0, SELF);
    }
    free(block);
    block = malloc(3);
    MPI_Bcast(block, (int)malloc_usable_size(block), MPI_BYTE, 0, SELF);
    free(block);
}

SCENARIO(ok_child_saves_its_copy)
{
    char *block = calloc(1, sizeof sink);
    MPI_Request request;
    int status = 1;
    int ends[2];
    EXPECT(pipe(ends) == 0);
    MPI_Irecv(block, sizeof sink, MPI_CHAR, 0, 0, SELF, &request);
    pid_t child = fork();
    if (child == 0)
        _exit(write(ends[1], block + sizeof sink / 2, 1) != 1);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    MPI_Send(sink, 1, MPI_CHAR, 0, 0, SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(block);
}

SCENARIO(ok_staged_receives)
{
    int *block = calloc(20000, sizeof *block);
    int given[2] = {5, 6}, count = 0;
    MPI_Request request;
    MPI_Status status;
    block[2] = 7;
    MPI_Recv_init(block, 20000, MPI_INT, 0, 0, SELF, &request);
    for (int round = 0; round < 2; round++, given[1]++) {
        MPI_Start(&request);
        MPI_Send(given, 2, MPI_INT, 0, 0, SELF);
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(count == 2 && block[1] == 6 + round && block[2] == 7 && block[10000] == 0);
    }
    MPI_Start(&request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Request_free(&request);
    EXPECT(block[1] == 7);
    free(block);
}

SCENARIO(given_up_receive)
{
    int got = 0;
    MPI_Request request;
    MPI_Irecv(&got, 1, MPI_INT, 0, 0, SELF, &request);
    MPI_Request_free(&request);
    MPI_Ssend(&size, 1, MPI_INT, 0, 0, SELF);
    EXPECT(*(volatile int *)&got == size);
}
