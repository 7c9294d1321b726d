/* Wrong: only rank 0 prints the total, so only rank 0 was made to call MPI_Reduce.
 * The others have gone on to the barrier. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double energy = 0.5 * rank;
    if (rank == 0) {
        double total = 0;
        MPI_Reduce(&energy, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        printf("total energy %g\n", total);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
