/* The page with its answers inside, in as much detail as fits into 10 MB. */
#ifndef VT_VIEWER_REPORT_H
#define VT_VIEWER_REPORT_H

#include "viewer/traces.h"

struct report_plan {
    struct traces traces;               /* with complete models */
    const struct selection *selections; /* by trace */
    const char *filter_text;            /* or NULL */
    bool with_source;
};

/* Instead of traces_index(). The whole team calls this and all that follows; only process 0 writes.
 */
void report_index(struct report_plan *plan);

/* Returns NULL, or a message for the caller to free. */
char *report_write(FILE *out, const struct report_plan *plan);

#endif
