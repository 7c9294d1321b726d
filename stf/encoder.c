#include "stf/encoder.h"

#include <assert.h>
#include <stdlib.h>

enum {
    FIRST_SIZE_UNIT = 16
};

void stf_encoder_start(struct stf_encoder *encoder, struct stf_live_header *block, size_t size,
                       const struct stf_block_id *id)
{
    block->poll_count = 0;
    block->polling = 0;
    __atomic_store_n(&block->length, 0, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    block->version = STF_VERSION;
    block->run = id->run;
    block->rank = id->rank;
    block->stream = id->stream;
    block->number = id->number;
    block->capacity = (uint32_t)((size - STF_LIVE_HEADER_SIZE) / STF_HALVES);
    block->start = encoder->time;
    block->operations = encoder->operations;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    memcpy(block->magic, STF_LIVE_MAGIC, sizeof block->magic);

    encoder->block = block;
    encoder->shapes = stf_live_column(block, STF_SHAPES, 0);
    encoder->values = stf_live_column(block, STF_VALUES, 0);
    encoder->sizes = stf_live_column(block, STF_SIZES, 0);
    encoder->differences = stf_live_column(block, STF_DIFFERENCES, 0);
    encoder->last_size = 0;
    encoder->epoch = vt_hash_add(encoder->epoch, 0);
    encoder->next_code = STF_CODE_FIRST_SHAPE;
}

void stf_encoder_move(struct stf_encoder *encoder, struct stf_live_header *copy)
{
    const uint8_t *from = (const uint8_t *)encoder->block;
    encoder->shapes = (uint8_t *)copy + (encoder->shapes - from);
    encoder->values = (uint8_t *)copy + (encoder->values - from);
    encoder->sizes = (uint8_t *)copy + (encoder->sizes - from);
    encoder->differences = (uint8_t *)copy + (encoder->differences - from);
    encoder->block = copy;
}

struct stf_extent stf_encoder_extent(const struct stf_encoder *encoder)
{
    const struct stf_live_header *block = encoder->block;
    struct stf_extent extent = {{__atomic_load_n(&block->length, __ATOMIC_ACQUIRE)},
                                __atomic_load_n(&encoder->time, __ATOMIC_RELAXED)};
    uint8_t *const *const positions[] = {[STF_VALUES] = &encoder->values,
                                         [STF_SIZES] = &encoder->sizes,
                                         [STF_DIFFERENCES] = &encoder->differences};
    for (int column = STF_VALUES; column < STF_COLUMNS; column++)
        extent.lengths[column] =
            (uint32_t)labs(__atomic_load_n(positions[column], __ATOMIC_RELAXED) -
                           stf_live_column(block, column, 0));
    return extent;
}

/* `cached` is NULL for a shape that is used once. */
static void put_shape(struct stf_encoder *encoder, const struct stf_cached_shape *cached,
                      enum stf_kind kind, const int64_t *keys)
{
    const struct stf_layout layout = stf_layout_of(kind);
    bool varies = cached != NULL && (layout.differences | layout.sizes) != 0;
    uint8_t *out = encoder->shapes;
    *out++ = cached ? STF_CODE_DEFINE : STF_CODE_LITERAL;
    *out++ = (uint8_t)kind;
    *out++ = layout.traits | (varies ? STF_VARYING : 0);
    *out++ = layout.keys;
    *out++ = layout.values;
    if (varies) {
        *out++ = layout.differences;
        *out++ = layout.sizes;
        *out++ = cached->size_shift;
    }
    for (unsigned i = 0; i < layout.keys; i++)
        out = stf_put_signed(out, keys[i]);
    encoder->shapes = out;
}

/* A shape is also defined anew when a size needs a smaller unit, and then takes its old place. */
void stf_encoder_define(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *keys)
{
    assert(stf_layout_of(kind).keys <= STF_CACHED_KEYS &&
           __builtin_popcount(stf_layout_of(kind).differences) <= STF_MOST_DIFFERENCES);
    uint64_t hash = stf_shape_hash(kind, keys);
    uint64_t stamp = hash + encoder->epoch;
    struct stf_cached_shape *shape = stf_encoder_entry(encoder, hash);
    bool takes_second = shape[0].epoch == encoder->epoch &&
                        (shape[1].epoch != encoder->epoch || encoder->next_code % 2 != 0);
    if (shape->stamp != stamp && (takes_second || shape[1].stamp == stamp))
        shape++;
    shape->stamp = stamp;
    shape->epoch = encoder->epoch;
    shape->size_shift =
        (uint8_t)__builtin_ctzll((uint64_t)stf_size_bits(kind, keys) | FIRST_SIZE_UNIT);
    shape->size_remainder = (uint8_t)((1 << shape->size_shift) - 1);
    _Static_assert(STF_MAX_COLUMN < 1 << 28, "a code has at most four bytes");
    shape->code_length =
        (uint8_t)(stf_put_unsigned(shape->code, encoder->next_code++) - shape->code);
    int64_t *last = shape->last;
    for (unsigned i = 0; i < stf_layout_of(kind).keys; i++) {
        if (stf_layout_of(kind).differences >> i & 1)
            *last++ = keys[i];
    }
    put_shape(encoder, shape, kind, keys);
    assert(encoder->shapes <= encoder->sizes && encoder->values <= encoder->differences);
}

void stf_encoder_literal(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *keys,
                         const char *text, size_t length)
{
    assert(length <= STF_MAX_TEXT);
    put_shape(encoder, NULL, kind, keys);
    if (!(stf_layout_of(kind).traits & STF_TEXT))
        return;
    encoder->shapes = stf_put_unsigned(encoder->shapes, length);
    if (length > 0)
        encoder->shapes = mempcpy(encoder->shapes, text, length);
}
