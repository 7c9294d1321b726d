/* Reads whole calls at once, several times faster than cursor_next() reads their events. The two
 * can take turns on one cursor. */
#ifndef VT_ANALYZER_MODEL_LEAVES_H
#define VT_ANALYZER_MODEL_LEAVES_H

#include "analyzer/model/translation.h"

#include <sys/param.h>

enum {
    LEAVES_AT_ONCE = 64,
    LEAF_MOST_RECORDS = 64
};

/* The untimed records in a leaf. */
struct leaf_records {
    size_t count;
    struct stf_shape *shapes[LEAF_MOST_RECORDS];
};

/* It holds until cursor_next() is called. */
VT_INLINE bool leaves_may_follow(const struct cursor *cursor)
{
    return cursor->state == CURSOR_READING && cursor->open.count < DEEPEST_NESTING;
}

/* Finds the records up to the LEAVE, and moves `*after` past that. False unless all of them are
 * quick, and have their keys in the columns from `differences` on. */
VT_INLINE bool leaves_find_records(const struct stf_reader *reader, const uint8_t **after,
                                   const uint8_t *differences, struct leaf_records *records)
{
    static const uint32_t keys[] = {
        [QUICK_UNTIMED] = STF_CACHED_KEYS << 16 | STF_CACHED_KEYS,
        [QUICK_SEND] = 1 << 16 | 2,
        [QUICK_POST] = 2,
        [QUICK_RECV] = 1 << 16 | 3,
        [QUICK_DONE] = 1,
        [QUICK_COLLECTIVE] = 2 << 16 | 1}; /* that vary, at most: sizes, and differences */
    uint32_t varying = 0;
    size_t count = 0;
    for (struct stf_shape *shape; (shape = stf_reader_peek(reader, after)) != NULL;) {
        if (shape->prepared == QUICK_LEAVE) {
            records->count = count;
            return reader->end[STF_DIFFERENCES] - differences >=
                       (ptrdiff_t)(varying & 0xffff) * STF_LONGEST_VARINT &&
                   reader->end[STF_SIZES] - reader->next[STF_SIZES] >=
                       (ptrdiff_t)(varying >> 16) * STF_LONGEST_VARINT;
        }
        if (VT_UNLIKELY(shape->prepared < QUICK_UNTIMED || count == LEAF_MOST_RECORDS))
            break;
        if (shape->prepared != QUICK_UNTIMED || stf_shape_varies(shape))
            varying += keys[shape->prepared];
        records->shapes[count++] = shape;
    }
    return false;
}

/* False, with nothing read, unless a leaf comes next whose function is `wanted`; NULL wants all.
 * Else the caller must give each of the records, in order, to translation_take(). */
VT_INLINE bool leaves_next(struct cursor *cursor, const bool *wanted, struct leaf *leaf,
                           struct leaf_records *records)
{
    struct stf_reader *reader = &cursor->reader;
    const uint8_t *after = reader->next[STF_SHAPES];
    struct stf_shape *enter = stf_reader_peek(reader, &after);
    if (VT_UNLIKELY(enter == NULL ||
                    (enter->prepared != QUICK_VARYING_ENTER && enter->prepared != QUICK_ENTER)))
        return false;
    const uint8_t *differences = reader->next[STF_DIFFERENCES];
    int64_t own_function = enter->keys[0];
    int64_t own_site = enter->keys[1];
    if (VT_LIKELY(enter->prepared == QUICK_VARYING_ENTER))
        differences = stf_add_difference(stf_add_difference(differences, &own_function), &own_site);
    uint32_t function = trace_global_id(cursor->process, STF_FUNCTION, own_function);
    if (VT_UNLIKELY((wanted != NULL && !wanted[function]) ||
                    !leaves_find_records(reader, &after, differences, records)))
        return false;

    uint64_t before;
    uint64_t inside;
    const uint8_t *values =
        stf_get_unsigned(stf_get_unsigned(reader->next[STF_VALUES], &before), &inside);
    uint64_t start = reader->ticks + before - (uint64_t)cursor->line.ticks;
    uint64_t end = start + inside;
    if (VT_UNLIKELY(values > reader->end[STF_VALUES] || end < start || end >= cursor->line_ticks))
        return false;
    enter->keys[0] = own_function;
    enter->keys[1] = own_site;
    reader->next[STF_SHAPES] = after;
    reader->next[STF_VALUES] = values;
    reader->next[STF_DIFFERENCES] = differences;
    reader->ticks += before + inside;
    int64_t start_time = MAX(cursor->event.time, translation_of_ticks(cursor, start));
    cursor->event.time = MAX(start_time, translation_of_ticks(cursor, end));
    *leaf = (struct leaf){start_time, cursor->event.time, function,
                          trace_global_id(cursor->process, STF_SITE, own_site)};
    return true;
}

/* Gives a leaf that the cursor has just read to `take`, as the two events that it stands for. They
 * have no keys, and their item is not among the open ones. */
void leaves_show_events(const struct cursor *cursor, const struct leaf *leaf,
                        void (*take)(void *state, const struct event *event), void *state);

/* Reads the rest of the thread, for a visitor that has begun. */
void leaves_visit(struct cursor *cursor, const struct thread_visitor *visitor, void *state);

#endif
