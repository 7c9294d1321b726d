/* Heat spreads over a square plate whose top edge is hot. Each rank owns a band of rows and trades
 * its edge rows with its neighbours while it updates the rows in between.
 *
 * Usage: halo [STEPS]. Compile with -DUSE_NVTX to see the phases as ranges in the trace. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef USE_NVTX
#include <nvtx3/nvToolsExt.h>
#define PHASE_BEGIN(name) nvtxRangePushA(name)
#define PHASE_END() nvtxRangePop()
#else
#define PHASE_BEGIN(name) ((void)0)
#define PHASE_END() ((void)0)
#endif

#define SIZE 512
#define STEPS_PER_REPORT 50

typedef double row[SIZE];

/* Rows 1 to `rows` are this rank's; rows 0 and `rows + 1` are the halo. */
struct band {
    row *now;
    row *next;
    int rows;
    int above; /* a rank, or MPI_PROC_NULL at the edge of the plate */
    int below;
};

/* Updates rows `first` to `last` and returns the sum of the squared changes. */
static double relax(struct band *band, int first, int last)
{
    row *now = band->now;
    double change = 0;
    for (int y = first; y <= last; y++) {
        for (int x = 1; x < SIZE - 1; x++) {
            double mean = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
            change += (mean - now[y][x]) * (mean - now[y][x]);
            band->next[y][x] = mean;
        }
    }
    return change;
}

static double step(struct band *band, MPI_Comm plate)
{
    row *now = band->now;
    int rows = band->rows;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(now[0], SIZE, MPI_DOUBLE, band->above, 0, plate, &requests[0]);
    MPI_Irecv(now[rows + 1], SIZE, MPI_DOUBLE, band->below, 0, plate, &requests[1]);
    MPI_Isend(now[1], SIZE, MPI_DOUBLE, band->above, 0, plate, &requests[2]);
    MPI_Isend(now[rows], SIZE, MPI_DOUBLE, band->below, 0, plate, &requests[3]);

    PHASE_BEGIN("interior");
    double change = relax(band, 2, rows - 1);
    PHASE_END();

    PHASE_BEGIN("edges");
    MPI_Waitall(4, requests, statuses);
    change += relax(band, 1, 1);
    if (rows > 1)
        change += relax(band, rows, rows);
    PHASE_END();

    band->now = band->next;
    band->next = now;
    return change;
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    int periodic = 0;
    MPI_Comm plate;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &plate);
    MPI_Comm_set_name(plate, "plate");
    MPI_Comm_rank(plate, &rank);

    struct band band = {.rows = SIZE / ranks + (rank < SIZE % ranks)};
    MPI_Cart_shift(plate, 0, 1, &band.above, &band.below);
    row *cells = ranks <= SIZE ? calloc(band.rows + 2, 2 * sizeof(row)) : NULL;
    if (!cells) {
        fprintf(stderr, "halo: out of memory, or more than %d ranks\n", SIZE);
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    band.now = cells;
    band.next = cells + band.rows + 2;
    for (int x = 0; rank == 0 && x < SIZE; x++)
        band.now[0][x] = band.next[0][x] = 100;

    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
    for (long done = 1; done <= steps; done++) {
        double change = step(&band, plate);
        if (done % STEPS_PER_REPORT == 0) {
            MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_SUM, plate);
            if (rank == 0)
                printf("step %ld: change %.3f\n", done, change);
        }
    }

    free(cells);
    MPI_Comm_free(&plate);
    MPI_Finalize();
    return 0;
}
