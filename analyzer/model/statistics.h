/* The profile that STATISTICS keeps in place of events. */
#ifndef VT_ANALYZER_MODEL_STATISTICS_H
#define VT_ANALYZER_MODEL_STATISTICS_H

#include "analyzer/model/selection.h"
#include "stf/reader.h"

/* For trace_open(): the first takes each PROFILE and TRAFFIC record, and the second puts them into
 * the terms of the trace, once all else is known. */
void statistics_define(struct process *process, const struct stf_shape *shape);
void statistics_resolve(struct trace *trace);

/* Whether the statistics of `rank` stand in for its events. They do where events are missing,
 * unless the selection, or `needs_events`, asks for what only events can tell; that earns a note.
 */
bool statistics_stand_in(struct trace *trace, const struct selection *selection, int32_t rank,
                         bool needs_events);

#endif
