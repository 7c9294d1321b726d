/* Passes a token round the ranks in each of several rounds, and prints the true time of a call in
 * each, so that a test can see how far off the trace is. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 8,
    LATE_TAG = 99
};

static long long true_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void mark(void)
{
    int rank;
    long long before = true_ns();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("mark %d %lld %lld\n", rank, before, true_ns());
    fflush(stdout);
}

/* Runs inside MPI_Finalize, while the last rank has not called that yet. */
static int send_late(MPI_Comm comm, int key, void *last, void *state)
{
    (void)comm, (void)key, (void)state;
    return MPI_Ssend(NULL, 0, MPI_INT, *(int *)last, LATE_TAG, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Group world;
    int rank;
    int size;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);
    MPI_Group_free(&world);
    void (*bend)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "skew_bend");
    useconds_t pause = argc > 1 ? (useconds_t)strtol(argv[1], NULL, 10) * 1000 : 0;

    for (int round = 0; round < ROUNDS; round++) {
        usleep(pause);
        MPI_Barrier(MPI_COMM_WORLD);
        if (round == ROUNDS / 2 && getenv("SKEW_BEND") != NULL)
            bend();
        mark();
        if (rank > 0)
            MPI_Recv(NULL, 0, MPI_INT, rank - 1, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, round, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_INT, size - 1, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }

    int last = size - 1;
    int key;
    if (rank == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_late, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &last);
    } else if (rank == last) {
        MPI_Recv(NULL, 0, MPI_INT, 0, LATE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
