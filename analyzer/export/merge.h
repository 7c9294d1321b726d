/* Joins the traces of several jobs into one, on one clock. */
#ifndef VT_ANALYZER_EXPORT_MERGE_H
#define VT_ANALYZER_EXPORT_MERGE_H

#include "analyzer/model/trace.h"

/* Ranks are numbered through the traces in their order. Jobs that share a host are placed by its
 * monotonic clock, others by the time of day. With `align_starts`, all begin together instead. */
bool merge_traces(struct trace *const *traces, size_t count, bool align_starts, const char *path,
                  char **error);

#endif
