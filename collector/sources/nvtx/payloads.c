/* Takes a payload apart. Positions count from its start. */
#include "collector/sources/nvtx/schemas.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

/* The position after something whose end cannot be found. Nothing lies there. */
#define NOWHERE (SIZE_MAX / 2)

enum {
    MOST_REFERENCED = 64, /* entries that others can take a length or a selector from */
    DEEPEST_NESTING = 16,
    LONGEST_ARRAY = 1 << 16 /* of elements that must be stepped through */
};

struct walk {
    const char *data;
    size_t size;
    nvtx_field_visitor *visit;
    void *context;
    int fields_left, depth;
    uint64_t last_integer;
    char name[256];
};

static size_t read_entry(struct walk *walk, const struct nvtx_entry *entry, size_t at,
                         const uint64_t *referenced);

static bool holds(const struct walk *walk, size_t at, size_t size)
{
    return at <= walk->size && size <= walk->size - at;
}

static size_t advance(size_t at, size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) || bytes >= NOWHERE || at >= NOWHERE
               ? NOWHERE
               : MIN(at + bytes, NOWHERE);
}

static uint64_t unsigned_at(const struct walk *walk, size_t at, size_t size)
{
    union {
        uint8_t one;
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } value = {.eight = 0};
    memcpy(&value, walk->data + at, size);
    return size == 1 ? value.one : size == 2 ? value.two : size == 4 ? value.four : value.eight;
}

static double from_half(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1f);
    double fraction = (double)(bits & 0x3ff);
    double size = exponent == 0x1f ? (fraction == 0 ? INFINITY : NAN)
                  : exponent == 0  ? ldexp(fraction, -24)
                                   : ldexp(fraction + 0x400, exponent - 25);
    return bits >> 15 ? -size : size;
}

static double real_at(const struct walk *walk, size_t at, uint64_t type, size_t size)
{
    union {
        uint32_t bits;
        float single;
        double twice;
        long double extended;
    } value;
    if (type == NVTX_PAYLOAD_ENTRY_TYPE_FLOAT16)
        return from_half(unsigned_at(walk, at, size));
    if (type == NVTX_PAYLOAD_ENTRY_TYPE_BF16)
        value.bits = (uint32_t)unsigned_at(walk, at, size) << 16;
    else
        memcpy(&value, walk->data + at, size);
    return size <= sizeof(float)    ? value.single
           : size == sizeof(double) ? value.twice
                                    : (double)value.extended;
}

static void emit(struct walk *walk, const struct nvtx_entry *entry, enum stf_attribute_type type,
                 int64_t value, const char *text)
{
    if (walk->fields_left > 0) {
        walk->fields_left--;
        walk->visit(walk->context, &(struct nvtx_field){walk->name, entry, type, value, text});
    }
}

static void emit_text(struct walk *walk, const struct nvtx_entry *entry, const void *text,
                      size_t width, size_t most)
{
    char buffer[NVTX_TEXT_SIZE];
    emit(walk, entry, STF_ATTRIBUTE_TEXT, 0, nvtx_to_utf8(text, width, most, buffer));
}

static void read_scalar(struct walk *walk, const struct nvtx_entry *entry, struct nvtx_type type,
                        size_t at)
{
    if (type.form == NVTX_OPAQUE || type.form == NVTX_NO_TYPE)
        return;
    if (type.form == NVTX_REAL) {
        emit(walk, entry, STF_ATTRIBUTE_DOUBLE,
             nvtx_bits_of(real_at(walk, at, entry->type, type.size)), NULL);
        return;
    }
    uint64_t bits = walk->last_integer = unsigned_at(walk, at, type.size);
    uint64_t sign = UINT64_C(1) << (8 * type.size - 1);
    if (type.form == NVTX_STRING_HANDLE)
        emit_text(walk, entry, (const char *)(uintptr_t)bits, 1, SIZE_MAX);
    else if (type.form == NVTX_SIGNED)
        emit(walk, entry, STF_ATTRIBUTE_SIGNED, (int64_t)((bits ^ sign) - sign), NULL);
    else
        emit(walk, entry,
             type.form == NVTX_ADDRESS ? STF_ATTRIBUTE_ADDRESS : STF_ATTRIBUTE_UNSIGNED,
             (int64_t)bits, NULL);
}

/* The name of the value, else those of its flags, else the number. */
static void read_enum(struct walk *walk, const struct nvtx_entry *entry, size_t at)
{
    const struct nvtx_schema *schema = entry->nested;
    uint64_t value = walk->last_integer = unsigned_at(walk, at, schema->size);
    uint64_t mask = UINT64_MAX >> (64 - 8 * schema->size);
    uint64_t unnamed = value;
    char flags[NVTX_TEXT_SIZE] = "";
    for (const struct nvtx_entry *item = schema->entries; item < schema->entries + schema->count;
         item++) {
        uint64_t bits = item->detail & mask;
        if (bits == value) {
            emit(walk, entry, STF_ATTRIBUTE_TEXT, 0, item->name);
            return;
        }
        if (item->flags && bits != 0 && (value & bits) == bits) {
            size_t used = strlen(flags);
            snprintf(flags + used, sizeof flags - used, "%s%s", used > 0 ? "|" : "", item->name);
            unnamed &= ~bits;
        }
    }
    if (value != 0 && unnamed == 0)
        emit(walk, entry, STF_ATTRIBUTE_TEXT, 0, flags);
    else
        emit(walk, entry, STF_ATTRIBUTE_UNSIGNED, (int64_t)value, NULL);
}

/* Of a union only the entry `selected` is read. */
static size_t read_members(struct walk *walk, const struct nvtx_schema *schema, size_t at,
                           uint64_t selected)
{
    uint64_t referenced[MOST_REFERENCED] = {0};
    size_t length = strlen(walk->name);
    size_t end = at;
    if (++walk->depth > DEEPEST_NESTING)
        walk->fields_left = 0;
    for (size_t i = 0; i < schema->count && walk->fields_left > 0; i++) {
        const struct nvtx_entry *entry = &schema->entries[i];
        if (schema->type >= NVTX_PAYLOAD_SCHEMA_TYPE_UNION && i != selected)
            continue;
        snprintf(walk->name + length, sizeof walk->name - length, "%s%s", length > 0 ? "." : "",
                 entry->name);
        end = read_entry(walk, entry, advance(at, 1, nvtx_entry_offset(schema, entry, end - at)),
                         referenced);
        if (i < MOST_REFERENCED)
            referenced[i] = walk->last_integer;
    }
    walk->depth--;
    walk->name[length] = '\0';
    return schema->size != 0 ? advance(at, 1, schema->size) : end;
}

static size_t read_element(struct walk *walk, const struct nvtx_entry *entry, size_t at,
                           uint64_t selected)
{
    const struct nvtx_schema *nested = entry->nested;
    if (nested != NULL && nested->type != NVTX_SCHEMA_ENUM)
        return read_members(walk, nested, at,
                            nested->type == NVTX_PAYLOAD_SCHEMA_TYPE_UNION ? selected : UINT64_MAX);
    struct nvtx_type type = nvtx_predefined_type(entry->type);
    size_t size = nested ? nested->size : type.size;
    if (!holds(walk, at, size))
        return NOWHERE;
    if (nested != NULL)
        read_enum(walk, entry, at);
    else
        read_scalar(walk, entry, type, at);
    return at + size;
}

/* The number of elements before one that is all zeros, or before the end of the payload. */
static size_t count_to_zero(const struct walk *walk, size_t at, size_t size)
{
    size_t count = 0;
    for (; size > 0 && count < LONGEST_ARRAY && holds(walk, at, size); count++, at += size) {
        size_t zeros = 0;
        while (zeros < size && walk->data[at + zeros] == 0)
            zeros++;
        if (zeros == size)
            break;
    }
    return count;
}

static size_t read_array(struct walk *walk, const struct nvtx_entry *entry, size_t at, size_t count)
{
    size_t length = strlen(walk->name);
    for (size_t i = 0; i < count && at < NOWHERE; i++) {
        if (walk->fields_left == 0 || i == LONGEST_ARRAY)
            at = NOWHERE;
        snprintf(walk->name + length, sizeof walk->name - length, "[%zu]", i);
        at = at < NOWHERE ? read_element(walk, entry, at, UINT64_MAX) : at;
    }
    walk->name[length] = '\0';
    return at;
}

/* Only a string is fetched: other data may be in the memory of a device. */
static size_t read_indirect(struct walk *walk, const struct nvtx_entry *entry, size_t at,
                            size_t most)
{
    const uint64_t offset_flags =
        NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE;
    if (!holds(walk, at, sizeof(void *)))
        return NOWHERE;
    struct nvtx_type type = nvtx_predefined_type(entry->type);
    uintptr_t address = unsigned_at(walk, at, sizeof(void *));
    if (type.form == NVTX_STRING && !(entry->flags & offset_flags))
        emit_text(walk, entry, (const void *)address, type.size, most);
    else
        emit(walk, entry, STF_ATTRIBUTE_ADDRESS, (int64_t)address, NULL);
    return at + sizeof(void *);
}

static size_t read_entry(struct walk *walk, const struct nvtx_entry *entry, size_t at,
                         const uint64_t *referenced)
{
    struct nvtx_type type = nvtx_predefined_type(entry->type);
    uint64_t array = entry->flags & NVTX_ARRAY_FLAGS;
    uint64_t reference = entry->detail < MOST_REFERENCED ? referenced[entry->detail] : UINT64_MAX;
    size_t count = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX ? reference : entry->detail;
    bool is_terminated = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
    walk->last_integer = 0;
    if (array > NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX)
        return nvtx_entry_is_indirect(entry) ? advance(at, 1, sizeof(void *)) : NOWHERE;
    if (nvtx_entry_is_indirect(entry))
        return read_indirect(walk, entry, at,
                             is_terminated || (array == 0 && count == 0) ? SIZE_MAX : count);
    if (array == 0 && type.form != NVTX_STRING)
        return read_element(walk, entry, at, reference);

    size_t size = entry->nested ? entry->nested->size : type.size;
    if (type.form == NVTX_STRING && is_terminated && entry->detail > 0) { /* a list of strings */
        size = advance(0, entry->detail, size);
        return advance(at, count_to_zero(walk, at, size) + 1, size);
    }
    if (is_terminated)
        count = count_to_zero(walk, at, size);
    if (type.form != NVTX_STRING)
        return advance(read_array(walk, entry, at, count), is_terminated, size);
    if (!holds(walk, at, advance(0, count, size)))
        return NOWHERE;
    emit_text(walk, entry, walk->data + at, size, count);
    return advance(at, count + is_terminated, size);
}

bool nvtx_read_payload(const struct nvtx_domain *domain, const nvtxPayloadData_t *payload,
                       const char *name, nvtx_field_visitor *visit, void *context)
{
    static const uint64_t no_references[MOST_REFERENCED];
    uint64_t id = payload->schemaId;
    if (payload->payload == NULL || id == NVTX_TYPE_PAYLOAD_SCHEMA_RAW ||
        id == NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED)
        return true;
    struct nvtx_entry whole = {.type = id, .name = name};
    enum nvtx_form form = nvtx_predefined_type(id).form;
    if (form == NVTX_NO_TYPE && (whole.nested = nvtx_registered(domain, NVTX_SCHEMAS, id)) == NULL)
        return false;
    if (form == NVTX_STRING)
        whole.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
    struct walk walk = {payload->payload, MIN(payload->size, NOWHERE - 1), visit, context,
                        .fields_left = VT_MOST_ATTRIBUTES};
    if (whole.nested == NULL || whole.nested->type == NVTX_SCHEMA_ENUM)
        snprintf(walk.name, sizeof walk.name, "%s", name);
    read_entry(&walk, &whole, 0, no_references);
    return true;
}
