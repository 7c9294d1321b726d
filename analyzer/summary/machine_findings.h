/* Findings about the machine: `shared_core`, `slow_host` and `memory_growth`. Each needs evidence
 * in the trace, and a size that matters. */
#ifndef VT_ANALYZER_SUMMARY_MACHINE_FINDINGS_H
#define VT_ANALYZER_SUMMARY_MACHINE_FINDINGS_H

#include "analyzer/iterations/main_loop.h"
#include "analyzer/summary/findings.h"
#include "analyzer/summary/machine.h"

/* Puts them among the others, by their time. That of growing memory is 0. */
void machine_findings_add(findings *list, const struct trace *trace, const struct machine *machine,
                          const struct waits *waits, const struct main_loop *loop);

#endif
