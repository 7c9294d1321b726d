/* Wrong: the root of a broadcast is the same on every rank, but here the receivers name rank 1.
 * Without the checker this hangs, or goes on with a setting that never arrived. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int steps = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (rank == 0) {
        steps = 100;
        MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
    } else {
        MPI_Bcast(&steps, 1, MPI_INT, 1, MPI_COMM_WORLD);
    }

    printf("rank %d will run %d steps\n", rank, steps);
    MPI_Finalize();
    return 0;
}
