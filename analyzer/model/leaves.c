#include "analyzer/model/leaves.h"

void leaves_show_events(const struct cursor *cursor, const struct leaf *leaf,
                        void (*take)(void *state, const struct event *event), void *state)
{
    struct item item = {leaf->function, leaf->site, .start = leaf->start,
                        .outer_call = (uint32_t)cursor->call};
    struct event event = {STF_ENTER, leaf->start, .item = &item, .position = cursor->open.count};
    take(state, &event);
    event.kind = STF_LEAVE;
    event.time = leaf->end;
    take(state, &event);
}

static size_t read_leaves(struct cursor *cursor, struct leaf leaves[LEAVES_AT_ONCE])
{
    size_t count = 0;
    for (struct leaf_records records;
         count < LEAVES_AT_ONCE && leaves_next(cursor, NULL, &leaves[count], &records); count++) {
        for (size_t i = 0; i < records.count; i++)
            translation_take(cursor, records.shapes[i]);
    }
    return count;
}

void leaves_visit(struct cursor *cursor, const struct thread_visitor *visitor, void *state)
{
    for (struct leaf leaves[LEAVES_AT_ONCE];;) {
        size_t count = leaves_may_follow(cursor) ? read_leaves(cursor, leaves) : 0;
        if (count > 0 && visitor->leaves != NULL)
            visitor->leaves(state, leaves, count);
        if (count == LEAVES_AT_ONCE)
            continue;
        const struct event *event = cursor_next(cursor);
        if (event == NULL)
            return;
        if (event_is_timed(event))
            visitor->event(state, event);
    }
}
