/* Usage: traps trap|flag. Does no arithmetic of its own while it makes many calls, and either traps
 * every floating-point exception or prints which were raised. */
#define _GNU_SOURCE
#include <fenv.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, got;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    feclearexcept(FE_ALL_EXCEPT);
    if (strcmp(argv[1], "trap") == 0)
        feenableexcept(FE_ALL_EXCEPT);
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < 20000; i++)
            MPI_Send(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        usleep(rank * 20000);
        MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Pcontrol(0);
        MPI_Pcontrol(1);
    }
    printf("raised %d, trapped %d\n", fetestexcept(FE_ALL_EXCEPT), fegetexcept() == FE_ALL_EXCEPT);
    fedisableexcept(FE_ALL_EXCEPT);
    MPI_Finalize();
    return 0;
}
