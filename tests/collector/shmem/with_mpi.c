/* Open MPI's shmem_finalize() ends MPI too, so the program must not. */
#include <mpi.h>
#include <shmem.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    shmem_init();
    MPI_Barrier(MPI_COMM_WORLD);
    shmem_finalize();
    return 0;
}
