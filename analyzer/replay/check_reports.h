/* The checker's reports in a trace that was written with CHECK-TRACING. */
#ifndef VT_ANALYZER_REPLAY_CHECK_REPORTS_H
#define VT_ANALYZER_REPLAY_CHECK_REPORTS_H

#include "analyzer/model/selection.h"

/* The reports of one check, and the earliest of them. */
struct report_tally {
    const char *check;
    uint64_t count;
    uint32_t rank, site;
    const char *text;
};

typedef VT_ARRAY(struct report_tally) report_tallies;

/* The whole team calls it. In the order of first appearance. The caller frees the items. */
report_tallies check_reports_tally(struct trace *trace, const struct selection *selection);

#endif
