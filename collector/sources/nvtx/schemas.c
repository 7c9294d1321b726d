#include "collector/sources/nvtx/schemas.h"

#include "collector/core/streams/lock.h"

#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <nvtx3/nvToolsExtSemanticsScope.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_ENTRIES = 1 << 16
};

struct nvtx_type nvtx_predefined_type(uint64_t type)
{
#define TYPE(name, form, size) [NVTX_PAYLOAD_ENTRY_TYPE_##name] = { NVTX_##form, size }
    static const struct nvtx_type types[] = {
        TYPE(CHAR, SIGNED, 1),
        TYPE(UCHAR, UNSIGNED, 1),
        TYPE(SHORT, SIGNED, sizeof(short)),
        TYPE(USHORT, UNSIGNED, sizeof(short)),
        TYPE(INT, SIGNED, sizeof(int)),
        TYPE(UINT, UNSIGNED, sizeof(int)),
        TYPE(LONG, SIGNED, sizeof(long)),
        TYPE(ULONG, UNSIGNED, sizeof(long)),
        TYPE(LONGLONG, SIGNED, sizeof(long long)),
        TYPE(ULONGLONG, UNSIGNED, sizeof(long long)),
        TYPE(INT8, SIGNED, 1),
        TYPE(UINT8, UNSIGNED, 1),
        TYPE(INT16, SIGNED, 2),
        TYPE(UINT16, UNSIGNED, 2),
        TYPE(INT32, SIGNED, 4),
        TYPE(UINT32, UNSIGNED, 4),
        TYPE(INT64, SIGNED, 8),
        TYPE(UINT64, UNSIGNED, 8),
        TYPE(FLOAT, REAL, sizeof(float)),
        TYPE(DOUBLE, REAL, sizeof(double)),
        TYPE(LONGDOUBLE, REAL, sizeof(long double)),
        TYPE(SIZE, UNSIGNED, sizeof(size_t)),
        TYPE(ADDRESS, ADDRESS, sizeof(void *)),
        TYPE(WCHAR, UNSIGNED, sizeof(wchar_t)),
        TYPE(CHAR8, UNSIGNED, 1),
        TYPE(CHAR16, UNSIGNED, 2),
        TYPE(CHAR32, UNSIGNED, 4),
        TYPE(BYTE, UNSIGNED, 1),
        TYPE(INT128, OPAQUE, 16),
        TYPE(UINT128, OPAQUE, 16),
        TYPE(FLOAT16, REAL, 2),
        TYPE(FLOAT32, REAL, 4),
        TYPE(FLOAT64, REAL, 8),
        TYPE(FLOAT128, OPAQUE, 16),
        TYPE(BF16, REAL, 2),
        TYPE(TF32, REAL, 4),
        TYPE(CATEGORY, UNSIGNED, 4),
        TYPE(COLOR_ARGB, UNSIGNED, 4),
        TYPE(SCOPE_ID, UNSIGNED, 8),
        TYPE(PID_UINT32, UNSIGNED, 4),
        TYPE(PID_UINT64, UNSIGNED, 8),
        TYPE(TID_UINT32, UNSIGNED, 4),
        TYPE(TID_UINT64, UNSIGNED, 8),
        TYPE(CSTRING, STRING, 1),
        TYPE(CSTRING_UTF8, STRING, 1),
        TYPE(CSTRING_UTF16, STRING, 2),
        TYPE(CSTRING_UTF32, STRING, 4),
        TYPE(NVTX_REGISTERED_STRING_HANDLE, STRING_HANDLE, sizeof(void *)),
        TYPE(UNION_SELECTOR, OPAQUE, 4),
    };
#undef TYPE
    return type < VT_COUNT_OF(types) ? types[type] : (struct nvtx_type){0};
}

struct nvtx_semantics nvtx_copy_semantics(const nvtxSemanticsHeader_t *first)
{
    struct nvtx_semantics copy = {0};
    for (const nvtxSemanticsHeader_t *header = first; header != NULL; header = header->next) {
        const nvtxSemanticsCounter_t *counter = (const void *)header;
        if (header->semanticId == NVTX_SEMANTIC_ID_SCOPE_V1 &&
            header->structSize >= sizeof(nvtxSemanticsScope_t))
            copy.scope = ((const nvtxSemanticsScope_t *)header)->scopeId;
        if (header->semanticId != NVTX_SEMANTIC_ID_COUNTERS_V1 ||
            header->structSize < sizeof *counter)
            continue;
        copy.flags = counter->flags;
        copy.unit = counter->unit ? nvtx_lasting_copy(counter->unit) : NULL;
        if (counter->unitScaleDenominator != 0 &&
            counter->unitScaleNumerator != counter->unitScaleDenominator)
            copy.scale =
                (double)counter->unitScaleNumerator / (double)counter->unitScaleDenominator;
    }
    return copy;
}

bool nvtx_entry_is_indirect(const struct nvtx_entry *entry)
{
    const uint64_t indirect = NVTX_PAYLOAD_ENTRY_FLAG_POINTER |
                              NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE |
                              NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE;
    return entry->flags & indirect ||
           (nvtx_predefined_type(entry->type).form == NVTX_STRING &&
            (entry->flags & NVTX_ARRAY_FLAGS) == 0 && entry->detail == 0);
}

static size_t alignment_of(const struct nvtx_schema *schema, const struct nvtx_entry *entry)
{
    size_t natural = nvtx_entry_is_indirect(entry) ? sizeof(void *)
                     : entry->nested               ? entry->nested->alignment
                                                   : nvtx_predefined_type(entry->type).size;
    return MAX(schema->packing != 0 ? MIN(natural, schema->packing) : natural, 1);
}

static bool is_union(const struct nvtx_schema *schema)
{
    return schema->type >= NVTX_PAYLOAD_SCHEMA_TYPE_UNION;
}

size_t nvtx_entry_offset(const struct nvtx_schema *schema, const struct nvtx_entry *entry,
                         size_t end)
{
    return entry->offset != 0 || is_union(schema) ? entry->offset
                                                  : roundup(end, alignment_of(schema, entry));
}

/* 0 if it varies. */
static size_t size_of(const struct nvtx_entry *entry)
{
    if (nvtx_entry_is_indirect(entry))
        return sizeof(void *);
    struct nvtx_type type = nvtx_predefined_type(entry->type);
    size_t element = entry->nested ? entry->nested->size : type.size;
    uint64_t array = entry->flags & NVTX_ARRAY_FLAGS;
    if (array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE ||
        (array == 0 && type.form == NVTX_STRING))
        return element * entry->detail;
    return array == 0 ? element : 0;
}

static void lay_out(struct nvtx_schema *schema, size_t given_size)
{
    bool varies = schema->type == NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC;
    size_t end = 0;
    size_t size = 0;
    for (size_t i = 0; i < schema->count; i++) {
        const struct nvtx_entry *entry = &schema->entries[i];
        schema->alignment = MAX(schema->alignment, alignment_of(schema, entry));
        end = nvtx_entry_offset(schema, entry, end) + size_of(entry);
        size = MAX(size, end);
    }
    if (!varies)
        schema->size = given_size != 0 ? given_size : roundup(size, schema->alignment);
}

static struct nvtx_schema *new_schema(uint64_t type, size_t count)
{
    struct nvtx_schema *schema = calloc(1, sizeof *schema + count * sizeof *schema->entries);
    if (schema != NULL)
        *schema = (struct nvtx_schema){.type = type, .alignment = 1, .count = count};
    return schema;
}

/* An entry without a name is called by its position. */
static struct nvtx_entry copy_entry(const struct nvtx_domain *domain,
                                    const nvtxPayloadSchemaEntry_t *given, size_t position)
{
    char number[32];
    snprintf(number, sizeof number, "entry%zu", position);
    return (struct nvtx_entry){
        given->flags,
        given->type,
        given->arrayOrUnionDetail,
        given->offset,
        nvtx_registered(domain, NVTX_SCHEMAS, given->type),
        nvtx_lasting_copy(given->name && given->name[0] ? given->name : number),
        nvtx_copy_semantics(given->semantics)};
}

static const char *fault_in_entries(const void *entries, size_t count)
{
    if (entries == NULL || count == 0)
        return "entries and numEntries must be set, and be in fieldMask";
    return count > MOST_ENTRIES ? "it has more than 65536 entries" : NULL;
}

/* NCCL can register a schema before the enum that it names. Such an entry is skipped, which works
 * if the next one's offset does not depend on its size. */
static bool can_skip(const nvtxPayloadSchemaAttr_t *given, size_t position)
{
    uint64_t type = given->entries[position].type;
    return type >= NVTX_PAYLOAD_SCHEMA_ID_STATIC_START &&
           type < NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START &&
           (position + 1 < given->numEntries ? given->entries[position + 1].offset != 0
                                             : given->payloadStaticSize != 0);
}

static const char *fault_in_schema(const struct nvtx_domain *domain,
                                   const nvtxPayloadSchemaAttr_t *given)
{
    if (given->type < NVTX_PAYLOAD_SCHEMA_TYPE_STATIC ||
        given->type > NVTX_PAYLOAD_SCHEMA_TYPE_UNION_WITH_INTERNAL_SELECTOR)
        return "its type must be set, and be in fieldMask";
    const char *fault = fault_in_entries(given->entries, given->numEntries);
    for (size_t i = 0; fault == NULL && i < given->numEntries; i++) {
        uint64_t type = given->entries[i].type;
        if (nvtx_predefined_type(type).form == NVTX_NO_TYPE &&
            nvtx_registered(domain, NVTX_SCHEMAS, type) == NULL && !can_skip(given, i))
            fault = "the type of an entry is neither predefined nor a schema of this domain";
    }
    return fault ? fault : nvtx_fault_in_id(domain, NVTX_SCHEMAS, given->schemaId);
}

/* A field that is not in the mask may hold anything. */
#define MASKED(kind, given, field, bit)                                             \
    ((given) != NULL && (given)->fieldMask & NVTX_PAYLOAD_##kind##_ATTR_FIELD_##bit \
         ? (given)->field                                                           \
         : 0)

static uint64_t register_schema(nvtxDomainHandle_t handle, const nvtxPayloadSchemaAttr_t *raw)
{
    struct nvtx_domain *domain = nvtx_domain_of(handle);
    const nvtxPayloadSchemaAttr_t given = {
        .name = MASKED(SCHEMA, raw, name, NAME),
        .type = MASKED(SCHEMA, raw, type, TYPE),
        .entries = MASKED(SCHEMA, raw, entries, ENTRIES),
        .numEntries = MASKED(SCHEMA, raw, numEntries, NUM_ENTRIES),
        .payloadStaticSize = MASKED(SCHEMA, raw, payloadStaticSize, STATIC_SIZE),
        .packAlign = MASKED(SCHEMA, raw, packAlign, ALIGNMENT),
        .schemaId = MASKED(SCHEMA, raw, schemaId, SCHEMA_ID)};
    uint64_t id = 0;
    vt_lock();
    const char *fault = raw ? fault_in_schema(domain, &given) : "its attributes are NULL";
    struct nvtx_schema *schema = fault ? NULL : new_schema(given.type, given.numEntries);
    if (schema != NULL) {
        schema->packing = given.packAlign;
        for (size_t i = 0; i < schema->count; i++)
            schema->entries[i] = copy_entry(domain, &given.entries[i], i);
        lay_out(schema, given.payloadStaticSize);
        id = nvtx_register(domain, NVTX_SCHEMAS, given.schemaId, schema);
    }
    vt_unlock();
    if (fault != NULL)
        nvtx_warn("nvtxPayloadSchemaRegister failed for \"%s\": %s", given.name ? given.name : "",
                  fault);
    return id;
}

static const char *fault_in_enum(const struct nvtx_domain *domain,
                                 const nvtxPayloadEnumAttr_t *given)
{
    size_t size = given->sizeOfEnum;
    if (size > sizeof(uint64_t) || (size & (size - 1)) != 0)
        return "sizeOfEnum must be 1, 2, 4 or 8";
    const char *fault = fault_in_entries(given->entries, given->numEntries);
    return fault ? fault : nvtx_fault_in_id(domain, NVTX_SCHEMAS, given->schemaId);
}

static uint64_t register_enum(nvtxDomainHandle_t handle, const nvtxPayloadEnumAttr_t *raw)
{
    struct nvtx_domain *domain = nvtx_domain_of(handle);
    const nvtxPayloadEnumAttr_t given = {.name = MASKED(ENUM, raw, name, NAME),
                                         .entries = MASKED(ENUM, raw, entries, ENTRIES),
                                         .numEntries = MASKED(ENUM, raw, numEntries, NUM_ENTRIES),
                                         .sizeOfEnum = MASKED(ENUM, raw, sizeOfEnum, SIZE),
                                         .schemaId = MASKED(ENUM, raw, schemaId, SCHEMA_ID)};
    uint64_t id = 0;
    vt_lock();
    const char *fault = raw ? fault_in_enum(domain, &given) : "its attributes are NULL";
    struct nvtx_schema *schema = fault ? NULL : new_schema(NVTX_SCHEMA_ENUM, given.numEntries);
    if (schema != NULL) {
        schema->size = schema->alignment = given.sizeOfEnum != 0 ? given.sizeOfEnum : sizeof(int);
        for (size_t i = 0; i < schema->count; i++)
            schema->entries[i] =
                (struct nvtx_entry){.flags = given.entries[i].isFlag != 0,
                                    .detail = given.entries[i].value,
                                    .name = nvtx_lasting_copy(given.entries[i].name)};
        id = nvtx_register(domain, NVTX_SCHEMAS, given.schemaId, schema);
    }
    vt_unlock();
    if (fault != NULL)
        nvtx_warn("nvtxPayloadEnumRegister failed for \"%s\": %s", given.name ? given.name : "",
                  fault);
    return id;
}

const struct nvtx_handler nvtx_schema_handlers[] = {
    NVTX_PAYLOAD_HANDLER(nvtxPayloadSchemaRegister, register_schema),
    NVTX_PAYLOAD_HANDLER(nvtxPayloadEnumRegister, register_enum),
    {0},
};
