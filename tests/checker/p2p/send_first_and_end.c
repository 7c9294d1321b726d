/* Ranks 0 and 1 exchange a message, and the job ends right after. The arguments say how it ends,
 * on which rank, and whether both send first. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;

static void end(const char *how)
{
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 3);
    else if (strcmp(how, "crash") == 0)
        *nowhere = 1;
    else if (strcmp(how, "exit") == 0)
        exit(3);
    else
        MPI_Send(NULL, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank = 0, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int sends_first = rank == 0 || strcmp(argv[3], "both") == 0;
    for (int turn = 0; turn < 2; turn++) {
        if (turn != sends_first)
            MPI_Send(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (strchr(argv[2], '0' + rank))
        end(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
