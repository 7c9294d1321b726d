#include "analyzer/export/copy.h"

#include "analyzer/export/components.h"
#include "analyzer/export/outfile.h"
#include "stf/block_index.h"
#include "stf/names.h"
#include "stf/reader.h"
#include "util/failure.h"

#include <sys/param.h>
#include <unistd.h>

struct definition {
    enum stf_kind kind;
    int64_t fields[STF_MAX_KEYS + STF_MAX_VALUES];
    char *text;
};

/* The copy is a run of its own, so its data files cannot have the name of any that exist, and mean
 * nothing until the index names that run. */
struct copy {
    char *path, *error;
    struct stf_index index;
    struct copy_layout layout;
    struct outfile index_file;
    VT_ARRAY(char *) data_paths;
    struct vt_map data_positions;
    FILE *out; /* the index file, or the data file at `position` */
    size_t position;
    uint64_t size; /* of that file so far */
    struct stf_block_index block_index;

    VT_ARRAY(uint8_t) frame, raw;
    VT_ARRAY(struct definition) definitions;
    struct stf_scratch scratch;
    struct stf_packer packer;
    struct stf_encoder encoder;
};

static void put(struct copy *copy, const void *bytes, size_t size)
{
    copy->size += size;
    if (copy->error != NULL || fwrite(bytes, 1, size, copy->out) == size)
        return;
    bool in_index = copy->out == copy->index_file.stream;
    outfile_failure(in_index ? copy->path : copy->data_paths.items[copy->position], errno,
                    &copy->error);
}

static void put_block_index(struct copy *copy)
{
    put(copy, copy->block_index.frame, stf_block_index_finish(&copy->block_index));
}

static void put_block(struct copy *copy, const uint8_t *frame, size_t size)
{
    if (stf_block_index_is_full(&copy->block_index))
        put_block_index(copy);
    stf_block_index_add(&copy->block_index, copy->size, frame);
    put(copy, frame, size);
}

struct copy *copy_begin(const char *path, uint32_t world_size, bool incomplete,
                        struct copy_layout layout)
{
    struct copy *copy = must_allocate(1, sizeof *copy);
    uint64_t run = vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME));
    copy->path = stf_name_behind_link(path); /* the data files belong beside the real index */
    if (copy->path == NULL)
        copy->path = must_format("%s", path);
    copy->index = (struct stf_index){run, world_size, incomplete};
    copy->layout = layout;
    copy->packer.codec = layout.codec;
    if (components_claim(path, &copy->error))
        outfile_open(&copy->index_file, path, &copy->error);
    copy->out = copy->index_file.stream;
    uint8_t bytes[STF_INDEX_SIZE];
    stf_index_encode(&copy->index, bytes);
    put(copy, bytes, sizeof bytes);
    return copy;
}

static void close_data_file(struct copy *copy)
{
    put_block_index(copy);
    int error = copy->out != copy->index_file.stream ? outfile_settle(copy->out) : 0;
    if (error != 0)
        outfile_failure(copy->data_paths.items[copy->position], error, &copy->error);
    copy->out = copy->index_file.stream;
}

static void choose_file(struct copy *copy, uint32_t rank, const char *host)
{
    if (copy->layout.ranks_per_file == 0 || copy->error != NULL)
        return;
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    const char *group = copy->layout.by_host && strspn(host, safe) > 0 ? host : "ranks";
    char *path = must_format("%s.%08x.%.*s.%u", copy->path, (uint32_t)copy->index.run,
                             (int)MIN(strspn(group, safe), 64), group,
                             (uint32_t)(rank / copy->layout.ranks_per_file));
    size_t position =
        must_index(&copy->data_positions, vt_hash_text(0, path), copy->data_paths.count);
    bool is_new = position == copy->data_paths.count;
    if (is_new || position != copy->position) {
        close_data_file(copy);
        FILE *out = fopen(path, is_new ? "wxe" : "ae");
        if (out == NULL) {
            outfile_failure(path, errno, &copy->error);
            free(path);
            return;
        }
        copy->out = out;
        copy->position = position;
        copy->size = (uint64_t)lseek(fileno(out), 0, SEEK_END);
    }
    if (is_new)
        MUST_PUSH(&copy->data_paths, path);
    else
        free(path);
}

static struct stf_block_id new_id(const struct copy *copy, const struct stf_block *block,
                                  uint32_t rank)
{
    struct stf_block_id id = block->header.id;
    id.run = copy->index.run;
    id.rank = rank;
    return id;
}

/* Makes copy->frame an empty block with room for `capacity` bytes in each half. */
static struct stf_live_header *start_block(struct copy *copy, struct stf_block_id id,
                                           size_t capacity)
{
    size_t size = STF_LIVE_HEADER_SIZE + STF_HALVES * capacity;
    MUST_RESERVE(&copy->frame, size);
    memset(copy->frame.items, 0, STF_LIVE_HEADER_SIZE);
    copy->encoder.time = id.start;
    copy->encoder.operations = id.operations;
    stf_encoder_start(&copy->encoder, (struct stf_live_header *)copy->frame.items, size, &id);
    return copy->encoder.block;
}

static void pack(struct copy *copy, const struct stf_live_header *block,
                 const struct stf_extent *extent)
{
    size_t size = stf_pack(&copy->packer, block, extent);
    must(size > 0);
    put_block(copy, copy->packer.chunk, size);
}

/* False if the chunk in copy->frame cannot be unpacked. */
static bool recompress(struct copy *copy, const struct stf_chunk_header *header)
{
    size_t size = stf_total_size(header->raw_size);
    MUST_RESERVE(&copy->raw, size + 1);
    if (stf_unpack(&copy->scratch.unpacker, header, copy->frame.items + STF_CHUNK_HEADER_SIZE,
                   copy->raw.items) != STF_OK)
        return false;
    struct stf_live_header *block = start_block(copy, header->id, size);
    struct stf_extent extent = {.end = header->end};
    const uint8_t *raw = copy->raw.items;
    for (int column = 0; column < STF_COLUMNS; column++) {
        uint32_t length = extent.lengths[column] = header->raw_size[column];
        memcpy(stf_live_column(block, column, length), raw, length);
        raw += length;
    }
    pack(copy, block, &extent);
    return true;
}

static void copy_block(struct copy *copy, const struct stf_archive *archive,
                       const struct stf_block *block, uint32_t rank)
{
    struct stf_chunk_header header = block->header;
    header.id = new_id(copy, block, rank);
    size_t stored = stf_total_size(header.stored_size);
    size_t size = block->live
                      ? STF_LIVE_HEADER_SIZE + (size_t)STF_HALVES * header.raw_size[STF_VALUES]
                      : STF_CHUNK_HEADER_SIZE + stored;
    MUST_RESERVE(&copy->frame, size);
    uint8_t *frame = copy->frame.items;
    /* A chunk gets a new header, which may be longer than its old one. */
    size_t skipped = block->live ? 0 : STF_CHUNK_HEADER_SIZE;
    errno = 0;
    if (!stf_archive_read(archive, block->file, block->offset + header.size, frame + skipped,
                          size - skipped) ||
        (!block->live && stf_crc(frame + STF_CHUNK_HEADER_SIZE, stored) != header.payload_crc)) {
        vt_fail(&copy->error, "cannot read %s: %s", archive->files.items[block->file].path,
                errno ? strerror(errno) : "it has changed meanwhile");
        return;
    }
    if (block->live) {
        ((struct stf_live_header *)frame)->run = header.id.run;
        ((struct stf_live_header *)frame)->rank = rank;
    } else if (copy->layout.recompress && recompress(copy, &header)) {
        return;
    } else {
        stf_chunk_header_encode(&header, frame);
    }
    put_block(copy, frame, size);
}

void copy_define(struct copy *copy, enum stf_kind kind, const int64_t *keys, const char *text)
{
    struct definition definition = {kind, .text = must_format("%.*s", STF_MAX_TEXT, text)};
    memcpy(definition.fields, keys, stf_layout_of(kind).keys * sizeof *keys);
    MUST_PUSH(&copy->definitions, definition);
}

static void edit_block(struct copy *copy, struct trace *trace, const struct stf_block *block,
                       uint32_t rank, const struct copy_editor *editor)
{
    struct stf_reader reader = {.archive = trace->archive, .scratch = &copy->scratch};
    stf_reader_load(&reader, block);
    for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;) {
        int64_t keys[STF_MAX_KEYS] = {0};
        memcpy(keys, shape->keys, shape->key_count * sizeof *keys);
        if (*stf_kind_name(shape->kind) != '\0')
            editor->definition(editor->context, copy, block->header.id.rank, shape->kind, keys,
                               stf_shape_text(shape));
    }
    stf_reader_release(&reader);

    size_t capacity = 0;
    for (size_t i = 0; i < copy->definitions.count; i++)
        capacity += STF_RECORD_ROOM + strlen(copy->definitions.items[i].text);
    struct stf_live_header *edited = start_block(copy, new_id(copy, block, rank), capacity);
    struct stf_encoder *encoder = &copy->encoder;
    for (size_t i = 0; i < copy->definitions.count; i++) {
        const struct definition *each = &copy->definitions.items[i];
        stf_encoder_literal(encoder, each->kind, each->fields, each->text, strlen(each->text));
        stf_encoder_put_values(encoder, each->kind, 0, each->fields + STF_MAX_KEYS);
        free(each->text);
    }
    copy->definitions.count = 0;
    stf_encoder_publish(encoder);
    struct stf_extent extent = stf_encoder_extent(encoder);
    extent.end = 0;
    pack(copy, edited, &extent);
}

void copy_trace(struct copy *copy, struct trace *trace, uint32_t first_rank,
                const struct copy_editor *editor)
{
    const struct stf_archive *archive = trace->archive;
    size_t next = 0;
    for (uint32_t rank = 0; rank < trace->processes.count && copy->error == NULL; rank++) {
        const struct process *process = &trace->processes.items[rank];
        choose_file(copy, first_rank + rank, process->host);
        for (; next < archive->blocks.count && archive->blocks.items[next].header.id.rank == rank &&
               copy->error == NULL;
             next++) {
            const struct stf_block *block = &archive->blocks.items[next];
            if (editor != NULL && block->header.id.stream == STF_DEFINITIONS_STREAM)
                edit_block(copy, trace, block, first_rank + rank, editor);
            else
                copy_block(copy, archive, block, first_rank + rank);
            if (trace->report_progress != NULL)
                trace->report_progress("copying", (double)next / (double)archive->blocks.count);
        }
        /* An empty live block says that the process died, rather than that a file is missing. */
        struct stf_block_id id = {.run = copy->index.run, .rank = first_rank + rank};
        if (process->has_live_blocks)
            put(copy, start_block(copy, id, 0), STF_LIVE_HEADER_SIZE);
    }
}

void copy_events(struct copy *copy, const struct stf_archive *archive)
{
    for (size_t i = 0; i < archive->blocks.count && copy->error == NULL; i++) {
        const struct stf_block *block = &archive->blocks.items[i];
        if (block->header.id.stream != STF_DEFINITIONS_STREAM)
            copy_block(copy, archive, block, block->header.id.rank);
    }
}

bool copy_finish(struct copy *copy, char **error)
{
    close_data_file(copy);
    *error = copy->error;
    if (copy->index_file.stream != NULL)
        outfile_close(&copy->index_file, error);
    if (*error == NULL)
        stf_remove_other_runs(copy->path, copy->index.run);
    for (size_t i = 0; i < copy->data_paths.count; i++) {
        if (*error != NULL)
            unlink(copy->data_paths.items[i]);
        free(copy->data_paths.items[i]);
    }
    vt_map_clear(&copy->data_positions);
    stf_scratch_release(&copy->scratch);
    stf_packer_release(&copy->packer);
    free(copy->data_paths.items);
    free(copy->frame.items);
    free(copy->raw.items);
    free(copy->definitions.items);
    free(copy->path);
    free(copy);
    return *error == NULL;
}
