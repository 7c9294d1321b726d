#include "analyzer/waits/digest.h"

const struct item *digest_innermost(const struct causality *causality, const struct cursor *cursor,
                                    bool in_mpi)
{
    static const struct item none = {0};
    for (size_t i = cursor->open.count; i > 0; i--) {
        const struct item *item = &cursor->open.items[i - 1];
        if ((!item->is_range && causality->roles[item->function] != ROLE_OTHER) == in_mpi)
            return item;
    }
    return &none;
}

static enum feed_team team_event_of(const struct trace *trace, const struct event *event,
                                    const struct item *innermost)
{
    int64_t flags = trace->functions.items[event->item->function].flags;
    bool enters = event->kind == STF_ENTER;
    if (event->item->is_range || (!enters && event->end != ITEM_RETURNED))
        return event->kind == STF_LEAVE && flags & STF_TEAM_REGION ? TEAM_END : TEAM_NOTHING;
    if (flags & STF_TEAM_REGION)
        return enters ? TEAM_BEGIN : TEAM_END;
    if (flags & STF_TEAM_BARRIER)
        return enters ? TEAM_ARRIVAL : TEAM_DEPARTURE;
    return trace->functions.items[innermost->function].flags & STF_TEAM_BARRIER ? TEAM_ARRIVAL
                                                                                : TEAM_NOTHING;
}

void digest_other(const struct causality *causality, const struct cursor *cursor,
                  const struct event *event)
{
    const struct selection *selection = causality->selection;
    const int64_t *values = event->values;
    const struct timeline *timeline = &causality->timelines[cursor->thread->index];
    bool in_mpi = timeline->depth > 0;
    struct feed_item item = {.thread = cursor->thread->index,
                             .time = selection_clamp(selection, event->time)};
    if (event->kind == EVENT_GAP) {
        item.type = FEED_GAP;
    } else if (event->kind == STF_POLLS && !in_mpi) {
        item.type = FEED_CALLS;
        item.function = (uint32_t)event->keys->item.function;
        item.site = (uint32_t)event->keys->item.site;
        item.amount =
            selection_share(selection, values[POLLS_COUNT], event->time, values[POLLS_SPAN]);
        feed_put(causality->feed, item);
        item.type = FEED_ASIDE;
        if (!function_reads_clock(&causality->trace->functions.items[item.function]))
            item.kind =
                timeline->polls.busy == values[POLLS_BUSY] ? ASIDE_FIRST_POLLS : ASIDE_MORE_POLLS;
        item.amount =
            selection_share(selection, values[POLLS_BUSY], event->time, values[POLLS_SPAN]);
    } else if (event->kind == STF_OVERHEAD) {
        item.type = in_mpi ? FEED_OVERHEAD : FEED_ASIDE;
        item.function = PLACE_OVERHEAD;
        item.amount = selection_share(selection, values[0], event->time, values[0]);
    } else if (event->kind == STF_ENTER || event->kind == STF_LEAVE || event->kind == STF_PUSH ||
               event->kind == STF_POP) {
        const struct item *region = digest_innermost(causality, cursor, false);
        item.type = FEED_REGION;
        item.flag = in_mpi;
        item.function = region->function;
        item.site = region->site;
        enum feed_team team =
            in_mpi ? TEAM_NOTHING : team_event_of(causality->trace, event, region);
        if (team != TEAM_NOTHING) {
            feed_put(causality->feed, item);
            item = (struct feed_item){
                FEED_TEAM,         (uint8_t)team, false, item.thread, event->item->function,
                event->item->site, item.time,     0};
        }
    } else {
        return;
    }
    feed_put(causality->feed, item);
}
