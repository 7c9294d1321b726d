/* Loads the OpenMP run time with a plug-in, after MPI has started, as Python does. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int (*count)(void) = (int (*)(void))dlsym(dlopen(argv[1], RTLD_LAZY), "count_threads");
    printf("%d\n", count());
    MPI_Finalize();
    return 0;
}
