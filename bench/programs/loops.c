/* Loops that do nothing but call MPI. Usage: loops null|pingpong|halo ITERATIONS
 * As many iterations again bypass the tool, in turns with the others, and are timed apart. */
#include "now.h"
#include "turns.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HALO_DOUBLES 16
#define BATCH 2000

static int rank;
static int ranks;

static void send_to_nobody(void)
{
    double value = 0;
    CALL(Send, &value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void ping_pong(void)
{
    double value = 0;
    if (rank == 0)
        CALL(Send, &value, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    CALL(Recv, &value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        CALL(Send, &value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void exchange_halos(void)
{
    static double edges[4][HALO_DOUBLES];
    int left = (rank + ranks - 1) % ranks;
    int right = (rank + 1) % ranks;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    CALL(Irecv, edges[0], HALO_DOUBLES, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    CALL(Irecv, edges[1], HALO_DOUBLES, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    CALL(Isend, edges[2], HALO_DOUBLES, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
    CALL(Isend, edges[3], HALO_DOUBLES, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
    CALL(Waitall, 4, requests, statuses);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    void (*iteration)(void) = NULL;
    if (argc == 3 && strcmp(argv[1], "null") == 0)
        iteration = send_to_nobody;
    else if (argc == 3 && strcmp(argv[1], "pingpong") == 0 && ranks == 2)
        iteration = ping_pong;
    else if (argc == 3 && strcmp(argv[1], "halo") == 0)
        iteration = exchange_halos;
    if (!iteration) {
        fputs("usage: loops null|pingpong|halo ITERATIONS; pingpong takes two ranks\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }

    prepare_turns();
    double start = now();
    double plain = 0;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left -= BATCH) {
        plain += time_turn(iteration, left < BATCH ? left : BATCH, true);
        time_turn(iteration, left < BATCH ? left : BATCH, false);
    }
    MPI_Finalize();
    if (rank == 0)
        printf("\nstart %.6f\nplain %.9f\n", start, plain);
    return 0;
}
