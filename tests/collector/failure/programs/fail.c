/* Rank 0 fails as the argument says, after a message from rank 1. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;
static volatile sig_atomic_t handled;
static void (*found_handler)(int);

static void count(int number)
{
    (void)number;
    handled++;
}

static void count_and_pass_on(int number)
{
    handled++;
    if (found_handler != SIG_DFL && found_handler != SIG_IGN)
        found_handler(number);
}

static int descend(int depth) // NOLINT(misc-no-recursion)
{
    volatile char frame[4096];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void survive(void)
{
    raise(SIGUSR1);
    raise(SIGPIPE);
    found_handler = signal(SIGTERM, count_and_pass_on);
    raise(SIGTERM);
    printf("handled %d\n", handled);
}

static void fail(const char *how)
{
    if (strcmp(how, "segv") == 0) {
        *nowhere = 1;
    } else if (strcmp(how, "abort") == 0) {
        abort();
    } else if (strcmp(how, "overflow") == 0) {
        descend(0);
    } else if (strcmp(how, "restored") == 0) {
        signal(SIGINT, signal(SIGINT, count));
        raise(SIGINT);
    } else {
        survive();
    }
}

int main(int argc, char **argv)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGUSR1, count);
    signal(SIGPIPE, SIG_IGN);
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        fail(argv[1]);
    } else {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
