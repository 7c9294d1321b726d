/* Wrong: an int is sent and a float received. The sizes agree, so MPI hands over the bits and
 * rank 1 prints nonsense. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (rank == 0) {
        int temperature = 300;
        MPI_Send(&temperature, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        float temperature = 0;
        MPI_Recv(&temperature, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("temperature %g\n", temperature);
    }

    MPI_Finalize();
    return 0;
}
