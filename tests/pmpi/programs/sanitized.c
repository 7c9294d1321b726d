/* With an argument, writes past the end of a block of the heap. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    volatile char *block = malloc(1);
    block[argc - 1] = argv[0][0];
    free((char *)block);
    return MPI_Finalize();
}
