/* Writes the wire format of protocol buffers into memory. All zeros is an empty buffer. */
#ifndef VT_ANALYZER_EXPORT_PROTOBUF_H
#define VT_ANALYZER_EXPORT_PROTOBUF_H

#include "util/array.h"

#include <stdint.h>

struct protobuf {
    VT_ARRAY(uint8_t) bytes;
    size_t open[8]; /* where the content of each open message starts */
    size_t depth;
};

void protobuf_varint(struct protobuf *out, unsigned field, uint64_t value);
void protobuf_fixed64(struct protobuf *out, unsigned field, uint64_t value);
void protobuf_string(struct protobuf *out, unsigned field, const char *text);
void protobuf_begin(struct protobuf *out, unsigned field);
void protobuf_end(struct protobuf *out);

#endif
