/* The GPU work that a job left unfinished, such as a kernel that hangs. */
#ifndef VT_ANALYZER_MODEL_GPU_PENDING_H
#define VT_ANALYZER_MODEL_GPU_PENDING_H

#include "analyzer/model/trace.h"

/* Replaces what is known of that queue. Ranks must come one after another. */
void gpu_pending_set(struct trace *trace, struct gpu_pending pending);

/* Adds a note for each name that a queue stood at. */
void gpu_pending_note(struct trace *trace);

#endif
