/* Two ranks pause and resume at random, each on its own, while they communicate in every way that a
 * reader matches by counting. Every message has a size of its own, so a wrong pair shows. Both
 * ranks draw the same numbers, so rank 0 can print what the trace should hold. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    ROUNDS = 400,
    BATCH = 4,
    LARGEST = ROUNDS * BATCH
};

static int rank;
static bool recording[2] = {true, true};
static int messages[3], collectives[3]; /* by the number of ranks that record them */

static unsigned draw(unsigned choices)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % choices;
}

static void flicker(void)
{
    for (int i = 0; i < 2; i++) {
        if (draw(3) == 0) {
            recording[i] = !recording[i];
            if (i == rank)
                MPI_Pcontrol(recording[i]);
        }
    }
}

/* The receives are open together, some with wildcards, and end in a random order. */
static void send_batch(int first_size)
{
    static char data[BATCH][LARGEST];
    MPI_Request requests[BATCH];
    for (int i = 0; i < BATCH; i++) {
        flicker();
        messages[recording[0] + recording[1]]++;
        int tag = (int)draw(2);
        int source = draw(4) == 0 ? MPI_ANY_SOURCE : 0;
        int wanted = draw(4) == 0 ? MPI_ANY_TAG : tag;
        if (rank == 0)
            MPI_Isend(data[i], first_size + i, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(data[i], LARGEST, MPI_BYTE, source, wanted, MPI_COMM_WORLD, &requests[i]);
    }
    for (unsigned i = 0, first = draw(BATCH); i < BATCH; i++) {
        flicker();
        MPI_Wait(&requests[(first + 3 * i) % BATCH], MPI_STATUS_IGNORE);
    }
}

/* Neither takes a place in the order of its channel. */
static void fail_and_cancel(void)
{
    char byte = 0;
    flicker();
    if (rank == 0) {
        MPI_Send(&byte, -1, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Request request;
        MPI_Irecv(&byte, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    collectives[recording[0] + recording[1]]++;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void join(MPI_Win window, MPI_Request *persistent)
{
    int value = 0;
    flicker();
    collectives[recording[0] + recording[1]]++;
    unsigned choice = draw(4);
    if (choice == 0) {
        MPI_Win_fence(0, window);
    } else if (choice == 1 && *persistent != MPI_REQUEST_NULL) {
        MPI_Start(persistent);
        MPI_Wait(persistent, MPI_STATUS_IGNORE);
    } else if (choice == 2) {
        MPI_Bcast(&value, 1, MPI_INT, (int)draw(2), MPI_COMM_WORLD);
    } else {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    void *base;
    MPI_Win window;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Request persistent = MPI_REQUEST_NULL;
#ifdef MPI_SESSION_NULL /* MPI 4, or Open MPI 5, which has most of it */
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
#endif
    for (int round = 0; round < ROUNDS; round++) {
        send_batch(round * BATCH + 1);
        join(window, &persistent);
        if (round % 10 == 0)
            fail_and_cancel();
    }
    MPI_Pcontrol(1);
    if (persistent != MPI_REQUEST_NULL)
        MPI_Request_free(&persistent);
    MPI_Win_free(&window);
    collectives[2] += 2; /* making and freeing the window */
    if (rank == 0)
        printf("%d %d %d %d\n", messages[2], messages[1], collectives[2], collectives[1]);
    MPI_Finalize();
    return 0;
}
