/* One of two programs of an MPMD job, which talk through an intercommunicator. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Comm own, bridge;
    int *program, found, rank, size, values[4] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Comm_split(MPI_COMM_WORLD, *program, 0, &own);
    MPI_Comm_rank(own, &rank);
    MPI_Intercomm_create(own, 0, MPI_COMM_WORLD, !*program, 0, &bridge);
    MPI_Comm_remote_size(bridge, &size);
    for (int peer = 0; *program == 0 && peer < size; peer++)
        MPI_Recv(values, 4, MPI_INT, MPI_ANY_SOURCE, 0, bridge, MPI_STATUS_IGNORE);
    if (*program == 1)
        MPI_Send(values, rank + 1, MPI_INT, 0, 0, bridge);
    return MPI_Finalize();
}
