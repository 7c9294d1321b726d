/* Sends from a GPU's memory, which crashes whoever reads it. On one rank, MPI itself does not. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

void *gpu_allocate(void *place, bool is_managed);

int main(int argc, char **argv)
{
    double host = 1;
    MPI_Init(&argc, &argv);
    MPI_Bcast(gpu_allocate(NULL, false), 100, MPI_DOUBLE, 0, MPI_COMM_SELF);
    MPI_Bcast(&host, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
    return MPI_Finalize();
}
