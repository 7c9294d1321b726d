/* A ring of ranks that smooth a field. Each argument is a switch, or FAULT:RANK:STEP. */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum {
    CELLS = 64,
    STEPS = 20,
    VICTIM = 17,
    MOST_RANKS = 8
};

static double field[CELLS], halo[CELLS];
static int rank, ranks, step;
static char **words;

static bool has(const char *name)
{
    char fault[64];
    snprintf(fault, sizeof fault, "%s:%d:%d", name, rank, step);
    for (char **word = words; *word != NULL; word++) {
        if (strcmp(*word, name) == 0 || strcmp(*word, fault) == 0)
            return true;
    }
    return false;
}

static void plant(void)
{
    uint64_t bits;
    memcpy(&bits, &field[VICTIM], sizeof bits);
    bits ^= has("last_bit") ? 1 : has("high_bit") ? (uint64_t)1 << 51 : 0;
    memcpy(&field[VICTIM], &bits, sizeof bits);
    field[VICTIM] = has("nan") ? NAN : has("infinity") ? INFINITY : field[VICTIM];
    if (has("crash"))
        abort();
}

static SEPARATE void exchange(void)
{
    MPI_Request request;
    MPI_Irecv(halo, CELLS, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &request);
    MPI_Send(field, CELLS, MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < CELLS; i++)
        field[i] = 0.7 * field[i] + 0.3 * halo[i];
}

/* The sum does not depend on the number of ranks, but for rounding. */
static SEPARATE void integrate(void)
{
    double parts[CELLS] = {0}, sums[CELLS];
    for (int i = 0; i < CELLS; i++) {
        for (int k = rank; k < 24; k += ranks)
            parts[i] += 1.0 / (1 + i + 7 * k + step);
    }
    parts[0] += has("wrong_sum");
    MPI_Allreduce(parts, sums, CELLS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static SEPARATE void report_time(void)
{
    double now = MPI_Wtime() + getpid(), latest;
    MPI_Reduce(&now, &latest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Bcast(&latest, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static SEPARATE void send_sentinels(void)
{
    double row[4] = {1, NAN, INFINITY, 2};
    MPI_Bcast(row, 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static SEPARATE void log_locally(void)
{
    int copy;
    MPI_Sendrecv(&step, 1, MPI_INT, 0, 0, &copy, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

static const char *turn_of(int sender)
{
    static char name[32];
    snprintf(name, sizeof name, "turn%d", sender);
    return name;
}

/* Rank 0 adds up what arrives, and decides through files who comes first. */
static SEPARATE void collect(bool by_wildcard)
{
    double parts[MOST_RANKS], sum = 0;
    MPI_Request requests[MOST_RANKS] = {MPI_REQUEST_NULL};
    if (rank != 0) {
        parts[0] = 0.1 * rank;
        while (unlink(turn_of(rank)) != 0)
            usleep(200);
        MPI_Send(parts, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    }
    for (int i = 1; i < ranks && rank == 0 && !by_wildcard; i++)
        MPI_Irecv(&parts[i], 1, MPI_DOUBLE, i, 1, MPI_COMM_WORLD, &requests[i]);
    for (int i = 1; i < ranks && rank == 0; i++) {
        int done = 0;
        if (symlink(".", turn_of(has("reverse") ? ranks - i : i)) != 0)
            abort();
        if (by_wildcard)
            MPI_Recv(parts, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Waitany(ranks, requests, &done, MPI_STATUS_IGNORE);
        sum += parts[done];
    }
    sum = has("drop_sum") ? 0 : sum;
    MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    words = argv + 1;
    for (int i = 0; i < CELLS; i++)
        field[i] = 1 + 1.0 / (3 + i + rank);
    for (step = 0; step < STEPS; step++) {
        plant();
        exchange();
        if (has("log"))
            log_locally();
        if (has("sentinels"))
            send_sentinels();
        if (has("timings"))
            report_time();
        if (has("wildcard") || has("waitany"))
            collect(has("wildcard"));
        integrate();
    }
    return MPI_Finalize();
}
