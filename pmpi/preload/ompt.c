/* An OpenMP run time looks for this name as it starts. A tool in the executable comes first. */
#include "collector/openmp/openmp.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

__attribute__((weak)) void *ompt_start_tool(unsigned version, const char *runtime)
{
    int saved_errno = errno;
    void *(*next)(unsigned, const char *) = dlsym(RTLD_NEXT, __func__);
    void *tool = vt_ompt_tool(next ? next(version, runtime) : NULL);
    dlerror();
    errno = saved_errno;
    return tool;
}
