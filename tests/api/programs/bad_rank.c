/* Wrong: sends to a rank that does not exist. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Send(&argc, 1, MPI_INT, 1000, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
