/* Whatever is written comes back the same, and whatever is cut short reads as a prefix of it, for
 * seeded random records. */
#include "stf/reader.h"
#include "stf/writer.h"
#include "tests/harness/unit.h"
#include "util/must.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    RECORDS = 150000 /* several blocks */
};

struct record {
    enum stf_kind kind;
    uint64_t ticks;
    int64_t fields[STF_MAX_KEYS + STF_MAX_VALUES];
};

struct source {
    uint64_t state;
    struct record record;
};

static uint64_t draw(struct source *source)
{
    return source->state = vt_hash_add(source->state, 0);
}

/* Mostly what the last record had or a small number, and now and then one of any length. */
static int64_t draw_field(struct source *source, int64_t last, bool is_size)
{
    uint64_t choice = draw(source) % 16;
    int64_t wide = (int64_t)draw(source) >> draw(source) % 64;
    if (is_size)
        return choice < 4    ? MAX(last, 0)
               : choice < 8  ? (int64_t)choice - 5
               : choice < 15 ? (wide & 0xfff) << 4
                             : wide & INT64_MAX;
    return choice < 12 ? last % 3 : choice < 15 ? (int64_t)choice - 13 : wide;
}

static const struct record *draw_record(struct source *source)
{
    static const enum stf_kind kinds[] = {
        STF_ENTER, STF_LEAVE, STF_SEND,  STF_POST,     STF_RECV,     STF_DONE,      STF_PROBE,
        STF_RMA,   STF_IO,    STF_POLLS, STF_RMA_SYNC, STF_IO_SHORT, STF_COLLECTIVE};
    struct record *record = &source->record;
    record->kind = kinds[draw(source) % VT_COUNT_OF(kinds)];
    const struct stf_layout layout = stf_layout_of(record->kind);
    if (layout.traits & STF_TIMED)
        record->ticks += draw(source) >> (34 + draw(source) % 30);
    for (int i = 0; i < layout.keys + layout.values; i++)
        record->fields[i] = draw_field(source, record->fields[i], layout.sizes >> i & 1);
    return record;
}

static struct stf_archive *finish(struct stf_writer *writer, const char *path)
{
    ck_assert(stf_writer_close(writer));
    char *error = NULL;
    struct stf_archive *archive = stf_archive_open(path, &error);
    ck_assert_msg(archive != NULL, "%s", error);
    unlink(path);
    return archive;
}

static bool is_same(const struct stf_reader *reader, const struct stf_shape *shape,
                    const struct record *record)
{
    const struct stf_layout layout = stf_layout_of(record->kind);
    return shape->kind == record->kind && shape->traits == layout.traits &&
           reader->ticks == record->ticks &&
           memcmp(shape->keys, record->fields, layout.keys * sizeof(int64_t)) == 0 &&
           memcmp(reader->values, record->fields + layout.keys, layout.values * sizeof(int64_t)) ==
               0;
}

static void round_trip(uint64_t seed, enum stf_codec codec, size_t window)
{
    char *path = must_format("records-%d.stf", (int)getpid());
    struct stf_writer *writer = stf_writer_open(path, 1, codec);
    ck_assert_ptr_nonnull(writer);
    struct source source = {.state = seed};
    for (int i = 0; i < RECORDS; i++) {
        const struct record *record = draw_record(&source);
        stf_writer_put(writer, 0, 1, record->kind, record->ticks, record->fields, NULL);
    }
    struct stf_archive *archive = finish(writer, path);

    source = (struct source){.state = seed};
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = archive, .scratch = &scratch, .window = window};
    int equal = 0;
    for (size_t i = 0; i < archive->blocks.count; i++) {
        if (archive->blocks.items[i].header.id.stream != 1)
            continue;
        stf_reader_load(&reader, &archive->blocks.items[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;)
            equal += is_same(&reader, shape, draw_record(&source));
        ck_assert_int_eq(reader.status, STF_OK);
    }
    ck_assert_int_eq(equal, RECORDS);
    ck_assert_uint_gt(archive->blocks.count, 3);
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
    stf_archive_close(archive);
    free(path);
}

START_TEST(records_come_back_with_every_codec)
{
    round_trip(1, STF_CODEC_NONE, 0);
    round_trip(2, STF_CODEC_ZLIB, 0);
    round_trip(3, stf_best_codec(), 0);
}
END_TEST

START_TEST(records_come_back_through_a_window)
{
    round_trip(4, stf_best_codec(), STF_SMALLEST_WINDOW);
}
END_TEST

/* A trace of one file, which the tests fill with frames by hand. */
struct file {
    char *path;
    int descriptor;
    struct stf_live_header *block;
    struct stf_encoder *encoder;
};

enum {
    BLOCK_SIZE = 4096,
    RUN = 7
};

static void append(const struct file *file, const void *bytes, size_t size)
{
    ck_assert_int_eq(write(file->descriptor, bytes, size), (ssize_t)size);
}

static void begin_block(const struct file *file, uint32_t number)
{
    stf_encoder_start(file->encoder, file->block, BLOCK_SIZE,
                      &(struct stf_block_id){.run = RUN, .stream = 1, .number = number});
}

/* The block starts out full of bytes that a reader must not take for records. */
static struct file create_file(void)
{
    struct file file = {.path = must_format("prefix-%d.stf", (int)getpid()),
                        .block = memset(must_allocate(1, BLOCK_SIZE), 0xa5, BLOCK_SIZE),
                        .encoder = must_allocate(1, sizeof *file.encoder)};
    file.descriptor = open(file.path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
    uint8_t index[STF_INDEX_SIZE];
    stf_index_encode(&(struct stf_index){.run = RUN, .world_size = 1}, index);
    append(&file, index, sizeof index);
    begin_block(&file, 0);
    return file;
}

static void remove_file(const struct file *file)
{
    close(file->descriptor);
    unlink(file->path);
    free(file->path);
    free(file->block);
    free(file->encoder);
}

/* Unpublished. False if the block is full. */
static bool put_record(const struct file *file, struct source *source)
{
    size_t room = stf_encoder_room(file->encoder);
    if (room < STF_RECORD_ROOM)
        return false;
    const uint8_t *shapes = file->encoder->shapes;
    const struct record *record = draw_record(source);
    stf_encoder_put(file->encoder, record->kind, record->ticks, record->fields);
    size_t taken = room - stf_encoder_room(file->encoder);
    ck_assert_uint_le(taken, STF_RECORD_ROOM);
    ck_assert_uint_le(taken, STF_MOST_PER_SHAPE_BYTE * (size_t)(file->encoder->shapes - shapes));
    return true;
}

/* The number of records in the file, which must be the first of those that `seed` gives. */
static int read_prefix(const struct file *file, uint64_t seed)
{
    char *error = NULL;
    struct stf_archive *archive = stf_archive_open(file->path, &error);
    free(error);
    if (archive == NULL)
        return 0;
    struct source source = {.state = seed};
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = archive, .scratch = &scratch};
    int count = 0;
    int equal = 0;
    for (size_t i = 0; i < archive->blocks.count; i++) {
        stf_reader_load(&reader, &archive->blocks.items[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL; count++)
            equal += is_same(&reader, shape, draw_record(&source));
    }
    ck_assert_int_eq(equal, count);
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
    stf_archive_close(archive);
    return count;
}

static int read_live_block(const struct file *file, uint64_t seed)
{
    ck_assert_int_eq(ftruncate(file->descriptor, STF_INDEX_SIZE), 0);
    append(file, file->block, BLOCK_SIZE);
    return read_prefix(file, seed);
}

START_TEST(a_live_block_has_exactly_its_published_records)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct file file = create_file();
        struct source source = {.state = seed};
        int published = 0;
        for (; put_record(&file, &source); published++) {
            ck_assert_int_eq(read_live_block(&file, seed), published);
            stf_encoder_publish(file.encoder);
        }
        ck_assert_int_gt(published, 50);
        ck_assert_int_eq(read_live_block(&file, seed), published);
        remove_file(&file);
    }
}
END_TEST

START_TEST(a_block_that_ends_within_a_record_has_those_before)
{
    const uint64_t seed = 9;
    struct file file = create_file();
    struct source source = {.state = seed};
    for (int whole = 0; put_record(&file, &source); whole++) {
        const uint8_t *start = stf_live_half(file.block, STF_SHAPES);
        for (; start + file.block->length < file.encoder->shapes; file.block->length++)
            ck_assert_int_eq(read_live_block(&file, seed), whole);
    }
    remove_file(&file);
}
END_TEST

START_TEST(a_file_that_is_cut_anywhere_has_the_chunks_before)
{
    enum {
        CHUNKS = 4,
        CHUNK_RECORDS = 30
    };
    const uint64_t seed = 10;
    struct file file = create_file();
    struct source source = {.state = seed};
    struct stf_packer packer = {.codec = stf_best_codec()};
    off_t ends[CHUNKS + 1] = {0};
    for (uint32_t chunk = 1; chunk <= CHUNKS; chunk++) {
        for (int i = 0; i < CHUNK_RECORDS; i++)
            ck_assert(put_record(&file, &source));
        stf_encoder_publish(file.encoder);
        struct stf_extent extent = stf_encoder_extent(file.encoder);
        size_t size = stf_pack(&packer, file.block, &extent);
        append(&file, packer.chunk, size);
        ends[chunk] = lseek(file.descriptor, 0, SEEK_END);
        begin_block(&file, chunk);
    }
    int whole = CHUNKS;
    for (off_t size = ends[CHUNKS]; size >= 0; size--) {
        ck_assert_int_eq(ftruncate(file.descriptor, size), 0);
        whole -= size < ends[whole];
        ck_assert_int_eq(read_prefix(&file, seed), whole * CHUNK_RECORDS);
    }
    stf_packer_release(&packer);
    remove_file(&file);
}
END_TEST

START_TEST(numbers_of_every_length_come_back)
{
    for (int bits = 0; bits < 64; bits++) {
        const uint64_t edge = UINT64_C(1) << bits;
        const uint64_t numbers[] = {edge - 1, edge, -edge, -edge - 1};
        for (size_t i = 0; i < VT_COUNT_OF(numbers); i++) {
            uint8_t bytes[10];
            int64_t back;
            const uint8_t *end = stf_put_signed(bytes, (int64_t)numbers[i]);
            ck_assert_ptr_eq(stf_get_signed(bytes, &back), end);
            ck_assert_uint_eq((uint64_t)back, numbers[i]);
        }
    }
}
END_TEST

START_TEST(changing_keys_make_no_new_shapes_but_a_wildcard_does)
{
    char *path = must_format("shapes-%d.stf", (int)getpid());
    struct stf_writer *writer = stf_writer_open(path, 1, STF_CODEC_NONE);
    ck_assert_ptr_nonnull(writer);
    for (int64_t i = 0; i < 1000; i++) {
        STF_WRITE(writer, 0, 1, STF_SEND, 0, NULL, 1, i % 7, i, 8 + 8 * i);
        STF_WRITE(writer, 0, 1, STF_POST, 0, NULL, 1, i == 500 ? STF_ANY : i % 7, i);
    }
    struct stf_archive *archive = finish(writer, path);
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = archive, .scratch = &scratch};
    stf_reader_load(&reader, &archive->blocks.items[archive->blocks.count - 1]);
    ck_assert_int_eq(stf_reader_next_new_shape(&reader)->kind, STF_SEND);
    ck_assert_int_eq(stf_reader_next_new_shape(&reader)->keys[1], 0);
    ck_assert_int_eq(stf_reader_next_new_shape(&reader)->keys[1], STF_ANY);
    ck_assert_ptr_null(stf_reader_next_new_shape(&reader));
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
    stf_archive_close(archive);
    free(path);
}
END_TEST

int main(void)
{
    return UNIT_RUN(
        "records", records_come_back_with_every_codec, records_come_back_through_a_window,
        a_live_block_has_exactly_its_published_records,
        a_block_that_ends_within_a_record_has_those_before,
        a_file_that_is_cut_anywhere_has_the_chunks_before, numbers_of_every_length_come_back,
        changing_keys_make_no_new_shapes_but_a_wildcard_does);
}
