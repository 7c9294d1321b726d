#include "stf/reader.h"

#include "stf/block_index.h"
#include "stf/scan.h"
#include "util/must.h"

enum {
    /* Decoding may run this far past the end of a column before it notices. */
    OVERRUN = 2 * STF_RECORD_ROOM,
    POLL_COLUMN = (STF_LIVE_POLLS + 1) * 64
};

const char *stf_kind_fields(enum stf_kind kind)
{
#define FIELDS(name, number, traits, keys, values, fields) [number] = (fields),
    static const char *const table[256] = {STF_RECORD_KINDS(FIELDS)};
#undef FIELDS
    return table[(uint8_t)kind] ? table[(uint8_t)kind] : "";
}

const char *stf_kind_name(enum stf_kind kind)
{
#define NAME(name, number, ...) [number] = #name,
    static const char *const table[256] = {STF_RECORD_KINDS(NAME)};
#undef NAME
    return table[(uint8_t)kind] ? table[(uint8_t)kind] : "";
}

void stf_scratch_release(struct stf_scratch *scratch)
{
    stf_unpacker_release(&scratch->unpacker);
    free(scratch->stored.items);
    free(scratch->raw.items);
    *scratch = (struct stf_scratch){0};
}

void stf_reader_release(struct stf_reader *reader)
{
    free(reader->columns.items);
    free(reader->shapes.items);
    free(reader->codes.items);
    free(reader->corrected);
    *reader = (struct stf_reader){0};
}

/* The job may still be running, so the block is checked to be the one that the scan saw. */
static bool read_live_header(const struct stf_reader *reader, struct stf_live_header *live)
{
    const struct stf_block *block = reader->block;
    return stf_archive_read(reader->archive, block->file, block->offset, live, sizeof *live) &&
           live->stream == block->header.id.stream && live->number == block->header.id.number;
}

/* A live block tells only the length of its shapes, so the other columns count as whole halves. */
static void find_raw_sizes(const struct stf_block *block, uint32_t raw[STF_COLUMNS])
{
    for (int i = 0; i < STF_COLUMNS; i++)
        raw[i] = block->header.raw_size[block->live && i != STF_SHAPES ? STF_VALUES : i];
}

static enum stf_status read_live_columns(const struct stf_reader *reader,
                                         const uint32_t raw[STF_COLUMNS], uint8_t *out)
{
    const struct stf_block *block = reader->block;
    for (int i = 0; i < STF_COLUMNS; out += raw[i++]) {
        uint64_t half =
            block->offset + STF_LIVE_HEADER_SIZE + (uint64_t)(i % STF_HALVES) * raw[STF_VALUES];
        if (!stf_archive_read(reader->archive, block->file, half, out, raw[i]))
            return STF_DAMAGED;
    }
    struct stf_live_header live;
    return read_live_header(reader, &live) ? STF_OK : STF_DAMAGED;
}

static enum stf_status read_chunk_columns(const struct stf_reader *reader, uint8_t *out)
{
    const struct stf_block *block = reader->block;
    struct stf_scratch *scratch = reader->scratch;
    size_t size = block->header.size + stf_total_size(block->header.stored_size);
    MUST_RESERVE(&scratch->stored, size + 1);
    const uint8_t *chunk = scratch->stored.items;
    if (!stf_archive_read(reader->archive, block->file, block->offset, scratch->stored.items, size))
        return STF_DAMAGED;
    struct stf_chunk_header header;
    if (block->unchecked && (stf_chunk_header_decode(chunk, size, &header) != STF_OK ||
                             !stf_chunk_headers_agree(&header, &block->header)))
        return STF_DAMAGED;
    return stf_unpack(&scratch->unpacker, &block->header, chunk + block->header.size, out);
}

static void reverse(uint8_t *low, size_t size)
{
    uint8_t *high = low + size;
    for (uint64_t a, b; (size_t)(high - low) >= 2 * sizeof a; low += sizeof a) {
        high -= sizeof b;
        memcpy(&a, low, sizeof a);
        memcpy(&b, high, sizeof b);
        memcpy(low, &(uint64_t){__builtin_bswap64(b)}, sizeof b);
        memcpy(high, &(uint64_t){__builtin_bswap64(a)}, sizeof a);
    }
    for (; high - low >= 2; low++) {
        uint8_t byte = *--high;
        *high = *low;
        *low = byte;
    }
}

/* Writes the columns to `out`, one after the other and each in the order of its records. */
static enum stf_status unpack(const struct stf_reader *reader, const uint32_t raw[STF_COLUMNS],
                              uint8_t *out)
{
    enum stf_status status =
        reader->block->live ? read_live_columns(reader, raw, out) : read_chunk_columns(reader, out);
    for (int i = 0; i < STF_COLUMNS && status == STF_OK; out += raw[i++]) {
        if (stf_grows_downwards(i))
            reverse(out, raw[i]);
    }
    return status;
}

static void set_columns(struct stf_reader *reader, const uint32_t sizes[STF_COLUMNS])
{
    MUST_RESERVE(&reader->columns, stf_total_size(sizes) + OVERRUN);
    for (int i = 0; i < STF_COLUMNS; i++) {
        reader->next[i] = i > 0 ? reader->end[i - 1] : reader->columns.items;
        reader->end[i] = reader->next[i] + sizes[i];
    }
}

static void empty_columns(struct stf_reader *reader)
{
    set_columns(reader, (const uint32_t[STF_COLUMNS]){0});
}

static void give_up(struct stf_reader *reader, enum stf_status status)
{
    reader->status = status;
    reader->polls_due = false;
    empty_columns(reader);
}

/* Brings the next bytes of each column into the reader, those not yet decoded included. */
static void fill(struct stf_reader *reader)
{
    uint32_t raw[STF_COLUMNS];
    uint32_t size[STF_COLUMNS];
    size_t from[STF_COLUMNS];
    find_raw_sizes(reader->block, raw);
    for (int i = 0; i < STF_COLUMNS; i++) {
        from[i] = reader->passed[i] - (size_t)(reader->end[i] - reader->next[i]);
        size[i] = (uint32_t)(raw[i] - from[i]);
        if (reader->window > 0 && size[i] > reader->window)
            size[i] = (uint32_t)reader->window;
        reader->passed[i] = from[i] + size[i];
    }
    set_columns(reader, size);
    bool whole = stf_total_size(size) == stf_total_size(raw);
    if (!whole)
        MUST_RESERVE(&reader->scratch->raw, stf_total_size(raw));
    uint8_t *all = whole ? reader->columns.items : reader->scratch->raw.items;
    enum stf_status status = unpack(reader, raw, all);
    if (status != STF_OK) {
        give_up(reader, status);
    } else if (!whole) {
        uint8_t *out = reader->columns.items;
        for (int i = 0; i < STF_COLUMNS; all += raw[i++])
            out = mempcpy(out, all + from[i], size[i]);
    }
}

/* Whether the codec can make so much of so little. No memory is spent on a chunk that lies. */
static bool is_plausible(const struct stf_block *block)
{
    const struct stf_chunk_header *header = &block->header;
    uint64_t best_ratio = header->codec == STF_CODEC_ZSTD ? 1 << 16 : 1 << 11;
    for (int i = 0; i < STF_COLUMNS && !block->live; i++) {
        if (header->raw_size[i] > best_ratio * header->stored_size[i])
            return false;
    }
    return true;
}

static void load(struct stf_reader *reader, const struct stf_block *block)
{
    reader->block = block;
    reader->ticks = block->header.id.start;
    reader->operations = block->header.id.operations;
    reader->status = STF_OK;
    reader->polls_due = block->open_polls;
    reader->shapes.count = reader->codes.count = 0;
    reader->last_size = 0;
    memset(reader->passed, 0, sizeof reader->passed);
    empty_columns(reader);
    if (is_plausible(block))
        fill(reader);
    else
        give_up(reader, STF_DAMAGED);
}

/* Where the index and the chunk's own header differ about the same block, the header counts. But
 * callers bound the number of records by the listed size of the shapes, so that must hold. */
void stf_reader_load(struct stf_reader *reader, const struct stf_block *block)
{
    load(reader, block);
    if (reader->status == STF_OK || !block->unchecked)
        return;
    uint8_t bytes[STF_CHUNK_HEADER_SIZE];
    struct stf_chunk_header header;
    const struct stf_block_id *listed = &block->header.id;
    if (!stf_archive_read(reader->archive, block->file, block->offset, bytes, sizeof bytes) ||
        stf_chunk_header_decode(bytes, sizeof bytes, &header) != STF_OK ||
        header.id.run != listed->run || header.id.rank != listed->rank ||
        header.id.stream != listed->stream || header.id.number != listed->number ||
        header.raw_size[STF_SHAPES] > block->header.raw_size[STF_SHAPES])
        return;
    if (reader->corrected == NULL)
        reader->corrected = must_allocate(1, sizeof *reader->corrected);
    *reader->corrected = *block;
    reader->corrected->header = header;
    load(reader, reader->corrected);
}

/* Replaces the columns with the records that the open polls stand for. */
static void fill_with_open_polls(struct stf_reader *reader)
{
    struct stf_live_header live;
    reader->polls_due = false;
    if (!read_live_header(reader, &live) || !stf_live_has_open_polls(&live) ||
        live.length != reader->block->header.raw_size[STF_SHAPES])
        return;
    if (live.poll_count > STF_LIVE_POLLS || live.polling > STF_LIVE_POLLS) {
        give_up(reader, STF_DAMAGED);
        return;
    }
    set_columns(reader, (const uint32_t[STF_COLUMNS]){POLL_COLUMN, POLL_COLUMN});
    struct stf_encoder *encoder = must_allocate(1, sizeof *encoder);
    encoder->shapes = reader->columns.items;
    encoder->values = reader->columns.items + POLL_COLUMN;
    encoder->time = reader->ticks;
    for (uint32_t i = 0; i < live.poll_count + (live.polling != 0); i++) {
        bool finished = i < live.poll_count;
        const struct stf_poll_run *run = &live.polls[finished ? i : live.polling - 1];
        const int64_t fields[STF_MAX_KEYS] = {run->function, run->site, (int64_t)run->count,
                                              (int64_t)run->busy,
                                              (int64_t)(run->last - run->first)};
        enum stf_kind kind = finished ? STF_POLLS : STF_ENTER;
        stf_encoder_literal(encoder, kind, fields, NULL, 0);
        stf_encoder_put_values(encoder, kind, finished ? run->first : live.polling_since,
                               fields + 2);
    }
    reader->end[STF_SHAPES] = encoder->shapes;
    reader->end[STF_VALUES] = encoder->values;
    free(encoder);
}

/* Decodes a shape to the free end of reader->shapes and moves `*in` past it. Returns its size in
 * words, or 0 if it is invalid or not all there. */
static size_t decode_shape(struct stf_reader *reader, const uint8_t **in)
{
    const uint8_t *head = *in;
    if (head[2] > STF_MAX_KEYS || head[3] > STF_MAX_VALUES)
        return 0;
    int64_t keys[STF_MAX_KEYS] = {0};
    uint64_t length = 0;
    bool varies = (head[1] & STF_VARYING) != 0;
    if (varies && ((head[4] | head[5]) >> head[2] != 0 || (head[4] & head[5]) != 0 ||
                   head[6] > STF_MAX_SIZE_SHIFT))
        return 0;
    *in += varies ? 7 : 4;
    for (unsigned i = 0; i < head[2]; i++)
        *in = stf_get_signed(*in, &keys[i]);
    bool has_text = (head[1] & STF_TEXT) != 0;
    if (has_text)
        *in = stf_get_unsigned(*in, &length);
    if (length > STF_MAX_TEXT || (int64_t)length > reader->end[STF_SHAPES] - *in)
        return 0;

    const struct stf_layout layout = stf_layout_of(head[0]);
    uint8_t key_count = head[2] > layout.keys ? head[2] : layout.keys;
    size_t words = 1 + 2 * (size_t)key_count + (has_text ? length / sizeof(int64_t) + 1 : 0);
    MUST_RESERVE(&reader->shapes, reader->shapes.count + words);
    struct stf_shape *shape = (struct stf_shape *)&reader->shapes.items[reader->shapes.count];
    *shape = (struct stf_shape){.kind = head[0],
                                .traits = head[1] & ~STF_VARYING,
                                .differences = varies ? head[4] : 0,
                                .sizes = varies ? head[5] : 0,
                                .size_shift = varies ? head[6] : 0,
                                .key_count = key_count,
                                .stored_values = head[3],
                                .value_count = head[3] > layout.values ? head[3] : layout.values};
    memcpy(shape->keys, keys, key_count * sizeof *keys);
    if (has_text)
        *(char *)mempcpy(shape->keys + 2 * key_count, *in, length) = '\0';
    *in += length;
    return words;
}

const struct stf_shape *stf_reader_next_new_shape(struct stf_reader *reader)
{
    const uint64_t ones = 0x0101010101010101;
    const uint8_t *in = reader->next[STF_SHAPES];
    while (in < reader->end[STF_SHAPES]) {
        /* Eight codes of one byte each, none of them 0 or 1, are passed at once. */
        uint64_t code;
        memcpy(&code, in, sizeof code);
        if (((code | (code - STF_CODE_FIRST_SHAPE * ones)) & 0x80 * ones) == 0) {
            in += sizeof code;
            continue;
        }
        in = stf_get_unsigned(in, &code);
        if (code >= STF_CODE_FIRST_SHAPE)
            continue;
        if (decode_shape(reader, &in) == 0)
            return NULL;
        reader->next[STF_SHAPES] = in;
        return (const struct stf_shape *)&reader->shapes.items[reader->shapes.count];
    }
    return NULL;
}

static bool has_varints(const struct stf_reader *reader, int column, int count)
{
    const uint8_t *in = reader->next[column];
    for (uint64_t unused; count > 0; count--)
        in = stf_get_unsigned(in, &unused);
    return in <= reader->end[column];
}

bool stf_reader_has_varying_keys(const struct stf_reader *reader, const struct stf_shape *shape)
{
    return has_varints(reader, STF_DIFFERENCES, __builtin_popcount(shape->differences)) &&
           has_varints(reader, STF_SIZES, __builtin_popcount(shape->sizes));
}

void stf_reader_vary_any(struct stf_reader *reader, struct stf_shape *shape)
{
    stf_reader_vary(reader, shape, shape->differences, shape->sizes);
}

static struct stf_shape *decode_record(struct stf_reader *reader)
{
    uint64_t code;
    const uint8_t *in = stf_get_unsigned(reader->next[STF_SHAPES], &code);
    size_t position = reader->shapes.count;
    size_t words = 0;
    if (code < STF_CODE_FIRST_SHAPE) {
        words = decode_shape(reader, &in);
        if (words == 0)
            return NULL;
    } else if (code - STF_CODE_FIRST_SHAPE < reader->codes.count) {
        position = reader->codes.items[code - STF_CODE_FIRST_SHAPE];
    } else {
        return NULL;
    }
    struct stf_shape *shape = (struct stf_shape *)&reader->shapes.items[position];
    if (!stf_reader_finish(reader, shape, code >= STF_CODE_FIRST_SHAPE, in))
        return NULL;
    if (code == STF_CODE_DEFINE) {
        MUST_PUSH(&reader->codes, position);
        reader->shapes.count += words;
    }
    return shape;
}

struct stf_shape *stf_reader_next_slowly(struct stf_reader *reader)
{
    for (bool refilled = false; reader->status == STF_OK;) {
        bool at_end = reader->next[STF_SHAPES] == reader->end[STF_SHAPES] &&
                      reader->passed[STF_SHAPES] == reader->block->header.raw_size[STF_SHAPES];
        if (at_end && !reader->polls_due)
            break;
        struct stf_shape *shape = at_end ? NULL : decode_record(reader);
        if (shape != NULL)
            return shape;
        if (at_end)
            fill_with_open_polls(reader);
        else if (reader->window > 0 && !refilled)
            fill(reader);
        else
            give_up(reader, STF_DAMAGED);
        refilled = true;
    }
    return NULL;
}
