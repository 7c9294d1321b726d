/* Prints the time of one iteration. Usage: ranges send|range|function ITERATIONS
 * Compile with -finstrument-functions; only tiny() is instrumented. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

#define PLAIN __attribute__((no_instrument_function))

enum {
    WARM_UP = 300000 /* enough to be throttled */
};

static volatile long sink;

static __attribute__((noinline)) void tiny(void)
{
    sink = 1;
}

static PLAIN void send_to_nobody(void)
{
    double value = 0;
    MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static PLAIN void push_and_pop(void)
{
#ifdef WITH_NVTX
    nvtxRangePushA("exchange halos");
    nvtxRangePop();
#endif
}

PLAIN int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc != 3)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    void (*iteration)(void) = strcmp(argv[1], "send") == 0    ? send_to_nobody
                              : strcmp(argv[1], "range") == 0 ? push_and_pop
                                                              : tiny;
    long iterations = strtol(argv[2], NULL, 10);
    for (long left = WARM_UP; left > 0; left--)
        iteration();
    double start = MPI_Wtime();
    for (long left = iterations; left > 0; left--)
        iteration();
    printf("ns %.3f\n", (MPI_Wtime() - start) / (double)iterations * 1e9);
    MPI_Finalize();
    return 0;
}
