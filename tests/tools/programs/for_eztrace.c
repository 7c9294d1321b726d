/* Two ranks, and only calls that EZTrace 2.0 describes. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int out[4] = {0};
    int in[4];
    MPI_Comm reversed;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 10; i++) {
        if (rank == 0)
            MPI_Send(out, 4, MPI_INT, 1, i, MPI_COMM_WORLD);
        else
            MPI_Recv(in, 4, MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    if (rank == 1)
        MPI_Send(out, 2, MPI_INT, 1, 0, reversed);
    else
        MPI_Recv(in, 2, MPI_INT, 0, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 20, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, 1, MPI_INT, 1 - rank, 20, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Bcast(out, 1, MPI_INT, 0, reversed);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
