/* Counts with PAPI itself. */
#include <mpi.h>
#include <papi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int set = PAPI_NULL;
    MPI_Init(&argc, &argv);
    PAPI_library_init(PAPI_VER_CURRENT);
    PAPI_create_eventset(&set);
    PAPI_add_named_event(set, "perf::TASK-CLOCK");
    printf("start: %d\n", PAPI_start(set));
    MPI_Finalize();
    return 0;
}
