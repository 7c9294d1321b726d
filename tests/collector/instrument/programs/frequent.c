/* Usage: frequent CALLS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

static __attribute__((noinline)) void tiny(void)
{
    sink++;
}

static __attribute__((noinline)) void slow(void)
{
    usleep(2000);
}

static __attribute__((noinline)) long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) + sink * 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        tiny();
    for (int i = 0; i < 25; i++)
        slow();
    long result = fibonacci(20);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%ld %ld\n", sink, result + fibonacci(3));
    MPI_Finalize();
    return 0;
}
