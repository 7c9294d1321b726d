/* Checks that a trace is consistent with itself. */
#ifndef VT_ANALYZER_SUMMARY_VERIFY_H
#define VT_ANALYZER_SUMMARY_VERIFY_H

#include "analyzer/model/trace.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* odd, but the run explains it */
    VERDICT_FAULT
};

typedef void verify_report(void *context, const char *check, enum verdict verdict,
                           const char *detail);

/* Reports on each check, at least once. Returns whether there was no fault. */
bool verify_run(struct trace *trace, verify_report *report, void *context);

#endif
