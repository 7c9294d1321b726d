/* Writes records into the two columns of a live block. This is the recording hot path. */
#ifndef VT_STF_ENCODER_H
#define VT_STF_ENCODER_H

#include "stf/format.h"
#include "stf/records.h"
#include "util/compiler.h"
#include "util/hash.h"

enum {
    STF_CACHE_BITS = 10,
    STF_CACHED_KEYS = 8,
    /* The most that a record without text adds to either column. */
    STF_RECORD_ROOM = 8 + 10 * STF_MAX_KEYS
};

/* A shape that was defined recently. Those from earlier blocks have a serial below the base. */
struct stf_cached_shape {
    uint64_t serial;
    uint64_t kind;
    int64_t keys[STF_CACHED_KEYS];
};

/* One thread writes an encoder. All zeros is a new stream, ready for stf_encoder_start(). */
struct stf_encoder {
    uint8_t *shapes, *values; /* the next free byte of each column */
    struct stf_live_header *block;
    uint64_t time;       /* of the last timed record */
    uint64_t operations; /* the number of the last operation */
    uint64_t base;       /* serial - base is a shape's code in this block */
    uint64_t serial;     /* of the last shape defined */
    struct stf_cached_shape cache[1 << STF_CACHE_BITS];
};

VT_INLINE uint8_t *stf_live_column(const struct stf_live_header *block, int column)
{
    return (uint8_t *)block + STF_LIVE_HEADER_SIZE + (size_t)column * block->capacity;
}

static inline size_t stf_live_size(const struct stf_live_header *block)
{
    return STF_LIVE_HEADER_SIZE + (size_t)STF_COLUMNS * block->capacity;
}

/* Makes `size` bytes at `block` an empty live block of the stream in `id`, numbered id->number,
 * and writes there from now on. A process that is killed half-way leaves the old block or none. */
void stf_encoder_start(struct stf_encoder *encoder, struct stf_live_header *block, size_t size,
                       const struct stf_block_id *id);

/* Bytes left in the fuller column. The caller makes sure that each record has room. */
static inline size_t stf_encoder_room(const struct stf_encoder *encoder)
{
    size_t shapes = (size_t)(encoder->shapes - stf_live_column(encoder->block, STF_SHAPES));
    size_t values = (size_t)(encoder->values - stf_live_column(encoder->block, STF_VALUES));
    return encoder->block->capacity - (shapes > values ? shapes : values);
}

VT_INLINE uint8_t *stf_put_unsigned(uint8_t *out, uint64_t value)
{
    for (; VT_UNLIKELY(value >= 0x80); value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out = (uint8_t)value;
    return out + 1;
}

VT_INLINE uint8_t *stf_put_signed(uint8_t *out, int64_t value)
{
    return stf_put_unsigned(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

/* The static analyser cannot fold stf_layout_of(), and so reads past the fields of a record.
 * NOLINTBEGIN(clang-analyzer-core.*) */

/* The first of the two neighbouring cache entries that may hold a shape. */
VT_INLINE struct stf_cached_shape *stf_encoder_bucket(struct stf_encoder *encoder,
                                                      enum stf_kind kind, const int64_t *lookup)
{
    uint64_t hash = kind;
#pragma GCC unroll 8
    for (unsigned i = 0; i < stf_layout_of(kind).keys; i++)
        hash = (hash << 9 | hash >> 55) + (uint64_t)lookup[i];
    struct stf_cached_shape *shape =
        &encoder->cache[hash * VT_HASH_MULTIPLIER >> (65 - STF_CACHE_BITS) << 1];
    if (!__builtin_constant_p(hash))
        VT_OPAQUE(shape);
    return shape;
}

VT_INLINE bool stf_encoder_holds(const struct stf_encoder *encoder,
                                 const struct stf_cached_shape *shape, enum stf_kind kind,
                                 const int64_t *lookup)
{
    if (VT_UNLIKELY(shape->kind != kind))
        return false;
#pragma GCC unroll 8
    for (unsigned i = 0; i < stf_layout_of(kind).keys; i++)
        if (VT_UNLIKELY(shape->keys[i] != lookup[i]))
            return false;
    return VT_LIKELY(shape->serial > encoder->base);
}

/* NULL if the shape must be defined first. */
VT_INLINE const struct stf_cached_shape *stf_encoder_find(struct stf_encoder *encoder,
                                                          enum stf_kind kind, const int64_t *lookup)
{
    const struct stf_cached_shape *shape = stf_encoder_bucket(encoder, kind, lookup);
    if (VT_LIKELY(stf_encoder_holds(encoder, shape, kind, lookup)))
        return shape;
    return stf_encoder_holds(encoder, shape + 1, kind, lookup) ? shape + 1 : NULL;
}

/* Writes the code of a shape that stf_encoder_find() gave, and returns its end. */
VT_INLINE uint8_t *stf_put_code(uint8_t *out, const struct stf_encoder *encoder,
                                const struct stf_cached_shape *shape)
{
    return stf_put_unsigned(out, shape->serial - encoder->base);
}

/* Begins a record with the code of a known shape. False if it must be defined first. */
VT_INLINE bool stf_encoder_repeat(struct stf_encoder *encoder, enum stf_kind kind,
                                  const int64_t *lookup)
{
    const struct stf_cached_shape *shape = stf_encoder_find(encoder, kind, lookup);
    if (VT_UNLIKELY(shape == NULL))
        return false;
    encoder->shapes = stf_put_code(encoder->shapes, encoder, shape);
    return true;
}

/* Begins a record with a new shape that stores `keys` and is found again under `lookup`. They
 * differ where a stored key is dear to compute, such as the site of a return address. */
void stf_encoder_define(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *lookup,
                        const int64_t *keys);

/* Begins a record whose shape is used once. It needs `length` bytes beyond STF_RECORD_ROOM. */
void stf_encoder_literal(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *keys,
                         const char *text, size_t length);

/* Ends the record begun. Time never runs backwards in a stream: an earlier one is moved up. */
VT_INLINE void stf_encoder_finish(struct stf_encoder *encoder, enum stf_kind kind, uint64_t time,
                                  const int64_t *values)
{
    const struct stf_layout layout = stf_layout_of(kind);
    uint8_t *out = encoder->values;
    if (layout.traits & STF_TIMED) {
        uint64_t last = encoder->time;
        encoder->time = time = time < last ? last : time;
        out = stf_put_unsigned(out, time - last);
    }
    for (unsigned i = 0; i < layout.values; i++)
        out = stf_put_signed(out, values[i]);
    encoder->values = out;
    if (layout.traits & STF_OPERATION)
        encoder->operations++;
}

/* Makes the records written so far part of the trace, all at once. */
VT_INLINE void stf_encoder_publish(struct stf_encoder *encoder)
{
    size_t length = (size_t)(encoder->shapes - stf_live_column(encoder->block, STF_SHAPES));
    __atomic_store_n(&encoder->block->length, (uint32_t)length, __ATOMIC_RELEASE);
}

/* Writes a whole record without text, unpublished. `fields` holds the keys, then the values. */
VT_INLINE void stf_encoder_put(struct stf_encoder *encoder, enum stf_kind kind, uint64_t time,
                               const int64_t *fields)
{
    const struct stf_layout layout = stf_layout_of(kind);
    if (layout.keys > STF_CACHED_KEYS) {
        stf_encoder_literal(encoder, kind, fields, NULL, 0);
    } else if (VT_UNLIKELY(!stf_encoder_repeat(encoder, kind, fields))) {
        int64_t keys[STF_CACHED_KEYS]; /* a copy, so that `fields` can stay in registers */
#pragma GCC unroll 8
        for (unsigned i = 0; i < layout.keys; i++)
            keys[i] = fields[i];
        const int64_t *given = layout.keys > 0 ? keys : NULL;
        stf_encoder_define(encoder, kind, given, given);
    }
    stf_encoder_finish(encoder, kind, time, fields + layout.keys);
}

/* NOLINTEND(clang-analyzer-core.*) */

#endif
