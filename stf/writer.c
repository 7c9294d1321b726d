#include "stf/writer.h"

#include "stf/block_index.h"
#include "util/clock.h"
#include "util/must.h"

#include <inttypes.h>
#include <unistd.h>

/* An encoder is too large to have one per stream. So records wait as plain words, and one encoder
 * turns them into a block: kind + 256 * text length, ticks, the fields, the text. */
enum {
    MOST_WAITING_WORDS = 1 << 17, /* in one stream */
    FEWEST_WAITING_WORDS = 1 << 8,
    ALL_WAITING_WORDS = 1 << 23,
    CAPACITY = 10 * (MOST_WAITING_WORDS + STF_MAX_TEXT)
};

struct stream {
    struct stf_block_id next; /* of the block that is waiting */
    VT_ARRAY(int64_t) waiting;
};

struct stf_writer {
    FILE *file;
    char *path, *provisional_path;
    int error;
    struct stf_index index;
    uint64_t size; /* of the file so far */
    struct stf_block_index block_index;
    VT_ARRAY(struct stream) streams;
    struct vt_map positions;
    struct stf_packer packer;
    struct stf_encoder encoder;
    struct stf_live_header *block;
};

static void write_bytes(struct stf_writer *writer, const void *bytes, size_t size)
{
    if (writer->error == 0 && fwrite(bytes, 1, size, writer->file) != size)
        writer->error = errno;
    writer->size += size;
}

static void write_block_index(struct stf_writer *writer)
{
    write_bytes(writer, writer->block_index.frame, stf_block_index_finish(&writer->block_index));
}

static void write_chunk(struct stf_writer *writer, const uint8_t *chunk, size_t size)
{
    if (stf_block_index_is_full(&writer->block_index))
        write_block_index(writer);
    stf_block_index_add(&writer->block_index, writer->size, chunk);
    write_bytes(writer, chunk, size);
}

static void release(struct stf_writer *writer)
{
    for (size_t i = 0; i < writer->streams.count; i++)
        free(writer->streams.items[i].waiting.items);
    free(writer->streams.items);
    vt_map_clear(&writer->positions);
    stf_packer_release(&writer->packer);
    free(writer->block);
    free(writer->path);
    free(writer->provisional_path);
    free(writer);
}

struct stf_writer *stf_writer_open(const char *path, uint32_t world_size, enum stf_codec codec)
{
    struct stf_writer *writer = must_allocate(1, sizeof *writer);
    uint64_t run = vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME));
    writer->index = (struct stf_index){.run = run, .world_size = world_size};
    writer->packer.codec = codec;
    writer->path = must_format("%s", path);
    writer->provisional_path = must_format("%s-%016" PRIx64 ".part", path, run);
    writer->block = must_allocate(1, STF_LIVE_HEADER_SIZE + STF_HALVES * CAPACITY);
    writer->file = fopen(writer->provisional_path, "wxe");
    if (writer->file == NULL) {
        int error = errno;
        release(writer);
        errno = error;
        return NULL;
    }
    uint8_t bytes[STF_INDEX_SIZE];
    stf_index_encode(&writer->index, bytes);
    write_bytes(writer, bytes, sizeof bytes);
    return writer;
}

static size_t words_for(size_t text_length)
{
    return (text_length + sizeof(int64_t) - 1) / sizeof(int64_t);
}

/* Returns the record that follows. */
static const int64_t *encode(struct stf_encoder *encoder, const int64_t *record)
{
    enum stf_kind kind = (enum stf_kind)(record[0] & 0xff);
    size_t length = (size_t)record[0] >> 8;
    const struct stf_layout layout = stf_layout_of(kind);
    const int64_t *fields = record + 2;
    const int64_t *text = fields + layout.keys + layout.values;
    if (layout.traits & STF_TEXT) {
        stf_encoder_literal(encoder, kind, fields, (const char *)text, length);
        stf_encoder_put_values(encoder, kind, (uint64_t)record[1], fields + layout.keys);
    } else {
        stf_encoder_put(encoder, kind, (uint64_t)record[1], fields);
    }
    return text + words_for(length);
}

static void flush(struct stf_writer *writer, struct stream *stream)
{
    if (stream->waiting.count == 0)
        return;
    struct stf_encoder *encoder = &writer->encoder;
    encoder->time = stream->next.start;
    encoder->operations = stream->next.operations;
    stf_encoder_start(encoder, writer->block, STF_LIVE_HEADER_SIZE + STF_HALVES * CAPACITY,
                      &stream->next);
    const int64_t *end = stream->waiting.items + stream->waiting.count;
    for (const int64_t *record = stream->waiting.items; record < end;)
        record = encode(encoder, record);
    stf_encoder_publish(encoder);

    struct stf_extent extent = stf_encoder_extent(encoder);
    size_t size = stf_pack(&writer->packer, writer->block, &extent);
    must(size > 0);
    write_chunk(writer, writer->packer.chunk, size);
    stream->next.number++;
    stream->next.start = encoder->time;
    stream->next.operations = encoder->operations;
    stream->waiting.count = 0;
}

static struct stream *find_stream(struct stf_writer *writer, uint32_t rank, uint32_t stream)
{
    return MUST_FIND(
        &writer->streams, &writer->positions, (uint64_t)stream << 32 | rank,
        (struct stream){.next = {.run = writer->index.run, .rank = rank, .stream = stream}});
}

void stf_writer_put(struct stf_writer *writer, uint32_t rank, uint32_t stream, enum stf_kind kind,
                    uint64_t ticks, const int64_t *fields, const char *text)
{
    struct stream *target = find_stream(writer, rank, stream);
    const struct stf_layout layout = stf_layout_of(kind);
    size_t field_count = (size_t)layout.keys + layout.values;
    size_t length = text != NULL && layout.traits & STF_TEXT ? strnlen(text, STF_MAX_TEXT) : 0;
    size_t words = 2 + field_count + words_for(length);
    size_t count = target->waiting.count + words;
    if (count > MOST_WAITING_WORDS ||
        (count > FEWEST_WAITING_WORDS && count * writer->streams.count > ALL_WAITING_WORDS))
        flush(writer, target);

    MUST_RESERVE(&target->waiting, target->waiting.count + words);
    int64_t *record = target->waiting.items + target->waiting.count;
    target->waiting.count += words;
    record[0] = (int64_t)(length << 8 | kind);
    record[1] = (int64_t)ticks;
    for (size_t i = 0; i < field_count; i++)
        record[2 + i] = fields[i];
    if (length > 0)
        memcpy(record + 2 + field_count, text, length);
}

void stf_writer_add_process(struct stf_writer *writer, uint32_t rank, const char *host, int64_t pid,
                            int64_t realtime_ns)
{
    enum {
        SECOND = 1000000000
    };
    STF_WRITE(writer, rank, 0, STF_PROCESS, 0, host, pid, writer->index.world_size,
              STF_WRITER_CLOCK);
    STF_WRITE(writer, rank, 0, STF_CLOCK, 0, NULL, -SECOND, -SECOND, realtime_ns - SECOND);
    STF_WRITE(writer, rank, 0, STF_CLOCK, 0, NULL, 0, 0, realtime_ns);
}

void stf_writer_skip(struct stf_writer *writer, uint32_t rank, uint32_t stream, uint64_t operations)
{
    struct stream *target = find_stream(writer, rank, stream);
    flush(writer, target);
    target->next.number++;
    target->next.operations = operations;
}

/* Finishes either the event streams or the definitions, which must say where the others end. */
static void end_streams(struct stf_writer *writer, bool definitions)
{
    for (size_t i = 0; i < writer->streams.count; i++) {
        struct stream *stream = &writer->streams.items[i];
        if ((stream->next.stream == STF_DEFINITIONS_STREAM) != definitions)
            continue;
        if (!definitions)
            flush(writer, stream);
        struct stf_block_id id = stream->next;
        STF_WRITE(writer, id.rank, 0, STF_STREAM_END, 0, NULL, id.stream, id.number + definitions);
        flush(writer, &writer->streams.items[i]);
    }
}

bool stf_writer_close(struct stf_writer *writer)
{
    end_streams(writer, false);
    end_streams(writer, true);
    write_block_index(writer);
    int error = writer->error;
    if (fclose(writer->file) != 0 && error == 0)
        error = errno;
    if (error == 0 && rename(writer->provisional_path, writer->path) != 0)
        error = errno;
    if (error != 0)
        unlink(writer->provisional_path);
    release(writer);
    errno = error;
    return error == 0;
}

void stf_writer_discard(struct stf_writer *writer)
{
    fclose(writer->file);
    unlink(writer->provisional_path);
    release(writer);
}
