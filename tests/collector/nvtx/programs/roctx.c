#include "roctx.h"

#include "expect.h"

#include <mpi.h>

int main(int argc, char **argv)
{
    EXPECT(roctxRangePushA("run") == 0);
    MPI_Init(&argc, &argv);
    uint64_t id = roctxRangeStartA("transfer");
    EXPECT(roctxRangePushA("step") == 1);
    roctxMarkA("here");
    EXPECT(roctxRangePop() == 1);
    roctxRangeStop(id);
    MPI_Finalize();
    EXPECT(roctxRangePop() == 0);
    return 0;
}
