/* Decodes the records of one block after another. Any bytes are safe to decode. */
#ifndef VT_STF_READER_H
#define VT_STF_READER_H

#include "stf/archive.h"
#include "stf/chunk.h"

/* The part that records have in common. Keys that the block lacks are there as 0, and
 * those that vary are the last record's. */
struct stf_shape {
    uint8_t kind, traits;
    uint8_t key_count, value_count;
    uint8_t stored_values : 5, size_shift : 3;
    uint8_t prepared;           /* for the client, with the spare keys; 0 when the shape is new */
    uint8_t differences, sizes; /* a bit for each key that varies */
    /* The keys, as many spare ones, then the text. */
    int64_t keys[];
};

static inline int64_t *stf_shape_spare_keys(struct stf_shape *shape)
{
    return shape->keys + shape->key_count;
}

/* Never NULL. */
static inline const char *stf_shape_text(const struct stf_shape *shape)
{
    return shape->traits & STF_TEXT ? (const char *)(shape->keys + 2 * shape->key_count) : "";
}

/* Buffers that all readers on one thread of execution can share. All zeros is ready for use. */
struct stf_scratch {
    struct stf_unpacker unpacker;
    VT_ARRAY(uint8_t) stored, raw;
};

void stf_scratch_release(struct stf_scratch *scratch);

enum {
    STF_LONGEST_VARINT = 10,
    STF_SMALLEST_WINDOW = STF_MAX_TEXT + 2 * STF_RECORD_ROOM
};

/* Set the first three fields and zero the rest. */
struct stf_reader {
    const struct stf_archive *archive;
    struct stf_scratch *scratch;
    /* If not 0, the reader holds only this much of each column and unpacks the block again when
     * it needs more. That trades time for memory where thousands of readers are open. */
    size_t window;

    /* Of the last record. */
    uint64_t ticks;
    uint64_t operations;
    int64_t last_size;
    int64_t values[STF_MAX_VALUES];
    enum stf_status
        status; /* after the last record: STF_OK, or why the rest of the block is lost */

    const uint8_t *next[STF_COLUMNS], *end[STF_COLUMNS];
    const struct stf_block *block;
    struct stf_block *corrected; /* stands in for a block that its index misreports */
    size_t passed[STF_COLUMNS];  /* bytes of each column up to `end` */
    bool polls_due;
    VT_ARRAY(uint8_t) columns;
    VT_ARRAY(int64_t) shapes; /* one after the other */
    VT_ARRAY(size_t) codes;   /* positions in `shapes` */
};

/* Goes to the start of a block, which must stay in place while it is read. */
void stf_reader_load(struct stf_reader *reader, const struct stf_block *block);
void stf_reader_release(struct stf_reader *reader);

/* How much of the block's column of shapes has been read. */
static inline size_t stf_reader_position(const struct stf_reader *reader)
{
    return reader->passed[STF_SHAPES] -
           (size_t)(reader->end[STF_SHAPES] - reader->next[STF_SHAPES]);
}

/* Skips to the next record that spells out its shape, many times faster than reading the records.
 * Times, values and later changes of its keys are not decoded, so it cannot be mixed with
 * stf_reader_next() in one block, and `window` must be 0. NULL at the end of the block, or where it
 * is damaged. */
const struct stf_shape *stf_reader_next_new_shape(struct stf_reader *reader);

/* The names of a kind's keys and values, separated by spaces, and the kind's name. Both are ""
 * for a kind that this release does not know. */
const char *stf_kind_fields(enum stf_kind kind);
const char *stf_kind_name(enum stf_kind kind);

struct stf_shape *stf_reader_next_slowly(struct stf_reader *reader);
bool stf_reader_has_varying_keys(const struct stf_reader *reader, const struct stf_shape *shape);
void stf_reader_vary_any(struct stf_reader *reader, struct stf_shape *shape);

/* Reads at most ten bytes. The reader's buffer has room for that after its last column. */
VT_INLINE const uint8_t *stf_get_unsigned(const uint8_t *in, uint64_t *value)
{
    *value = *in++;
    if (VT_LIKELY(*value < 0x80))
        return in;
    *value &= 0x7f;
    for (unsigned shift = 7; shift < 64; shift += 7) {
        *value |= (uint64_t)(*in & 0x7f) << shift;
        if (*in++ < 0x80)
            break;
    }
    return in;
}

VT_INLINE const uint8_t *stf_get_signed(const uint8_t *in, int64_t *value)
{
    uint64_t folded;
    in = stf_get_unsigned(in, &folded);
    *value = (int64_t)(folded >> 1 ^ -(folded & 1));
    return in;
}

VT_INLINE const uint8_t *stf_add_difference(const uint8_t *in, int64_t *key)
{
    int64_t difference;
    in = stf_get_signed(in, &difference);
    *key = (int64_t)((uint64_t)*key + (uint64_t)difference);
    return in;
}

VT_INLINE bool stf_shape_varies(const struct stf_shape *shape)
{
    return (shape->differences | shape->sizes) != 0;
}

/* Whether the columns have the keys that vary, for a record that repeats the shape. */
VT_INLINE bool stf_reader_can_vary(const struct stf_reader *reader, const struct stf_shape *shape)
{
    const ptrdiff_t enough = (ptrdiff_t)STF_LONGEST_VARINT * STF_CACHED_KEYS;
    return VT_LIKELY(
               (shape->differences == 0 ||
                reader->end[STF_DIFFERENCES] - reader->next[STF_DIFFERENCES] >= enough) &&
               (shape->sizes == 0 || reader->end[STF_SIZES] - reader->next[STF_SIZES] >= enough)) ||
           stf_reader_has_varying_keys(reader, shape);
}

/* Then this brings them up to date. The last two arguments are the shape's fields of those names,
 * as constants; without those, use stf_reader_vary_any(). */
VT_INLINE void stf_reader_vary(struct stf_reader *reader, struct stf_shape *shape,
                               unsigned differing, unsigned sized)
{
    const uint8_t *differences = reader->next[STF_DIFFERENCES];
    const uint8_t *sizes = reader->next[STF_SIZES];
#pragma GCC unroll 4
    for (unsigned left = differing; left != 0; left &= left - 1)
        differences = stf_add_difference(differences, &shape->keys[__builtin_ctz(left)]);
#pragma GCC unroll 2
    for (unsigned left = sized; left != 0; left &= left - 1) {
        uint64_t code;
        sizes = stf_get_unsigned(sizes, &code);
        int64_t size =
            code != 0 ? (int64_t)((code - STF_SIZE_BIAS) << shape->size_shift) : reader->last_size;
        shape->keys[__builtin_ctz(left)] = reader->last_size = size;
    }
    reader->next[STF_DIFFERENCES] = differences;
    reader->next[STF_SIZES] = sizes;
}

/* Completes a record whose entry in the shape column ends at `after`. False, with the reader's
 * position unchanged, if the record is not all there. */
VT_INLINE bool stf_reader_finish(struct stf_reader *reader, struct stf_shape *shape, bool repeats,
                                 const uint8_t *after)
{
    const uint8_t *in = reader->next[STF_VALUES];
    uint64_t elapsed = 0;
    if (shape->traits & STF_TIMED)
        in = stf_get_unsigned(in, &elapsed);
    for (unsigned i = 0; VT_UNLIKELY(i < shape->value_count); i++) {
        reader->values[i] = 0;
        if (i < shape->stored_values)
            in = stf_get_signed(in, &reader->values[i]);
    }
    if (VT_UNLIKELY(in > reader->end[STF_VALUES] || after > reader->end[STF_SHAPES]))
        return false;
    if (repeats && stf_shape_varies(shape)) {
        if (VT_UNLIKELY(!stf_reader_can_vary(reader, shape)))
            return false;
        stf_reader_vary_any(reader, shape);
    }
    reader->next[STF_SHAPES] = after;
    reader->next[STF_VALUES] = in;
    reader->ticks += elapsed;
    reader->operations += (shape->traits & STF_OPERATION) != 0;
    return true;
}

/* The shape of the record whose entry in the shape column is at `*after`, if the block has defined
 * it before; else NULL. It moves `*after` past that entry, and not the reader. */
VT_INLINE struct stf_shape *stf_reader_peek(const struct stf_reader *reader, const uint8_t **after)
{
    uint64_t code;
    *after = stf_get_unsigned(*after, &code);
    code -= STF_CODE_FIRST_SHAPE;
    if (VT_UNLIKELY(code >= reader->codes.count || *after > reader->end[STF_SHAPES]))
        return NULL;
    return (struct stf_shape *)&reader->shapes.items[reader->codes.items[code]];
}

/* Decodes the next record and returns its shape, which is valid until the next call. Open polls
 * arrive as the records they stand for. NULL at the end of the block. */
VT_INLINE struct stf_shape *stf_reader_next(struct stf_reader *reader)
{
    const uint8_t *after = reader->next[STF_SHAPES];
    struct stf_shape *shape = stf_reader_peek(reader, &after);
    if (VT_LIKELY(shape != NULL && stf_reader_finish(reader, shape, true, after)))
        return shape;
    return stf_reader_next_slowly(reader);
}

#endif
