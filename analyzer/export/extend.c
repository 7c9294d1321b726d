#include "analyzer/export/extend.h"

#include "analyzer/export/copy.h"
#include "stf/chunk.h"
#include "stf/reader.h"
#include "util/failure.h"

struct extension {
    const struct stf_archive *additions;
    size_t next_block; /* ranks come in order */
};

static void read_block(const struct stf_archive *archive, const struct stf_block *block,
                       void (*visit)(void *context, const struct stf_shape *shape), void *context)
{
    struct stf_scratch scratch = {0};
    struct stf_reader reader = {.archive = archive, .scratch = &scratch};
    stf_reader_load(&reader, block);
    for (const struct stf_shape *shape; (shape = stf_reader_next(&reader)) != NULL;)
        visit(context, shape);
    stf_reader_release(&reader);
    stf_scratch_release(&scratch);
}

static void make_room(void *context, const struct stf_shape *shape)
{
    struct extend_room *room = context;
    int kind = shape->kind;
    if (kind == STF_STRING || kind == STF_LABEL || kind == STF_FUNCTION || kind == STF_INSTRUCTION)
        room->first_id = MAX(room->first_id, MIN(shape->keys[0], UINT32_MAX) + 1);
    if (kind == STF_THREAD || kind == STF_TRACK || kind == STF_STREAM_END)
        room->first_stream = MAX(room->first_stream, (uint32_t)shape->keys[0] + 1);
}

struct extend_room extend_room(const struct trace *trace, uint32_t rank)
{
    const struct process *process = &trace->processes.items[rank];
    struct extend_room room = {1, 1};
    if (process->thread_count > 0)
        room.first_stream = process->threads[process->thread_count - 1].number + 2;
    for (size_t i = 0; i < process->block_count; i++)
        read_block(trace->archive, &process->blocks[i], make_room, &room);
    return room;
}

static void add_definition(void *context, const struct stf_shape *shape)
{
    if (shape->kind != STF_STREAM_END || shape->keys[0] != STF_DEFINITIONS_STREAM)
        copy_define(context, shape->kind, shape->keys, stf_shape_text(shape));
}

/* The additions go into a rank's first block, since its last says how many there are. */
static void edit(void *context, struct copy *copy, uint32_t rank, enum stf_kind kind, int64_t *keys,
                 const char *text)
{
    struct extension *extension = context;
    const struct stf_archive *additions = extension->additions;
    for (; extension->next_block < additions->blocks.count; extension->next_block++) {
        const struct stf_block *block = &additions->blocks.items[extension->next_block];
        if (block->header.id.rank > rank)
            break;
        if (block->header.id.rank == rank && block->header.id.stream == STF_DEFINITIONS_STREAM)
            read_block(additions, block, add_definition, copy);
    }
    copy_define(copy, kind, keys, text);
}

bool extend_trace(struct trace *trace, const struct stf_archive *additions, const char *path,
                  char **error)
{
    for (size_t i = 0, size = 0; i < additions->blocks.count; i++) {
        const struct stf_chunk_header *header = &additions->blocks.items[i].header;
        size =
            header->id.stream == STF_DEFINITIONS_STREAM ? size + header->raw_size[STF_SHAPES] : 0;
        if (size > STF_MAX_COLUMN / 2)
            return vt_fail(error,
                           "the names and instructions for rank %u exceed %d MiB, which is the "
                           "limit; import them into a trace of their own",
                           header->id.rank, STF_MAX_COLUMN >> 21);
    }
    struct copy *copy =
        copy_begin(path, (uint32_t)trace->processes.count, trace->archive->index.incomplete,
                   (struct copy_layout){.codec = stf_best_codec()});
    struct extension extension = {.additions = additions};
    copy_trace(copy, trace, 0, &(struct copy_editor){&extension, edit});
    copy_events(copy, additions);
    return copy_finish(copy, error);
}
