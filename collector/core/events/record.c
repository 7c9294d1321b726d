#include "collector/core/events/record.h"

#include "collector/core/events/counters.h"
#include "collector/core/events/filter.h"

/* Keeps the stores to a live block in program order, so that it is sound after any of them. */
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

struct vt_levels vt_call_levels, vt_event_levels;

/* Publishing the records also outdates `polls_at`, so the polls never count twice. */
static void settle_polls(struct stf_encoder *encoder)
{
    struct stf_live_header *block = encoder->block;
    if (block->poll_count == 0 && block->polling == 0)
        return;
    for (uint32_t i = 0; i < block->poll_count; i++) {
        const struct stf_poll_run *run = &block->polls[i];
        stf_encoder_put(encoder, STF_POLLS, run->first,
                        (const int64_t[]){run->function, run->site, (int64_t)run->count,
                                          (int64_t)run->busy, (int64_t)(run->last - run->first)});
    }
    if (block->polling != 0) {
        const struct stf_poll_run *run = &block->polls[block->polling - 1];
        stf_encoder_put(encoder, STF_ENTER, block->polling_since,
                        (const int64_t[]){run->function, run->site});
    }
    stf_encoder_publish(encoder);
    IN_ORDER();
    block->poll_count = block->polling = 0;
}

static void record_overhead(struct vt_thread *thread, enum stf_overhead_cause cause, uint64_t start)
{
    struct stf_encoder *encoder = &thread->stream.encoder;
    stf_encoder_put(encoder, STF_OVERHEAD, start,
                    (const int64_t[]){cause, (int64_t)(vt_clock_ticks() - start)});
    stf_encoder_publish(encoder);
}

void vt_make_room(struct vt_thread *thread)
{
    struct vt_stream *stream = &thread->stream;
    settle_polls(&stream->encoder);
    uint64_t start = stf_encoder_room(&stream->encoder) <= VT_STREAM_MARGIN ? vt_clock_ticks() : 0;
    if (vt_stream_make_room(stream))
        record_overhead(thread, STF_OVERHEAD_FLUSH, start);
    if (VT_UNLIKELY(vt_stream_is_diverted(stream)) && thread->filter == NULL)
        vt_filter_attach(thread);
}

void vt_write(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks, const int64_t *fields)
{
    if (VT_UNLIKELY(thread->is_sampled) && ticks == VT_NOW &&
        (kind == STF_ENTER || kind == STF_LEAVE || kind == STF_PUSH || kind == STF_POP))
        vt_counters_sample(thread);
    /* A collective stays in one block with its number. Its caller has reserved room for both. */
    bool reserved = kind == STF_COLLECTIVE && !vt_stream_is_alerted(&thread->stream) &&
                    stf_encoder_room(&thread->stream.encoder) > VT_STREAM_MARGIN / 2;
    if (!reserved && !vt_stream_is_ready(&thread->stream))
        vt_make_room(thread);
/* The encoder is several times as fast for a constant kind. */
#define WRITE_AS(constant)                                  \
    case constant:                                          \
        vt_write_reserved(thread, constant, ticks, fields); \
        break
    switch (kind) {
        WRITE_AS(STF_ENTER);
        WRITE_AS(STF_LEAVE);
        WRITE_AS(STF_SEND);
        WRITE_AS(STF_POST);
        WRITE_AS(STF_RECV);
        WRITE_AS(STF_DONE);
    default:
        vt_write_reserved(thread, kind, ticks, fields);
    }
#undef WRITE_AS
}

void vt_write_overhead(struct vt_thread *thread, enum stf_overhead_cause cause, uint64_t start)
{
    vt_write(thread, STF_OVERHEAD, start,
             (const int64_t[]){cause, (int64_t)(vt_clock_ticks() - start)});
}

/* If not, two records fit in the block. */
static bool is_filtered(struct vt_thread *thread)
{
    if (thread->filter == NULL)
        vt_reserve(thread);
    return thread->filter != NULL;
}

void vt_record_slowly(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                      const int64_t *fields)
{
    if (is_filtered(thread))
        vt_filter_record(thread, kind, ticks, fields);
    else
        vt_write(thread, kind, ticks, fields);
}

uint32_t vt_learn_path(struct vt_thread *thread, struct vt_start start, const void *caller,
                       struct vt_levels levels)
{
    if (levels.depth == 0)
        return 0;
    uint64_t began = vt_clock_ticks();
    struct vt_new_path path = vt_paths_learn(&thread->paths, start, caller, levels);
    if (path.was_named) {
        vt_write_overhead(thread, STF_OVERHEAD_SYMBOLS, began);
        vt_reserve(thread);
    }
    return path.site;
}

VT_INLINE uint32_t find_path(struct vt_thread *thread, const void *caller, struct vt_levels levels)
{
    if (caller == NULL || vt_levels_are_single(levels)) {
        const struct vt_word *end = vt_paths_find_site(&thread->paths, caller);
        uint32_t site = VT_LIKELY(end != NULL) ? (uint32_t)end->value
                                               : vt_learn_path(thread, (struct vt_start){0}, caller,
                                                               (struct vt_levels){.depth = 1});
        if (VT_LIKELY(site != 0) || caller == NULL)
            return site;
        levels.depth = VT_LEVELS_WHOLE; /* the program's call is further out */
    }
    return vt_path_here(thread, caller, levels);
}

uint32_t vt_path(struct vt_thread *thread, const void *caller, struct vt_levels levels)
{
    return find_path(thread, caller, levels);
}

uint32_t vt_site(struct vt_thread *thread, const void *return_address)
{
    return vt_event_levels.depth > 0
               ? find_path(thread, return_address, (struct vt_levels){.depth = 1})
               : 0;
}

void vt_enter_at(struct vt_thread *thread, uint32_t function, const void *caller,
                 struct vt_levels levels, uint64_t ticks)
{
    if (is_filtered(thread))
        vt_filter_enter(thread, function, caller, levels, ticks);
    else
        vt_write_reserved(thread, STF_ENTER, ticks,
                          (const int64_t[]){function, find_path(thread, caller, levels)});
}

void vt_push(struct vt_thread *thread, uint32_t function, const void *caller, uint32_t lane,
             uint32_t colour)
{
    if (VT_UNLIKELY(vt_needs_slow_path(thread)) && is_filtered(thread))
        vt_filter_push(thread, function, caller, lane, colour);
    else
        vt_write_reserved(
            thread, STF_PUSH, VT_NOW,
            (const int64_t[]){function, find_path(thread, caller, vt_event_levels), lane, colour});
}

/* Polls are counted in the header of the live block, where they survive a kill. While any are
 * open the stream is alerted, so the next record of any kind settles them first. */
void vt_poll_open(struct vt_thread *thread, uint32_t function, uint32_t site)
{
    struct stf_live_header *block = thread->stream.encoder.block;
    uint32_t i = vt_find_polls(block, function, site);
    if (block->poll_count == 0 || i == STF_LIVE_POLLS || block->polling != 0) {
        vt_reserve(thread);
        block = thread->stream.encoder.block;
        block->polls_at = block->length;
        vt_stream_alert(&thread->stream);
        i = 0;
    }
    block->polling_since = vt_clock_ticks();
    if (i == block->poll_count)
        block->polls[i] = (struct stf_poll_run){
            .function = function, .site = site, .first = block->polling_since};
    IN_ORDER();
    block->polling = i + 1;
}

void vt_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller,
                   struct vt_levels levels)
{
    uint32_t site;
    if (!vt_stream_is_diverted(&thread->stream) || !is_filtered(thread))
        vt_poll_at(thread, function, find_path(thread, caller, levels));
    else if (vt_filter_poll_begin(thread, function, caller, levels, &site))
        vt_poll_at(thread, function, site);
}

void vt_poll_failed(struct vt_thread *thread)
{
    struct stf_live_header *block = thread->stream.encoder.block;
    uint32_t entry = block->polling;
    if (VT_UNLIKELY(entry == 0)) { /* the call is hidden, or something was recorded inside it */
        vt_leave(thread);
        return;
    }
    struct stf_poll_run *run = &block->polls[entry - 1];
    uint64_t now = vt_clock_ticks();
    run->last = now > block->polling_since ? now : block->polling_since;
    run->busy += run->last - block->polling_since;
    block->polling = 0;
    IN_ORDER();
    run->count++;
    IN_ORDER();
    if (entry > block->poll_count)
        block->poll_count = entry;
    if (VT_UNLIKELY(thread->filter != NULL))
        vt_filter_poll_end(thread);
}
