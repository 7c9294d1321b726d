/* GPU work: by name, by stream, and piece by piece. analyzer/profile/ranges.h sums it by range. */
#ifndef VT_ANALYZER_PROFILE_GPU_H
#define VT_ANALYZER_PROFILE_GPU_H

#include "analyzer/model/selection.h"

/* One kernel, copy or memset. */
struct gpu_work {
    const struct thread *track;
    uint32_t function;
    int64_t start, end;
    int64_t bytes, blocks, threads;
    int64_t launch;

    /* Its launch, if that is in the trace; else `launcher` is NULL. */
    const struct thread *launcher;
    int64_t launched;
    uint32_t call;  /* the CUDA, HIP or HSA call, or 0 */
    uint32_t range; /* the innermost other range or call that was open, or 0 */
};

enum gpu_grouping {
    GPU_BY_NAME,
    GPU_BY_STREAM
};

struct gpu_row {
    struct party party;
    uint32_t function;          /* by name */
    const struct thread *track; /* by stream: the first of its tracks */
    int64_t count, bytes;
    int64_t busy, shortest, longest;
};

typedef VT_ARRAY(struct gpu_row) gpu_rows;

/* Work is selected by its start. Rows are ordered by party, then by falling `busy`. The caller
 * frees the items. */
gpu_rows gpu_compute(struct trace *trace, const struct selection *selection,
                     enum process_grouping processes, enum gpu_grouping grouping);

/* Visits the work by rank and start, with its launches. Holds that of one process in memory. */
void gpu_list(struct trace *trace, const struct selection *selection,
              void (*visit)(void *context, const struct gpu_work *work), void *context);

#endif
