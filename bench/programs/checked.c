/* Times one pattern on two ranks, and prints for each pair of turns the seconds of an iteration
 * without and with the tool.
 * Usage: checked pingpong|allreduce BYTES ITERATIONS, or checked pending REQUESTS ITERATIONS */
#include "turns.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCHES = 10
};

static int rank;
static int amount;
static double *sent, *received;
static MPI_Request *requests;
static MPI_Status *statuses;

static void ping_pong(void)
{
    int count = amount / (int)sizeof *sent;
    if (rank == 0)
        CALL(Send, sent, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    CALL(Recv, received, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        CALL(Send, received, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void allreduce(void)
{
    CALL(Allreduce, sent, received, amount / (int)sizeof *sent, MPI_DOUBLE, MPI_SUM,
         MPI_COMM_WORLD);
}

/* All receives are posted before the first send, and are matched in that order. */
static void pending(void)
{
    for (int i = 0; i < amount && rank == 0; i++)
        CALL(Irecv, &received[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    CALL(Barrier, MPI_COMM_WORLD);
    for (int i = 0; i < amount && rank == 1; i++)
        CALL(Send, &sent[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    if (rank == 0)
        CALL(Waitall, amount, requests, statuses);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc != 4) {
        fputs("usage: checked pingpong|allreduce|pending AMOUNT ITERATIONS\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    void (*iteration)(void) = strcmp(argv[1], "pingpong") == 0    ? ping_pong
                              : strcmp(argv[1], "allreduce") == 0 ? allreduce
                                                                  : pending;
    amount = (int)strtol(argv[2], NULL, 10);
    sent = calloc((size_t)amount, sizeof *sent);
    received = calloc((size_t)amount, sizeof *received);
    requests = calloc((size_t)amount, sizeof(MPI_Request));
    statuses = calloc((size_t)amount, sizeof *statuses);
    if (!sent || !received || !requests || !statuses)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    memset(sent, rank + 1, (size_t)amount); /* or every page would be the zero page */

    long iterations = strtol(argv[3], NULL, 10);
    double seconds[BATCHES][2];
    prepare_turns();
    for (int batch = 0; batch < BATCHES; batch++) {
        seconds[batch][0] = time_turn(iteration, iterations, true) / (double)iterations;
        seconds[batch][1] = time_turn(iteration, iterations, false) / (double)iterations;
    }
    MPI_Finalize();
    for (int batch = 0; batch < BATCHES && rank == 0; batch++)
        printf("\nturns %.12f %.12f\n", seconds[batch][0], seconds[batch][1]);
    return 0;
}
