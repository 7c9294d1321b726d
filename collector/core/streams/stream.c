#include "collector/core/streams/stream.h"

#include "collector/core/files/data_file.h"
#include "collector/core/files/live_file.h"
#include "collector/core/files/space.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/packing.h"
#include "config/config.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEFINITIONS_BLOCK_SIZE = 64 << 10,
    SMALLEST_BLOCK = 12 << 10,
    CLOCK_SAMPLE_SECONDS = 1
};

struct vt_held_block {
    struct stf_live_header *block;
    struct stf_extent extent;
    struct vt_held_block *newer;
};

static struct {
    enum {
        UNNAMED, /* the trace is not open yet */
        OPEN,
        FAILED, /* events are dropped; definitions go on while there is room for them */
        STOPPED
    } state;
    bool diverted;
    bool frozen;
    uint64_t run;
    uint32_t rank;
    struct vt_stream *first;
    struct vt_map by_id;
    int64_t blocks;              /* of events, in use */
    struct vt_held_block *spare; /* blocks that were held, and have been written */
    char loss[PATH_MAX + 128];   /* why recording failed */
} streams;

static struct vt_stream definitions;

static bool is_recording(void)
{
    return __atomic_load_n(&streams.state, __ATOMIC_RELAXED) <= OPEN;
}

static bool needs_attention(const struct vt_stream *stream)
{
    return __atomic_load_n(&stream->move_to, __ATOMIC_RELAXED) != NULL ||
           __atomic_load_n(&streams.frozen, __ATOMIC_RELAXED) ||
           !(is_recording() || stream->is_scratch);
}

static size_t block_size(const struct vt_stream *stream)
{
    int64_t size = stream == &definitions ? DEFINITIONS_BLOCK_SIZE : vt_config()->mem_blocksize;
    size = size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size > STF_MAX_COLUMN ? STF_MAX_COLUMN : size;
    size_t page = (size_t)getpagesize();
    return ((size_t)size + page - 1) / page * page;
}

static struct stf_live_header *private_block(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static struct stf_live_header *new_block(size_t size)
{
    struct stf_live_header *block = streams.state == OPEN ? vt_live_file_extend(size) : NULL;
    return block ? block : private_block(size);
}

/* Another thread may clear the limit meanwhile, so the reasons for that are looked at afterwards.
 */
static void set_limit(struct vt_stream *stream)
{
    size_t room = stf_encoder_room(&stream->encoder);
    size_t sure =
        room > VT_STREAM_MARGIN ? (room - VT_STREAM_MARGIN) / STF_MOST_PER_SHAPE_BYTE + 1 : 0;
    __atomic_store_n(&stream->is_alerted, false, __ATOMIC_RELAXED);
    if (!vt_stream_is_diverted(stream))
        __atomic_store_n(&stream->limit, stream->encoder.shapes + sure, __ATOMIC_SEQ_CST);
    if (needs_attention(stream))
        vt_stream_alert(stream);
    else if (vt_stream_is_diverted(stream))
        __atomic_store_n(&stream->limit, NULL, __ATOMIC_RELAXED);
}

static void begin_block(struct vt_stream *stream, struct stf_live_header *block, uint32_t number)
{
    struct stf_block_id id = {
        .run = streams.run, .rank = streams.rank, .stream = stream->id, .number = number};
    stf_encoder_start(&stream->encoder, block, block_size(stream), &id);
    stream->block_number = number;
    stream->token++;
    set_limit(stream);
}

static void alert_owners(void)
{
    for (struct vt_stream *stream = streams.first; stream != NULL; stream = stream->next)
        vt_stream_alert(stream);
}

bool vt_stream_exists(uint32_t id)
{
    assert(vt_lock_is_held());
    return vt_map_find(&streams.by_id, id) != NULL;
}

bool vt_stream_add(struct vt_stream *stream)
{
    vt_lock();
    struct stf_live_header *block = is_recording() ? new_block(block_size(stream)) : NULL;
    while (vt_stream_exists(stream->id))
        stream->id++;
    if (block != NULL && !vt_map_put(&streams.by_id, stream->id, stream))
        block = NULL;
    if (block != NULL) {
        stream->token = (uint64_t)stream->id << 44;
        stream->encoder.time = vt_clock_ticks();
        stream->is_diverted = streams.diverted;
        stream->next = streams.first;
        streams.first = stream;
        streams.blocks += stream != &definitions;
        begin_block(stream, block, 0);
    }
    vt_unlock();
    return block != NULL;
}

void vt_streams_start(void)
{
    if (!vt_stream_add(&definitions))
        vt_streams_stop();
}

void vt_streams_stop(void)
{
    vt_lock();
    streams.state = STOPPED;
    alert_owners();
    vt_unlock();
}

void vt_streams_divert(void)
{
    vt_lock();
    streams.diverted = true;
    for (struct vt_stream *stream = streams.first; stream != NULL; stream = stream->next)
        __atomic_store_n(&stream->is_diverted, true, __ATOMIC_SEQ_CST);
    alert_owners();
    vt_unlock();
}

bool vt_stream_empty(struct vt_stream *stream)
{
    vt_lock();
    bool possible = stream->encoder.block->number == 0;
    if (possible)
        begin_block(stream, stream->encoder.block, 0);
    vt_unlock();
    return possible;
}

void vt_streams_freeze(void)
{
    assert(vt_lock_is_held());
    __atomic_store_n(&streams.frozen, true, __ATOMIC_RELAXED);
    alert_owners();
}

static void report_loss(void)
{
    static char message[sizeof streams.loss + 64];
    snprintf(message, sizeof message, "%s; the job runs on, and the trace is incomplete",
             streams.loss);
    vt_data_file_warn(true, message);
}

/* Gives up on further events. What the live blocks hold stays in them. */
static void fail(void)
{
    bool was_open = streams.state == OPEN;
    streams.state = FAILED;
    alert_owners();
    if (was_open)
        report_loss();
    VT_DEFINE(STF_LOSS, streams.loss, (int64_t)vt_clock_ticks());
}

/* Ends the recording if the live file has lost a block. */
static void notice_lost_blocks(void)
{
    if (!vt_live_file_has_lost(NULL) || streams.state == STOPPED)
        return;
    (void)__atomic_load_n(&definitions.encoder.block->length, __ATOMIC_SEQ_CST); /* may fault */
    if (vt_live_file_has_lost(definitions.encoder.block)) {
        struct stf_live_header *block = private_block(block_size(&definitions));
        if (block != NULL)
            begin_block(&definitions, block, definitions.block_number + 1);
    }
    if (streams.state == OPEN) {
        snprintf(streams.loss, sizeof streams.loss, "%s was cut short while in use",
                 vt_live_file_path());
        fail();
    }
}

/* `size` 0 stands for a chunk that could not be made. */
static bool write_frame(uint8_t *frame, size_t size)
{
    assert(vt_lock_is_held());
    bool written = size > 0 && vt_data_file_write(frame, size);
    if (!written && is_recording()) {
        snprintf(streams.loss, sizeof streams.loss, "cannot write %s: %s", vt_data_file_path(),
                 vt_space_error_text(size > 0 ? errno : ENOMEM));
        fail();
    }
    return written;
}

static bool write_block(const struct stf_live_header *block, const struct stf_extent *extent)
{
    struct stf_packer *packer = vt_packer_take();
    size_t size = packer ? stf_pack(packer, block, extent) : 0;
    bool written = vt_live_file_has_lost(block) || write_frame(packer ? packer->chunk : NULL, size);
    vt_packer_return(packer);
    return written;
}

static bool write_held(const struct vt_held_block *held)
{
    return write_block(held->block, &held->extent);
}

/* A killed process takes no last clock sample, so some are taken on the way. */
static void note_full_block(const struct vt_stream *stream)
{
    static int64_t recorded;
    static double last_sample;
    if (stream == &definitions)
        return;
    int64_t step = vt_config()->mem_info;
    int64_t before = recorded;
    struct stf_extent extent = stf_encoder_extent(&stream->encoder);
    recorded += (int64_t)stf_total_size(extent.lengths);
    if (step > 0 && recorded / step > before / step && vt_config()->verbose >= 1)
        vt_log_info("%.1f MB of events recorded, before compression", (double)recorded / (1 << 20));
    double now = vt_clock_seconds();
    if (now - last_sample >= CLOCK_SAMPLE_SECONDS) {
        last_sample = now;
        vt_define_clock_sample();
    }
}

/* Compresses outside the lock, so that threads flush side by side. */
static void pack_and_write(void *argument)
{
    struct vt_stream *stream = argument;
    struct stf_encoder *encoder = &stream->encoder;
    const struct stf_live_header *block = encoder->block;
    struct stf_packer *packer = vt_packer_take();
    struct stf_extent extent = stf_encoder_extent(encoder);
    size_t size = packer ? stf_pack(packer, block, &extent) : 0;
    vt_lock();
    /* The data file must make sense even if the live file does not survive. */
    if (stream != &definitions && streams.state == OPEN && definitions.encoder.block->length > 0)
        pack_and_write(&definitions);
    notice_lost_blocks();
    if (streams.state != STOPPED && !vt_live_file_has_lost(block) &&
        write_frame(packer ? packer->chunk : NULL, size)) {
        note_full_block(stream);
        begin_block(stream, encoder->block, stream->block_number + 1);
    }
    vt_packer_return(packer);
    vt_unlock();
}

static void flush_block(struct vt_stream *stream)
{
    vt_on_own_stack(pack_and_write, stream);
}

/* Keeps the block to be written later. The stream then needs another. */
static bool hold(struct vt_stream *stream)
{
    struct vt_held_block *held = malloc(sizeof *held);
    if (held == NULL)
        return false;
    const struct stf_encoder *encoder = &stream->encoder;
    *held = (struct vt_held_block){encoder->block, stf_encoder_extent(encoder), NULL};
    *(stream->oldest_held ? &stream->newest_held->newer : &stream->oldest_held) = held;
    stream->newest_held = held;
    return true;
}

static struct stf_live_header *take_first(struct vt_held_block **list)
{
    struct vt_held_block *held = *list;
    struct stf_live_header *block = held->block;
    *list = held->newer;
    free(held);
    return block;
}

/* Instead of a flush: goes on in a new block or, in a ring, in the oldest. */
static void hold_and_go_on(struct vt_stream *stream)
{
    assert(vt_lock_is_held());
    const struct vt_config *config = vt_config();
    bool may_grow = config->mem_maxblocks <= 0 || streams.blocks < config->mem_maxblocks;
    struct stf_live_header *block = NULL;
    if (may_grow)
        block = streams.spare ? take_first(&streams.spare) : new_block(block_size(stream));
    if ((block == NULL && !config->mem_overwrite) || !hold(stream)) {
        snprintf(streams.loss, sizeof streams.loss,
                 "all %lld blocks are full, and AUTOFLUSH is off", (long long)streams.blocks);
        fail();
        return;
    }
    note_full_block(stream);
    streams.blocks += block != NULL;
    begin_block(stream, block ? block : take_first(&stream->oldest_held), stream->block_number + 1);
}

/* Leaves the last real block as it is, or empties the scratch block. */
static void use_scratch(struct vt_stream *stream)
{
    struct stf_live_header *scratch = stream->is_scratch ? NULL : private_block(block_size(stream));
    if (scratch != NULL && streams.state == FAILED)
        hold(stream);
    stream->is_scratch = true;
    stream->move_to = NULL;
    begin_block(stream, scratch ? scratch : stream->encoder.block, 0);
}

/* Copies the published part of a block whose owner may be writing. */
static void copy_block(struct stf_live_header *to, const struct stf_live_header *from)
{
    uint32_t length = __atomic_load_n(&from->length, __ATOMIC_ACQUIRE);
    struct stf_live_header header = *from;
    header.length = 0;
    *to = header;
    memcpy(stf_live_half(to, STF_SHAPES), stf_live_half(from, STF_SHAPES),
           (size_t)STF_HALVES * from->capacity);
    __atomic_store_n(&to->length, length, __ATOMIC_RELEASE);
}

static void move_block(struct vt_stream *stream)
{
    struct stf_encoder *encoder = &stream->encoder;
    struct stf_live_header *from = encoder->block;
    struct stf_live_header *to = stream->move_to;
    assert(to->capacity == from->capacity && to->stream == from->stream);
    copy_block(to, from);
    stf_encoder_move(encoder, to);
    stream->move_to = NULL;
    munmap(from, stf_live_size(from));
    set_limit(stream);
}

bool vt_stream_make_room(struct vt_stream *stream)
{
    bool full = stf_encoder_room(&stream->encoder) <= VT_STREAM_MARGIN;
    if (!full && !needs_attention(stream)) {
        set_limit(stream);
        return false;
    }
    const struct vt_config *config = vt_config();
    int saved_errno = errno;
    vt_lock();
    if (stream->move_to != NULL)
        move_block(stream);
    notice_lost_blocks();
    bool holds = streams.state == OPEN && (!config->autoflush || config->mem_overwrite);
    if (full && holds)
        hold_and_go_on(stream);
    bool flushes = full && !holds && is_recording();
    vt_unlock();
    if (flushes)
        flush_block(stream);
    if (!is_recording()) {
        vt_lock();
        use_scratch(stream);
        vt_unlock();
    }
    errno = saved_errno;
    return flushes;
}

static void flush_held(struct vt_stream *stream)
{
    struct vt_held_block *held;
    while (streams.state == OPEN && (held = stream->oldest_held) != NULL && write_held(held)) {
        held->block->length = 0;
        stream->oldest_held = held->newer;
        held->newer = streams.spare;
        streams.spare = held;
        streams.blocks--;
    }
}

void vt_stream_flush(struct vt_stream *stream)
{
    vt_lock();
    for (struct vt_stream *each = streams.first; each != NULL; each = each->next)
        flush_held(each);
    if (is_recording() && stream->encoder.block->length > 0)
        flush_block(stream);
    vt_unlock();
}

/* The block is flushed early, so that there is room to say why, should the flush fail. */
struct stf_encoder *vt_definitions_encoder(size_t needed)
{
    assert(vt_lock_is_held());
    if (streams.state == STOPPED || definitions.encoder.block == NULL)
        return NULL;
    notice_lost_blocks();
    if (stf_encoder_room(&definitions.encoder) < needed + sizeof streams.loss + VT_STREAM_MARGIN)
        flush_block(&definitions);
    return stf_encoder_room(&definitions.encoder) >= needed ? &definitions.encoder : NULL;
}

struct stf_encoder *vt_definitions_encoder_when_dying(void)
{
    struct stf_encoder *encoder = &definitions.encoder;
    if (streams.state == STOPPED || encoder->block == NULL)
        return NULL;
    encoder->shapes = stf_live_half(encoder->block, STF_SHAPES) + encoder->block->length;
    return stf_encoder_room(encoder) >= STF_RECORD_ROOM ? encoder : NULL;
}

/* Writes a stream's blocks and leaves them as they are, since its owner may be writing. Open polls
 * are in the block's header, so that block goes out in its live form. */
static bool write_snapshot(const struct vt_stream *stream)
{
    uint32_t blocks = 0;
    for (const struct vt_held_block *held = stream->oldest_held; held != NULL; held = held->newer) {
        if (!write_held(held))
            return false;
        blocks = held->block->number + 1;
    }
    bool written = true;
    if (!stream->is_scratch) {
        size_t size = block_size(stream);
        struct stf_live_header *copy = private_block(size);
        if (copy == NULL)
            return false;
        copy_block(copy, stream->encoder.block);
        if (vt_live_file_has_lost(stream->encoder.block))
            *copy = (struct stf_live_header){0};
        struct stf_extent extent = stf_encoder_extent(&stream->encoder);
        extent.lengths[STF_SHAPES] = copy->length;
        bool polls = copy->polls_at == copy->length && (copy->poll_count > 0 || copy->polling > 0);
        if (polls)
            written = write_frame((uint8_t *)copy, size);
        else if (copy->length > 0)
            written = write_block(copy, &extent);
        blocks = copy->number + (polls || copy->length > 0);
        munmap(copy, size);
    }
    notice_lost_blocks();
    if (written && stream != &definitions)
        VT_DEFINE(STF_STREAM_END, NULL, stream->id, blocks);
    return written;
}

/* The kernel reads a header before the columns, so an owner may go on writing. */
void vt_streams_save_when_dying(void)
{
    if (streams.state != OPEN || !vt_live_file_is_temporary())
        return;
    for (const struct vt_stream *stream = streams.first; stream != NULL; stream = stream->next) {
        for (const struct vt_held_block *held = stream->oldest_held; held; held = held->newer)
            vt_data_file_write_when_dying((uint8_t *)held->block, block_size(stream));
        vt_data_file_write_when_dying((uint8_t *)stream->encoder.block, block_size(stream));
    }
}

void vt_streams_open(uint64_t run, uint32_t rank, struct vt_stream *own)
{
    assert(vt_lock_is_held());
    streams.run = run;
    streams.rank = rank;
    if (streams.state == FAILED)
        report_loss();
    if (streams.state != UNNAMED)
        return;
    streams.state = OPEN;
    for (struct vt_stream *stream = streams.first; stream != NULL; stream = stream->next) {
        stream->encoder.block->run = run;
        stream->encoder.block->rank = rank;
        struct stf_live_header *live = vt_live_file_extend(block_size(stream));
        if (live == NULL)
            continue;
        copy_block(live, stream->encoder.block);
        __atomic_store_n(&stream->move_to, live, __ATOMIC_RELAXED);
        if (stream == own || stream == &definitions)
            move_block(stream);
    }
    alert_owners();
    /* The data file must say where the live file is. */
    flush_block(&definitions);
}

/* The list ends with the definitions, which so include the end of every other stream. */
bool vt_streams_close(void)
{
    assert(vt_lock_is_held());
    bool whole = streams.state != STOPPED;
    for (struct vt_stream *stream = streams.first; whole && stream != NULL; stream = stream->next) {
        if (stream == &definitions && vt_definitions_encoder((size_t)2 * STF_RECORD_ROOM) != NULL)
            VT_DEFINE(STF_STREAM_END, NULL, stream->id, stream->encoder.block->number + 1);
        whole = write_snapshot(stream);
    }
    vt_streams_stop();
    return whole;
}

void vt_streams_abandon(struct vt_stream *own)
{
    vt_streams_stop();
    if (own != NULL)
        use_scratch(own);
}
