#include "analyzer/replay/shares/scout.h"

#include "analyzer/replay/lookahead.h"
#include "util/must.h"

static uint64_t key_of(const struct thread *thread, uint64_t number)
{
    return vt_hash_add(thread->number, number);
}

/* The shapes alone tell whether there are any. */
static void skim(struct scout *scout, struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->thread->block_count; i++) {
        stf_reader_load(&cursor->reader, &cursor->thread->blocks[i]);
        for (const struct stf_shape *shape;
             (shape = stf_reader_next_new_shape(&cursor->reader)) != NULL;) {
            const union event_keys *keys = (const union event_keys *)shape->keys;
            scout->has_wildcards |= shape->kind == STF_POST && lookahead_is_wildcard(keys);
            scout->has_voids |= shape->kind == STF_DONE && scout_is_voiding(keys->done.result);
        }
    }
}

static void read_ends(struct scout *scout, struct cursor *cursor)
{
    uint64_t starts[SCOUT_DISTANCE] = {0}; /* of the latest operations, counted in events */
    uint64_t events = 0;
    struct vt_map wildcards = {0}; /* that are open */
    for (const struct event *event; (event = cursor_next(cursor)) != NULL; events++) {
        if (event->shape != NULL && event->shape->traits & STF_OPERATION)
            starts[event->operation % SCOUT_DISTANCE] = events;
        if (event->kind == STF_POST && lookahead_is_wildcard(event->keys))
            must(vt_map_put_number(&wildcards, event->operation, 1));
        if (event->kind != STF_RECV && event->kind != STF_DONE)
            continue;
        struct operation_ref ref = event_ref(cursor->trace, cursor->thread, event);
        bool is_own = ref.thread == cursor->thread;
        bool is_wildcard =
            is_own ? vt_map_remove(&wildcards, ref.number) != NULL : scout->has_wildcards;
        bool is_near = is_own && event->operation - ref.number < SCOUT_DISTANCE &&
                       events - starts[ref.number % SCOUT_DISTANCE] < SCOUT_DISTANCE;
        bool voided = event->kind == STF_DONE && scout_is_voiding(event->keys->done.result);
        if (ref.thread == NULL || is_near || !(voided || (event->kind == STF_RECV && is_wildcard)))
            continue;
        struct fate fate = {.voided = voided};
        if (!voided)
            fate = (struct fate){false, event->keys->recv.peer, event->keys->recv.tag};
        MUST_FIND(&scout->fates, &scout->positions, key_of(ref.thread, ref.number), fate);
    }
    vt_map_clear(&wildcards);
}

static void go_ahead(struct scout *scout, const struct cursor *behind, bool skims)
{
    const struct process *process = &behind->trace->processes.items[behind->thread->rank];
    for (uint32_t i = 0; i < process->thread_count; i++) {
        struct cursor cursor;
        cursor_open(&cursor, behind->trace, &process->threads[i], behind->reader.scratch);
        if (skims)
            skim(scout, &cursor);
        else
            read_ends(scout, &cursor);
        cursor_close(&cursor);
    }
}

bool scout_find(struct scout *scout, const struct cursor *cursor, uint64_t number, bool is_wildcard,
                struct fate *fate)
{
    pthread_mutex_lock(&scout->lock);
    if (!scout->has_skimmed)
        go_ahead(scout, cursor, true);
    scout->has_skimmed = true;
    if (!scout->has_read && (is_wildcard || scout->has_voids)) {
        go_ahead(scout, cursor, false);
        scout->has_read = true;
    }
    uint64_t found = vt_map_get_number(&scout->positions, key_of(cursor->thread, number));
    if (found != 0 && (is_wildcard || scout->fates.items[found - 1].voided))
        *fate = scout->fates.items[found - 1];
    bool has_voids = scout->has_voids;
    pthread_mutex_unlock(&scout->lock);
    return has_voids;
}

void scout_release(struct scout *scout)
{
    free(scout->fates.items);
    vt_map_clear(&scout->positions);
}
