#include "analyzer/model/gpu_pending.h"

#include "analyzer/model/long_names.h"
#include "analyzer/model/rank_set.h"
#include "util/must.h"

#include <inttypes.h>

void gpu_pending_set(struct trace *trace, struct gpu_pending pending)
{
    struct gpu_pending *all = trace->gpu_pending.items;
    for (size_t i = trace->gpu_pending.count; i-- > 0 && all[i].rank == pending.rank;) {
        if (all[i].device == pending.device && all[i].queue == pending.queue) {
            all[i] = all[--trace->gpu_pending.count];
            break;
        }
    }
    if (pending.count > 0)
        MUST_PUSH(&trace->gpu_pending, pending);
}

void gpu_pending_note(struct trace *trace)
{
    struct total {
        const struct gpu_pending *first;
        struct rank_set ranks;
    };
    VT_ARRAY(struct total) totals = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < trace->gpu_pending.count; i++) {
        const struct gpu_pending *pending = &trace->gpu_pending.items[i];
        struct total *total =
            MUST_FIND(&totals, &positions, pending->function, (struct total){.first = pending});
        rank_set_add(&total->ranks, pending->rank);
    }
    for (size_t i = 0; i < totals.count; i++) {
        const struct gpu_pending *first = totals.items[i].first;
        const char *name = trace->functions.items[first->function].name;
        char *shortened = shorten_name(name);
        char behind[64] = "";
        if (first->count > 1)
            snprintf(behind, sizeof behind, ", with %" PRId64 " more waiting behind it",
                     first->count - 1);
        trace_note(trace, NOTE_REMARK,
                   "%s had not finished on the GPU of %s when last seen (on rank %u: GPU "
                   "%" PRId64 ", stream %" PRId64 "%s)",
                   shortened ? shortened : name, rank_set_text(&totals.items[i].ranks).text,
                   first->rank, first->device, first->queue, behind);
        free(shortened);
    }
    vt_map_clear(&positions);
    free(totals.items);
}
