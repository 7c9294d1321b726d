/* Two ranks. With an argument, each routine goes another way than without. */
#define _GNU_SOURCE
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#define SEPARATE __attribute__((noinline))
#define WORLD MPI_COMM_WORLD

static int rank;
static bool other;

static SEPARATE void send_to_self(void)
{
    int copy;
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &copy, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

static SEPARATE void before_wait(void)
{
    int value;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
    if (other && rank == 1)
        send_to_self();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static SEPARATE void before_wildcard(void)
{
    int value;
    if (other && rank == 1)
        send_to_self();
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 sends itself a message before or after it finds one from rank 0. */
static SEPARATE void polled(void)
{
    int value, found = 0;
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    for (volatile int turn = 0; turn < 2 && rank == 1; turn++) {
        if (turn == other) {
            send_to_self();
            continue;
        }
        while (!found)
            MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

/* The message of rank `other` comes first. */
static SEPARATE void probed(void)
{
    int value;
    MPI_Status status;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (volatile int turn = 0; turn < 2; turn++) {
        if (rank == (turn ^ other))
            MPI_Isend(&rank, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
        if (rank == 1) {
            MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, &status);
            MPI_Irecv(&value, 1, MPI_INT, status.MPI_SOURCE, 1, WORLD, &requests[1]);
        }
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_free(&comm);
    }
}

/* Rank 1 receives again from the rank whose message came first, which is rank `other`. */
static SEPARATE void reposted(void)
{
    int values[2], index;
    MPI_Request requests[2];
    for (int source = 0; source < 2 && rank == 1; source++)
        MPI_Irecv(&values[source], 1, MPI_INT, source, 2, WORLD, &requests[source]);
    for (volatile int turn = 0; turn < 2; turn++) {
        MPI_Request sends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        for (int i = 0; i < 2 && rank == (turn ^ other); i++)
            MPI_Isend(&rank, 1, MPI_INT, 1, 2, WORLD, &sends[i]);
        if (rank == 1) {
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
            MPI_Recv(&values[index], 1, MPI_INT, index, 2, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Waitall(2, sends, (MPI_Status[2]){0});
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_free(&comm);
    }
}

static SEPARATE void split_read(void)
{
    double value = other;
    MPI_File file;
    if (rank == 0)
        return;
    FILE *input = fopen("input", "w");
    if (input == NULL || fwrite(&value, sizeof value, 1, input) != 1 || fclose(input) != 0)
        MPI_Abort(WORLD, 1);
    MPI_File_open(MPI_COMM_SELF, "input", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_read_all_begin(file, &value, 1, MPI_DOUBLE);
    MPI_File_read_all_end(file, &value, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static pthread_barrier_t has_called, may_end;

static void *work(void *tag)
{
    int value = *(int *)tag, copy;
    MPI_Sendrecv(&value, 1, MPI_INT, 0, value, &copy, 1, MPI_INT, 0, value, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    pthread_barrier_wait(&has_called);
    pthread_barrier_wait(&may_end);
    return NULL;
}

static void start_threads(void)
{
    pthread_t threads[3];
    pthread_barrier_init(&has_called, NULL, 2);
    pthread_barrier_init(&may_end, NULL, 3);
    for (int i = 0; i < 3; i++) {
        int tag = other ? 2 - i : i;
        pthread_create(&threads[i], NULL, work, &tag);
        pthread_barrier_wait(&has_called);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Cells start as NaNs and are filled in during the first steps. The queue's unused end has NaNs. */
static SEPARATE void filled(void)
{
    static double cells[8], queue[8];
    for (int step = 0; step < 40; step++) {
        for (int i = 0; i < 8; i++) {
            cells[i] = i > 2 * step || (other && step >= 30 && i == 2) ? NAN : 1.0;
            queue[i] = i >= 3 * step % 7 ? NAN : 1.0;
        }
        MPI_Bcast(cells, 8, MPI_DOUBLE, 1, WORLD);
        MPI_Bcast(queue, 8, MPI_DOUBLE, 1, WORLD);
    }
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    other = argc > 1;
    before_wait();
    before_wildcard();
    polled();
    probed();
    reposted();
    split_read();
    start_threads();
    filled();
    return MPI_Finalize();
}
