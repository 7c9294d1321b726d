/* Prints its arguments as MPI_Init leaves them. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    printf("%d", argc);
    while (*++argv != NULL)
        printf(" %s", *argv);
    putchar('\n');
    return MPI_Finalize();
}
