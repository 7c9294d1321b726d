/* Replays a trace on a network without latency or limit. */
#ifndef VT_ANALYZER_WAITS_IDEAL_H
#define VT_ANALYZER_WAITS_IDEAL_H

#include "analyzer/waits/efficiency.h"
#include "stf/writer.h"

/* Writes the ideal trace to `writer`, unless that is NULL. The caller frees ranks.items. */
struct efficiency ideal_run(struct trace *trace, const struct selection *selection,
                            struct stf_writer *writer);

#endif
