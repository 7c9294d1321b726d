/* Optimised, this has other call paths. With an argument, rank 1 gives another number. */
#include <mpi.h>

static double value, total;

static __attribute__((noinline)) void add_up(void)
{
    MPI_Allreduce(&value, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (volatile int step = 0; step < 8; step++) {
        value = step + rank * argc;
        add_up();
        if (step % 2 == 0) {
            value = total;
            MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        } else {
            total = step;
            MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Bcast(&total, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        MPI_Bcast(&value, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
