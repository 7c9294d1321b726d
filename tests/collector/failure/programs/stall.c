/* Jobs that are stuck, endless, or only slow. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LONG_MS 1200 /* well over the tests' DEADLOCK-TIMEOUT */

static int rank;

static void get_stuck(void)
{
    printf("unflushed %d\n", rank);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* first */
    if (rank == 1)
        MPI_Barrier(MPI_COMM_WORLD); /* second */
}

static void exchange(void)
{
    MPI_Request requests[2];
    MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(NULL, 0, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 2, NULL, 0, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void run_for_ever(void)
{
    exchange();
    fputs("running\n", stdout);
    fflush(stdout);
    for (;;) {
        exchange();
        usleep(100);
    }
}

static long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void *compute_and_send(void *unused)
{
    for (long long end = now_ms() + LONG_MS; now_ms() < end;)
        continue;
    for (int peer = 0; peer < 2; peer++)
        MPI_Send(NULL, 0, MPI_INT, peer, 3, MPI_COMM_WORLD);
    return unused;
}

/* Rank 1 keeps rank 0 waiting, and then both wait for a thread of rank 0. */
static void be_slow(void)
{
    usleep(rank == 1 ? LONG_MS * 1000 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    pthread_t thread;
    if (rank == 0)
        pthread_create(&thread, NULL, compute_and_send, NULL);
    MPI_Recv(NULL, 0, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "stuck") == 0)
        get_stuck();
    else if (strcmp(argv[1], "endless") == 0)
        run_for_ever();
    else if (strcmp(argv[1], "slow") == 0)
        be_slow();
    else
        exchange();
    MPI_Finalize();
    return 0;
}
