/* Every kind of operation, a known number of times, on three ranks.
 * With "die", rank 0 is killed while the others wait for it. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank, next, previous;
static int out[8], in[8];

static void *finish_request(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static void messages(void)
{
    MPI_Request requests[2];
    for (int i = 0; i < 5; i++) {
        MPI_Irecv(in, 8, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 2, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    if (rank == 0)
        MPI_Send(out, 3, MPI_INT, 2, 7, MPI_COMM_WORLD); /* THE SEND */
    if (rank == 2)
        MPI_Recv(in, 8, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Irecv(in, 1, MPI_INT, next, 99, MPI_COMM_WORLD, &requests[0]);
    for (int i = 0, flag; i < 10; i++) {
        MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(next, 98, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    pthread_t helper;
    MPI_Irecv(in, 1, MPI_INT, previous, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Send(out, 1, MPI_INT, next, 2, MPI_COMM_WORLD);
    pthread_create(&helper, NULL, finish_request, &requests[0]);
    pthread_join(helper, NULL);
}

static void collectives(void)
{
    MPI_Comm reversed;
    MPI_Comm half;
    MPI_Comm across;
    MPI_Request request;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "back \"wards\"\n");
    MPI_Bcast(out, 4, MPI_INT, 0, reversed);
    MPI_Iallreduce(out, in, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 2)
        MPI_Send(out, 5, MPI_INT, 1, 3, reversed);
    if (rank == 1)
        MPI_Recv(in, 5, MPI_INT, 0, 3, reversed, MPI_STATUS_IGNORE);

    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 50, &across);
    if (rank == 0)
        MPI_Send(out, 6, MPI_INT, 1, 4, across);
    if (rank == 2)
        MPI_Recv(in, 6, MPI_INT, 0, 4, across, MPI_STATUS_IGNORE);
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, (const int[]){0, MPI_ROOT, MPI_PROC_NULL}[rank],
               across);
}

static void transfers(void)
{
    int *memory = NULL;
    MPI_Win window;
    MPI_Group world;
    MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_INT, next, 0, 2, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    MPI_Get(in, 3, MPI_INT, next, 0, 3, MPI_INT, window);
    MPI_Win_flush(next, window);
    MPI_Win_unlock(next, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Win_post(world, 0, window);
    MPI_Win_start(world, 0, window);
    MPI_Accumulate(out, 1, MPI_INT, next, 8, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_Request request;
    MPI_File_open(MPI_COMM_WORLD, "data",
                  MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 32L * rank, out, 8, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 32L * rank, in, 4, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    messages();
    if (argc > 1 && strcmp(argv[1], "die") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            raise(SIGKILL);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (argc > 1 && strcmp(argv[1], "hold") == 0) {
        fputs("holding\n", stdout);
        fflush(stdout);
        pause();
    }
    if (argc == 1) {
        collectives();
        transfers();
    }
    MPI_Finalize();
    return 0;
}
