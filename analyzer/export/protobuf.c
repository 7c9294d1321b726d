#include "analyzer/export/protobuf.h"

#include "analyzer/export/fields.h"
#include "stf/encoder.h"
#include "util/must.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    LONGEST_VARINT = 10
};

static void put_varint(struct protobuf *out, uint64_t value)
{
    MUST_RESERVE(&out->bytes, out->bytes.count + LONGEST_VARINT);
    out->bytes.count =
        (size_t)(stf_put_unsigned(out->bytes.items + out->bytes.count, value) - out->bytes.items);
}

static void put_bytes(struct protobuf *out, const void *bytes, size_t size)
{
    MUST_RESERVE(&out->bytes, out->bytes.count + size);
    memcpy(out->bytes.items + out->bytes.count, bytes, size);
    out->bytes.count += size;
}

void protobuf_varint(struct protobuf *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

void protobuf_fixed64(struct protobuf *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3 | WIRE_FIXED64);
    put_bytes(out, &value, sizeof value); /* stf/format.c insists on little-endian hosts */
}

void protobuf_string(struct protobuf *out, unsigned field, const char *text)
{
    char *repaired = fields_repair_text(text);
    text = repaired ? repaired : text;
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, strlen(text));
    put_bytes(out, text, strlen(text));
    free(repaired);
}

/* Leaves one byte for the length, which is enough for most. */
void protobuf_begin(struct protobuf *out, unsigned field)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, 0);
    out->open[out->depth++] = out->bytes.count;
}

void protobuf_end(struct protobuf *out)
{
    size_t start = out->open[--out->depth];
    size_t length = out->bytes.count - start;
    uint8_t prefix[LONGEST_VARINT];
    size_t extra = (size_t)(stf_put_unsigned(prefix, length) - prefix) - 1;
    if (extra > 0) {
        MUST_RESERVE(&out->bytes, out->bytes.count + extra);
        memmove(out->bytes.items + start + extra, out->bytes.items + start, length);
        out->bytes.count += extra;
    }
    memcpy(out->bytes.items + start - 1, prefix, extra + 1);
}
