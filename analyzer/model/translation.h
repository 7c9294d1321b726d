/* For cursors: puts the fields of records into the terms of the whole trace. The translated keys of
 * a record are the spare keys of its shape. */
#ifndef VT_ANALYZER_MODEL_TRANSLATION_H
#define VT_ANALYZER_MODEL_TRANSLATION_H

#include "analyzer/model/cursor.h"

/* The values of shape->prepared: how a cursor takes a record. */
enum route {
    UNPREPARED,
    SLOWLY,
    QUICK_ENTER,
    QUICK_VARYING_ENTER,
    QUICK_LEAVE,
    QUICK_UNTIMED, /* without values, as are the rest */
    QUICK_SEND,
    QUICK_POST,
    QUICK_RECV,
    QUICK_DONE,
    QUICK_COLLECTIVE
};

/* Call it before the others. Thread-safe. */
void translation_begin(void);

/* For a new shape: translates all its keys, and chooses its route. */
VT_COLD void translation_prepare(struct cursor *cursor, struct stf_shape *shape);

/* `which` has a bit for each key. */
void translation_of_keys(struct cursor *cursor, struct stf_shape *shape, unsigned which);

/* In the reader's values. */
void translation_of_values(struct cursor *cursor, const struct stf_shape *shape);

VT_INLINE int64_t translation_of_peer(struct cursor *cursor, uint32_t comm, int64_t peer)
{
    uint32_t rank = cursor->thread->rank;
    if (VT_UNLIKELY(peer < 0 && peer >= STF_LOCAL_ROOT))
        return peer == STF_LOCAL_ROOT ? rank : peer;
    struct known_peer *known = &cursor->peers[(((uint64_t)peer + comm) * VT_HASH_MULTIPLIER >> 32) %
                                              VT_COUNT_OF(cursor->peers)];
    if (VT_UNLIKELY(known->comm != comm || known->peer != peer || comm == 0)) {
        int32_t world_rank = trace_world_rank(cursor->trace, comm, rank, peer);
        *known = (struct known_peer){peer == (int32_t)peer ? comm : 0, (int32_t)peer, world_rank};
    }
    return known->world_rank;
}

/* The time of the record that is `along` ticks into the cursor's line. */
VT_INLINE int64_t translation_of_ticks(const struct cursor *cursor, uint64_t along)
{
    return cursor->line.ns + (int64_t)((double)(int64_t)along * cursor->line.slope + 0.5);
}

/* Reads the keys that vary in a record with the route of `kind`, which must be a constant. They
 * must all be there. */
VT_INLINE const union event_keys *translation_take_kind(struct cursor *cursor,
                                                        struct stf_shape *shape, enum stf_kind kind)
{
    const struct stf_layout layout = stf_layout_of(kind);
    const unsigned comm = kind == STF_RECV ? 2 : 0;
    const unsigned peer = kind == STF_SEND || kind == STF_POST ? 1 : kind == STF_DONE ? 0 : 3;
    const int64_t earlier_peer = shape->keys[peer];
    int64_t *out = shape->keys + layout.keys;
    stf_reader_vary(&cursor->reader, shape, layout.differences, layout.sizes);
#pragma GCC unroll 8
    for (unsigned i = 0; i < layout.keys; i++) {
        if ((layout.differences | layout.sizes) >> i & 1 && i != peer)
            out[i] = shape->keys[i];
    }
    if (shape->keys[peer] != earlier_peer)
        out[peer] = translation_of_peer(cursor, (uint32_t)out[comm], shape->keys[peer]);
    cursor->reader.operations += (layout.traits & STF_OPERATION) != 0;
    return (const union event_keys *)out;
}

/* The same for any route from QUICK_UNTIMED on. */
VT_INLINE const union event_keys *translation_take(struct cursor *cursor, struct stf_shape *shape)
{
    if (shape->prepared == QUICK_SEND)
        return translation_take_kind(cursor, shape, STF_SEND);
    if (shape->prepared == QUICK_POST)
        return translation_take_kind(cursor, shape, STF_POST);
    if (shape->prepared == QUICK_RECV)
        return translation_take_kind(cursor, shape, STF_RECV);
    if (shape->prepared == QUICK_DONE)
        return translation_take_kind(cursor, shape, STF_DONE);
    if (shape->prepared == QUICK_COLLECTIVE)
        return translation_take_kind(cursor, shape, STF_COLLECTIVE);
    if (stf_shape_varies(shape)) {
        stf_reader_vary_any(&cursor->reader, shape);
        translation_of_keys(cursor, shape, shape->differences | shape->sizes);
    }
    cursor->reader.operations += (shape->traits & STF_OPERATION) != 0;
    return (const union event_keys *)stf_shape_spare_keys(shape);
}

#endif
