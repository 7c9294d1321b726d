/* Wrong: every rank waits for its left neighbour before it sends to its right one, so none ever
 * sends. MPI_Sendrecv is the cure. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    int heard = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    MPI_Recv(&heard, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);

    printf("rank %d heard from rank %d\n", rank, heard);
    MPI_Finalize();
    return 0;
}
