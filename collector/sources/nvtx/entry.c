/* NVTX looks for a tool once, at a module's first call, which may come from its constructor and
 * before ours. But the start-up code of every module first calls this hook of gprof's, if there is
 * one. A program that is built for gprof keeps its own. */
#include "collector/sources/nvtx/slot.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __gmon_start__(void)
{
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__ /* they are not ready yet */
    vt_nvtx_offer_library();
#endif
}
