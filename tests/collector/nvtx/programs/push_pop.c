/* Ranges before, around and after MPI, and in a library that has its own copy of NVTX. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>

void work_in_library(void);

int main(int argc, char **argv)
{
    nvtxRangePushA("whole run");
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 3; i++) {
        nvtxRangePushA("step");
        MPI_Barrier(MPI_COMM_WORLD);
        work_in_library();
        nvtxRangePop();
    }
    MPI_Finalize();
    nvtxRangePushA("after");
    nvtxRangePop();
    nvtxRangePop();
    return 0;
}
