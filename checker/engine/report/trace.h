/* CHECK-TRACING: what the checker adds to the trace. Both do nothing if there is no trace. */
#ifndef VT_CHECKER_ENGINE_REPORT_TRACE_H
#define VT_CHECKER_ENGINE_REPORT_TRACE_H

#include "checker/engine/report/results.h"

/* Records a report as an event of the calling thread. */
void checker_trace_report(const struct checker_finding *finding, const char *description);

/* Notes that the checker ends the job. */
void checker_trace_stop(void);

#endif
