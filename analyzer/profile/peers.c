#include "analyzer/profile/peers.h"

#include "analyzer/model/leaves.h"
#include "util/must.h"

#include <stdatomic.h>

struct peer_search {
    const bool *ranks;
    atomic_bool *found;
};

/* Returns whether there is nothing more to learn from the thread. */
VT_INLINE bool note_peer(const struct peer_search *search, uint32_t rank, int kind,
                         const union event_keys *keys)
{
    int64_t peer = kind == STF_SEND ? keys->send.peer : kind == STF_RECV ? keys->recv.peer : -1;
    if (peer < 0 || (!search->ranks[rank] && !search->ranks[peer]))
        return false;
    atomic_bool *found = &search->found[search->ranks[rank] ? peer : rank];
    if (!atomic_load_explicit(found, memory_order_relaxed))
        *found = true;
    return !search->ranks[rank];
}

/* Only its sender knows of a message that was never received. */
static void find_peers(struct cursor *cursor, void *context)
{
    const struct peer_search *search = context;
    uint32_t rank = cursor->thread->rank;
    struct leaf leaf;
    struct leaf_records records;
    for (bool is_done = false; !is_done;) {
        if (leaves_may_follow(cursor) && leaves_next(cursor, NULL, &leaf, &records)) {
            for (size_t i = 0; i < records.count; i++)
                is_done |= note_peer(search, rank, records.shapes[i]->kind,
                                     translation_take(cursor, records.shapes[i]));
        } else {
            const struct event *event = cursor_next(cursor);
            is_done = event == NULL || note_peer(search, rank, event->kind, event->keys);
        }
    }
}

bool *peers_of(struct trace *trace, const bool *ranks)
{
    size_t count = trace->processes.count;
    struct peer_search search = {ranks, must_allocate(count, sizeof *search.found)};
    cursors_run(trace, "finding peers", find_peers, &search);
    id_list peers = {0};
    for (uint32_t rank = 0; rank < count; rank++) {
        if (search.found[rank])
            MUST_PUSH(&peers, rank);
    }
    VT_TEAM_GATHER_ALL(trace->team, &peers);
    bool *all = memcpy(must_allocate(count, sizeof *all), ranks, count * sizeof *all);
    for (size_t i = 0; i < peers.count; i++)
        all[peers.items[i]] = true;
    free(peers.items);
    free(search.found);
    return all;
}
