/* Another PMPI tool. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm comm)
{
    fputs("the other tool saw a barrier\n", stdout);
    return PMPI_Barrier(comm);
}
