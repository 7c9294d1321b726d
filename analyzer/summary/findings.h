/* The losses of time that are most worth a look, each with advice. */
#ifndef VT_ANALYZER_SUMMARY_FINDINGS_H
#define VT_ANALYZER_SUMMARY_FINDINGS_H

#include "analyzer/waits/waits.h"

enum {
    MOST_FINDINGS = 3
};

struct finding {
    const char *kind; /* a kind of wait, or "small_messages", "file_io", ... */
    uint32_t function, site;
    int64_t time; /* summed over ranks */
    double share; /* of the time of all ranks */
    char *what;
    char *advice;
};

typedef VT_ARRAY(struct finding) findings;

/* By falling time. Losses below a thousandth of the ranks' time are left out. */
findings findings_of(const struct trace *trace, const struct selection *selection,
                     const struct waits *waits);
void findings_release(findings *list);

#endif
