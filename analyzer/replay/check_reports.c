#include "analyzer/replay/check_reports.h"

#include "analyzer/replay/replay.h"
#include "util/must.h"

struct counting {
    const struct selection *selection;
    report_tallies tallies;
    struct vt_map positions;
};

static void count(void *context, const struct cursor *cursor, const struct event *event)
{
    struct counting *counting = context;
    if (event->kind != STF_REPORT || !selection_has_time(counting->selection, event->time) ||
        !selection_has_rank(counting->selection, cursor->thread->rank))
        return;
    const char *const *labels = cursor->trace->labels.items;
    struct report_tally first = {labels[event->keys->report.check], 0, cursor->thread->rank,
                                 event->item ? event->item->site : 0,
                                 labels[event->keys->report.text]};
    MUST_FIND(&counting->tallies, &counting->positions, (uintptr_t)first.check, first)->count++;
}

report_tallies check_reports_tally(struct trace *trace, const struct selection *selection)
{
    struct counting counting = {.selection = selection};
    if (trace_property(trace, "reports") != NULL)
        replay_run(trace, "reports", &(struct replay_visitor){&counting, .event = count}, 1);
    vt_map_clear(&counting.positions);
    return counting.tallies;
}
