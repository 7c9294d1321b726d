/* Gets the history of a late thread, from another share if need be:
 *
 *   question   thread, position in its history, time since when
 *   answer     the same, and those stretches with the keys of their places
 *
 * An answer serves all who wait for that mark, until the end of the window. */
#ifndef VT_ANALYZER_WAITS_HISTORIES_H
#define VT_ANALYZER_WAITS_HISTORIES_H

#include "analyzer/waits/attribution.h"

/* A stretch that means something in any share. */
struct keyed_stretch {
    int64_t from, to, time;
    uint32_t activity;
    struct place_key place;
};

struct keyed_stretch histories_add_key(const struct places *places, const struct stretch *stretch);
struct stretch histories_take_key(struct places *places, const struct keyed_stretch *stretch);

bool histories_ask(struct attribution *attribution, uint32_t rank, const struct thread *late,
                   uint64_t position, int64_t since, struct history_view *view);

/* False if it has asked, and will wake `rank` once the answer is there. */
VT_INLINE bool histories_find(struct attribution *attribution, uint32_t rank,
                              const struct thread *late, uint64_t position, int64_t since,
                              struct history_view *view)
{
    if (late->index < attribution->threads.first || late->index >= attribution->threads.end)
        return histories_ask(attribution, rank, late, position, since, view);
    *view = blame_view(&attribution_runner(attribution, late->index)->history, position);
    return true;
}

void histories_take_notice(struct attribution *attribution, uint32_t from, const void *notice);
void histories_forget(struct attribution *attribution);

#endif
