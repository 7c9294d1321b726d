#include "checker/engine/report/trace.h"

#include "collector/core/collector.h"
#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"
#include "pmpi/dispatch.h"

#include <stdatomic.h>

void checker_trace_report(const struct checker_finding *finding, const char *description)
{
    static const enum stf_severity severities[] = {[CHECKER_WARNING] = STF_SEVERITY_WARNING,
                                                   [CHECKER_ERROR] = STF_SEVERITY_ERROR,
                                                   [CHECKER_FATAL] = STF_SEVERITY_FATAL};
    struct vt_thread *thread = pmpi_tracing ? vt_thread() : NULL;
    if (!thread)
        return;
    static _Atomic bool announced;
    if (!atomic_exchange(&announced, true))
        vt_define_property("reports", "yes");
    uint32_t check = vt_define_string(checker_checks[finding->check].name);
    uint32_t text = vt_define_string(description);
    VT_RECORD(thread, STF_REPORT, check, severities[finding->severity], text);
}

void checker_trace_stop(void)
{
    if (pmpi_tracing)
        vt_collector_end(STF_END_STOPPED, 0);
}
