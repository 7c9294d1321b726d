#include "collector/sources/nvtx/slot.h"

#include "autoconfig.h"
#include "collector/core/source.h"
#include "collector/sources/nvtx/ranges.h"
#include "config/config.h"
#include "util/log.h"
#include "util/modules.h"
#include "util/nvtx_slot.h"

#include <unistd.h>

#ifdef HAVE_NVTX
static const bool has_nvtx = true;
#else
static const bool has_nvtx = false;
#endif

__attribute__((constructor)) void vt_nvtx_offer_library(void)
{
    static bool is_offered;
    if (!has_nvtx || is_offered || environ == NULL) /* the C library has not started yet */
        return;
    is_offered = true;
    const char *self = vt_module_at(&is_offered).name;
    if (self != NULL && self[0] != '\0')
        vt_nvtx_take_slot(self);
}

static void start(const struct vt_process *process)
{
    const char *tool = vt_nvtx_other_tool();
    if (has_nvtx && process->rank == 0 && tool != NULL && vt_config()->verbose >= 1)
        vt_log_info("NVTX ranges are not recorded: another tool holds NVTX's one slot (%s=%s)",
                    VT_NVTX_VARIABLE, tool);
}

const struct vt_source vt_nvtx_source = {.start = start, .end_thread = vt_ranges_end_thread};
