#include "collector/nvtx/slot.h"

#include "autoconfig.h"
#include "config/config.h"
#include "util/log.h"
#include "util/modules.h"
#include "util/nvtx_slot.h"

#ifdef HAVE_NVTX

static __attribute__((constructor)) void offer_library(void)
{
    const char *self = vt_module_at((void *)offer_library).name;
    if (self != NULL && self[0] != '\0')
        vt_nvtx_take_slot(self);
}

void vt_nvtx_report_slot(void)
{
    const char *tool = vt_nvtx_other_tool();
    if (tool != NULL && vt_config()->verbose >= 1)
        vt_log_info("NVTX ranges are not recorded: another tool holds NVTX's one slot (%s=%s)",
                    VT_NVTX_VARIABLE, tool);
}

#else

void vt_nvtx_report_slot(void)
{
}

#endif
