/* NVTX and ROCTx ranges with the GPU work that they launched. Work belongs to every range that was
 * open on the launching thread at the launch, whenever it runs. */
#ifndef VT_ANALYZER_PROFILE_RANGES_H
#define VT_ANALYZER_PROFILE_RANGES_H

#include "analyzer/model/selection.h"

/* Sums over the instances of a range that start in the selection's interval. */
struct range_row {
    struct party party;
    uint32_t function;
    int64_t count, time; /* on the host */
    int64_t gpu_operations;
    int64_t gpu_busy; /* the durations of that work */
    int64_t gpu_span; /* from the start of an instance's first work to the end of its last */
};

typedef VT_ARRAY(struct range_row) range_rows;

/* Ordered by party, then by falling GPU time and host time. The caller frees the items. */
range_rows ranges_compute(struct trace *trace, const struct selection *selection,
                          enum process_grouping grouping);

#endif
