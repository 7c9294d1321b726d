#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

static __attribute__((constructor)) void load(void)
{
    if (getenv("RANGE_AT_LOAD") == NULL)
        return;
    nvtxRangePushA("loading");
    nvtxRangePop();
}

void work_in_library(void)
{
    nvtxRangePushA("library");
    nvtxRangePop();
}
