#include "collector/sources/nvtx/slot.h"

#include "autoconfig.h"
#include "config/config.h"
#include "util/log.h"
#include "util/modules.h"
#include "util/nvtx_slot.h"

#include <unistd.h>

#ifdef HAVE_NVTX

__attribute__((constructor)) void vt_nvtx_offer_library(void)
{
    static bool is_offered;
    if (is_offered || environ == NULL) /* the C library has not started yet */
        return;
    is_offered = true;
    const char *self = vt_module_at(&is_offered).name;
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

void vt_nvtx_offer_library(void)
{
}

void vt_nvtx_report_slot(void)
{
}

#endif
