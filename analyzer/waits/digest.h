/* Turns what analyzer/waits/causality.c sees into the items of its feed. Times in the feed are
 * within the selection's interval. Inline, as it is on the path of every call. */
#ifndef VT_ANALYZER_WAITS_DIGEST_H
#define VT_ANALYZER_WAITS_DIGEST_H

#include "analyzer/waits/causality.h"

/* The innermost open item that is, or is not, an MPI call; one of zeros if there is none. */
const struct item *digest_innermost(const struct causality *causality, const struct cursor *cursor,
                                    bool in_mpi);

/* For all but the ENTER and LEAVE of MPI calls. */
void digest_other(const struct causality *causality, const struct cursor *cursor,
                  const struct event *event);

VT_INLINE void digest_signal(const struct causality *causality, enum feed_type type,
                             const struct thread *thread, uint32_t site, int64_t time)
{
    if (causality->feed != NULL)
        feed_put(
            causality->feed,
            (struct feed_item){.type = type, .thread = thread->index, .site = site, .time = time});
}

VT_INLINE void digest_enter(const struct causality *causality, const struct timeline *timeline,
                            uint32_t thread, const struct item *item)
{
    const struct selection *selection = causality->selection;
    feed_put(causality->feed,
             (struct feed_item){FEED_ENTER, 0, timeline->depth > 1, thread, item->function,
                                item->site, selection_clamp(selection, timeline->time),
                                selection_has_time(selection, timeline->time)});
}

VT_INLINE void digest_wait(const struct causality *causality, const struct timeline *timeline,
                           uint32_t thread, int64_t from, int64_t to, int64_t amount)
{
    const struct candidate *wait = &timeline->candidate;
    int64_t synced = timeline->synced > from ? timeline->synced_before : timeline->synced;
    feed_put(causality->feed,
             (struct feed_item){FEED_CAUSE, 0, false, wait->cause.thread->index, wait->cause.tag,
                                wait->cause.site, MIN(synced, wait->cause.synced), to});
    feed_put(causality->feed,
             (struct feed_item){FEED_WAIT, (uint8_t)wait->kind, wait->shown, thread,
                                timeline->polls.function, 0, from, amount});
}

VT_INLINE void digest_leave(const struct causality *causality, const struct timeline *timeline,
                            const struct cursor *cursor, const struct event *event)
{
    const struct item *outer =
        VT_UNLIKELY(timeline->depth > 0) ? digest_innermost(causality, cursor, true) : NULL;
    feed_put(causality->feed,
             (struct feed_item){FEED_LEAVE, 0, event->end == ITEM_UNFINISHED, cursor->thread->index,
                                outer ? outer->function : 0, outer ? outer->site : 0,
                                selection_clamp(causality->selection, timeline->time),
                                timeline->bytes});
}

#endif
