/* Prints its rank, its process id and when it was between two barriers, on rocprofv3's clock. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long long since_boot(void)
{
    struct timespec now;
    usleep(2000);
    clock_gettime(CLOCK_BOOTTIME, &now);
    usleep(2000);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    long long start = since_boot();
    long long end = since_boot();
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d %d %lld %lld\n", rank, (int)getpid(), start, end);
    return MPI_Finalize();
}
