/* Calls before and after 0.5 s. Prints whether the machine let the early ones be in time. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    int value;
    double before = now();
    MPI_Initialized(&value);
    double started = now();
    MPI_Finalized(&value);
    fputs(now() - before < 0.5 ? "in time\n" : "late\n", stdout);
    MPI_Init(&argc, &argv);
    while (now() - started < 0.6)
        usleep(10000);
    MPI_Comm_size(MPI_COMM_WORLD, &value);
    MPI_Finalize();
    return 0;
}
