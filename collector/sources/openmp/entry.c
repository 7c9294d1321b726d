/* An OpenMP run time looks for this name as it starts. A tool in the executable comes first. */
#include "collector/sources/openmp/openmp.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <stddef.h>

__attribute__((weak)) void *ompt_start_tool(unsigned version, const char *runtime)
{
    VT_KEEP_DLERROR();
    void *(*next)(unsigned, const char *) = dlsym(RTLD_NEXT, __func__);
    return vt_ompt_tool(next ? next(version, runtime) : NULL);
}
