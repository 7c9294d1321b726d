/* The hooks that NVIDIA suggests to its users: they push a range for each function. */
#include <nvtx3/nvToolsExt.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)function;
    (void)call_site;
    nvtxRangePushA("hooked");
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    (void)function;
    (void)call_site;
    nvtxRangePop();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
