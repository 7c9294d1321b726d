#include "stf/encoder.h"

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
    block->capacity = (uint32_t)((size - STF_LIVE_HEADER_SIZE) / STF_COLUMNS);
    block->start = encoder->time;
    block->operations = encoder->operations;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    memcpy(block->magic, STF_LIVE_MAGIC, sizeof block->magic);

    encoder->block = block;
    encoder->shapes = stf_live_column(block, STF_SHAPES);
    encoder->values = stf_live_column(block, STF_VALUES);
    encoder->base = encoder->serial;
    encoder->serial += STF_CODE_FIRST_SHAPE - 1;
}

static void put_shape(struct stf_encoder *encoder, uint8_t code, enum stf_kind kind,
                      const int64_t *keys)
{
    const struct stf_layout layout = stf_layout_of(kind);
    uint8_t *out = encoder->shapes;
    *out++ = code;
    *out++ = (uint8_t)kind;
    *out++ = layout.traits;
    *out++ = layout.keys;
    *out++ = layout.values;
    for (unsigned i = 0; i < layout.keys; i++)
        out = stf_put_signed(out, keys[i]);
    encoder->shapes = out;
}

void stf_encoder_define(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *lookup,
                        const int64_t *keys)
{
    struct stf_cached_shape *shape = stf_encoder_bucket(encoder, kind, lookup);
    if (shape[0].serial > encoder->base && shape[1].serial < shape[0].serial)
        shape++;
    shape->serial = ++encoder->serial;
    shape->kind = kind;
    for (unsigned i = 0; i < stf_layout_of(kind).keys; i++)
        shape->keys[i] = lookup[i];
    put_shape(encoder, STF_CODE_DEFINE, kind, keys);
}

void stf_encoder_literal(struct stf_encoder *encoder, enum stf_kind kind, const int64_t *keys,
                         const char *text, size_t length)
{
    put_shape(encoder, STF_CODE_LITERAL, kind, keys);
    if (!(stf_layout_of(kind).traits & STF_TEXT))
        return;
    encoder->shapes = stf_put_unsigned(encoder->shapes, length);
    if (length > 0)
        encoder->shapes = mempcpy(encoder->shapes, text, length);
}
