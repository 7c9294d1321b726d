/* Tells of the longest wait or call of each finding: in which step it was, and who caused it. */
#ifndef VT_ANALYZER_SUMMARY_WORST_WAITS_H
#define VT_ANALYZER_SUMMARY_WORST_WAITS_H

#include "analyzer/iterations/main_loop.h"
#include "analyzer/summary/findings.h"

/* Adds a sentence to each finding's `what`. Where there are samples, they name the routine that
 * the late rank was in. The whole team calls it. */
void worst_waits_tell(findings *list, struct trace *trace, const struct main_loop *loop);

#endif
