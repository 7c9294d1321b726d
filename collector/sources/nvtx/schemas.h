/* The layouts that a program registers for its payloads, and reading payloads by them. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_SCHEMAS_H
#define VT_COLLECTOR_SOURCES_NVTX_SCHEMAS_H

#include "collector/sources/nvtx/extensions.h"

#pragma GCC visibility push(hidden)

/* What semantic extensions say about a counter. All zeros says nothing. */
struct nvtx_semantics {
    uint64_t flags; /* NVTX_COUNTER_FLAG_* */
    const char *unit;
    double scale;
    uint64_t scope;
};

struct nvtx_semantics nvtx_copy_semantics(const nvtxSemanticsHeader_t *first);

enum nvtx_form {
    NVTX_NO_TYPE,
    NVTX_OPAQUE, /* has a size, and is not recorded */
    NVTX_SIGNED,
    NVTX_UNSIGNED,
    NVTX_REAL,
    NVTX_ADDRESS,
    NVTX_STRING, /* the size is that of a character */
    NVTX_STRING_HANDLE
};

struct nvtx_type {
    enum nvtx_form form;
    size_t size;
};

/* Of an NVTX_PAYLOAD_ENTRY_TYPE_*. */
struct nvtx_type nvtx_predefined_type(uint64_t type);

/* The header's own mask lacks one of the kinds of array. */
#define NVTX_ARRAY_FLAGS \
    (NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY | NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX)

struct nvtx_entry {
    uint64_t flags, type, detail, offset;
    const struct nvtx_schema *nested; /* if `type` is not predefined */
    const char *name;
    struct nvtx_semantics semantics;
};

enum {
    NVTX_SCHEMA_ENUM = 0 /* beside the NVTX_PAYLOAD_SCHEMA_TYPE_* */
};

struct nvtx_schema {
    uint64_t type;
    size_t size; /* 0 if it varies */
    size_t alignment, packing;
    size_t count;
    struct nvtx_entry entries[]; /* of an enum: `detail` is the value, and `flags` marks a flag */
};

/* Where an entry starts if the one before it ends at `end`, from the start of the schema. */
size_t nvtx_entry_offset(const struct nvtx_schema *schema, const struct nvtx_entry *entry,
                         size_t end);

/* Whether the entry holds only the address of its data, or an offset to it. */
bool nvtx_entry_is_indirect(const struct nvtx_entry *entry);

/* One number or text of a payload. Valid during the visit. */
struct nvtx_field {
    const char *name; /* "outer.inner[3]" */
    const struct nvtx_entry *entry;
    enum stf_attribute_type type;
    int64_t value;
    const char *text; /* if `type` says so, else NULL */
};

typedef void nvtx_field_visitor(void *context, const struct nvtx_field *field);

/* Visits up to VT_MOST_ATTRIBUTES fields, and reads nothing beyond the payload's size. A payload
 * that is a single value is called `name`. False if the schema is unknown. */
bool nvtx_read_payload(const struct nvtx_domain *domain, const nvtxPayloadData_t *payload,
                       const char *name, nvtx_field_visitor *visit, void *context);

#pragma GCC visibility pop

#endif
