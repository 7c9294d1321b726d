/* Usage: steps ROUNDS [kill]
 * In each round, every even rank sends 8 bytes by MPI_Send and 400 by MPI_Isend to the next rank,
 * and all poll twice and reduce 16 bytes. With `kill`, it then goes on reducing until it is ended.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank;
static volatile int calls; /* keeps calls from becoming jumps */

static __attribute__((noinline)) void reduce(void)
{
    double sums[2] = {0};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    calls++;
}

static __attribute__((noinline)) void exchange(void)
{
    char data[400] = {0};
    MPI_Request request;
    if (rank % 2 == 0) {
        MPI_Send(data, 8, MPI_BYTE, rank + 1, 1, MPI_COMM_WORLD);
        MPI_Isend(data, 400, MPI_BYTE, rank + 1, 1, MPI_COMM_WORLD, &request);
    } else {
        MPI_Recv(data, 400, MPI_BYTE, rank - 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data, 400, MPI_BYTE, rank - 1, 1, MPI_COMM_WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    calls++;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        exchange();
        int found;
        MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        reduce();
    }
    if (argc > 2 && argv[2][0] == 'k') {
        fputs("done\n", stdout);
        fflush(stdout);
        for (;;)
            reduce();
    }
    MPI_Finalize();
    return 0;
}
