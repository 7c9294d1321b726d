#include "analyzer/replay/lookahead.h"

#include "util/must.h"

struct lookahead {
    const struct portion *portion;
    struct fates *fates;
    bool *needed; /* by rank */
    pthread_mutex_t lock;
};

static bool voids(int64_t outcome)
{
    return outcome == STF_CANCELLED || outcome == STF_FAILED;
}

static void note_end(struct fates *fates, uint64_t number, const struct event *event)
{
    if (event->kind == STF_DONE && voids(event->keys->done.result))
        must(vt_map_put_number(&fates->voided, number, 1));
    struct vt_map_entry *open = vt_map_find(&fates->open_wildcards, number);
    if (open == NULL)
        return;
    if (event->kind == STF_RECV) {
        struct envelope envelope = {event->keys->recv.peer, event->keys->recv.tag};
        uint64_t key = (uint64_t)envelope.tag << 32 | (uint32_t)envelope.peer;
        const struct envelope *known =
            MUST_FIND(&fates->envelopes, &fates->envelope_positions, key, envelope);
        fates->wildcards.items[open->number - 1] = (uint32_t)(known - fates->envelopes.items) + 1;
    }
    vt_map_erase(&fates->open_wildcards, open);
}

/* Most programs have neither wildcards nor cancelled requests, which the shapes alone tell. */
static void find_need(struct cursor *cursor, void *context)
{
    const struct lookahead *lookahead = context;
    bool *needed = &lookahead->needed[cursor->thread->rank];
    portion_narrow(lookahead->portion, cursor);
    for (size_t i = cursor->next_block; i < cursor->end_block; i++) {
        stf_reader_load(&cursor->reader, &cursor->thread->blocks[i]);
        for (const struct stf_shape *shape;
             (shape = stf_reader_next_new_shape(&cursor->reader)) != NULL;) {
            const union event_keys *keys = (const union event_keys *)shape->keys;
            if ((shape->kind == STF_POST && lookahead_is_wildcard(keys)) ||
                (shape->kind == STF_DONE && voids(keys->done.result))) {
                __atomic_store_n(needed, true, __ATOMIC_RELAXED);
                return;
            }
        }
    }
}

static void lookahead_own(struct cursor *cursor, void *context)
{
    const struct lookahead *lookahead = context;
    struct fates *fates = &lookahead->fates[cursor->thread->index];
    if (!lookahead->needed[cursor->thread->rank])
        return;
    portion_narrow(lookahead->portion, cursor);
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        if (event->kind == STF_POST && lookahead_is_wildcard(event->keys)) {
            MUST_PUSH(&fates->wildcards, 0);
            must(vt_map_put_number(&fates->open_wildcards, event->operation,
                                   fates->wildcards.count));
        } else if (event->kind == STF_RECV || event->kind == STF_DONE) {
            struct operation_ref ref = event_ref(cursor->trace, cursor->thread, event);
            if (ref.thread == cursor->thread)
                note_end(fates, ref.number, event);
            else if (ref.thread != NULL)
                fates->ends_others = true;
        }
    }
}

static void lookahead_others(struct cursor *cursor, void *context)
{
    struct lookahead *lookahead = context;
    if (!lookahead->fates[cursor->thread->index].ends_others)
        return;
    portion_narrow(lookahead->portion, cursor);
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        if (event->kind != STF_RECV && event->kind != STF_DONE)
            continue;
        struct operation_ref ref = event_ref(cursor->trace, cursor->thread, event);
        if (ref.thread == NULL || ref.thread == cursor->thread)
            continue;
        pthread_mutex_lock(&lookahead->lock);
        note_end(&lookahead->fates[ref.thread->index], ref.number, event);
        pthread_mutex_unlock(&lookahead->lock);
    }
}

struct fates *lookahead_run(struct trace *trace, const struct portion *portion)
{
    struct lookahead lookahead = {
        portion, must_allocate(trace->threads.count, sizeof *lookahead.fates),
        must_allocate(trace->processes.count, sizeof *lookahead.needed), PTHREAD_MUTEX_INITIALIZER};
    cursors_run(trace, NULL, find_need, &lookahead);
    cursors_run(trace, "looking ahead", lookahead_own, &lookahead);
    cursors_run(trace, "looking ahead", lookahead_others, &lookahead);
    for (size_t i = 0; i < trace->threads.count; i++) {
        vt_map_clear(&lookahead.fates[i].envelope_positions);
        vt_map_clear(&lookahead.fates[i].open_wildcards);
    }
    free(lookahead.needed);
    return lookahead.fates;
}

void lookahead_release(const struct trace *trace, struct fates *fates)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        vt_map_clear(&fates[i].voided);
        free(fates[i].wildcards.items);
        free(fates[i].envelopes.items);
    }
    free(fates);
}
