#include "collector/record.h"

#include "collector/definitions.h"

/* Keeps the stores to a live block in program order, so that it is sound after any of them. */
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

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
        /* No return address is negative, so these cannot be taken for vt_enter()'s shapes. */
        const int64_t lookup[] = {run->function, -(int64_t)run->site};
        if (!stf_encoder_repeat(encoder, STF_ENTER, lookup))
            stf_encoder_define(encoder, STF_ENTER, lookup,
                               (const int64_t[]){run->function, run->site});
        stf_encoder_finish(encoder, STF_ENTER, block->polling_since, NULL);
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
}

static VT_COLD uint32_t find_site(struct vt_thread *thread, const void *return_address)
{
    uint32_t id = vt_known_site(return_address);
    if (id != 0)
        return id;
    vt_reserve(thread);
    uint64_t start = vt_clock_ticks();
    id = vt_define_site(return_address);
    record_overhead(thread, STF_OVERHEAD_SYMBOLS, start);
    vt_reserve(thread);
    return id;
}

uint32_t vt_site(struct vt_thread *thread, const void *return_address)
{
    __typeof__(&thread->sites[0]) entry =
        &thread->sites[(uintptr_t)return_address * VT_HASH_MULTIPLIER >> (64 - VT_SITE_CACHE_BITS)];
    if (VT_UNLIKELY(entry->address != return_address)) {
        entry->id = return_address ? find_site(thread, return_address) : 0;
        entry->address = return_address;
    }
    return entry->id;
}

void vt_define_enter(struct vt_thread *thread, uint32_t function, const void *caller)
{
    uint32_t site = vt_site(thread, caller);
    stf_encoder_define(&thread->stream.encoder, STF_ENTER,
                       (const int64_t[]){function, (intptr_t)caller},
                       (const int64_t[]){function, site});
}

void vt_enter_at(struct vt_thread *thread, uint32_t function, const void *caller, uint64_t ticks)
{
    vt_begin_enter(thread, function, caller);
    stf_encoder_finish(&thread->stream.encoder, STF_ENTER, ticks, NULL);
    stf_encoder_publish(&thread->stream.encoder);
}

/* Polls are counted in the header of the live block, where they survive a kill. While any are
 * open the stream has no limit, so the next record of any kind settles them first. */
void vt_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller)
{
    uint32_t site = vt_site(thread, caller);
    struct stf_live_header *block = thread->stream.encoder.block;
    uint32_t i = 0;
    while (i < block->poll_count &&
           (block->polls[i].site != site || block->polls[i].function != function))
        i++;
    if (block->poll_count == 0 || i == STF_LIVE_POLLS || block->polling != 0) {
        vt_reserve(thread);
        block = thread->stream.encoder.block;
        block->polls_at = block->length;
        __atomic_store_n(&thread->stream.shapes_limit, NULL, __ATOMIC_RELAXED);
        i = 0;
    }
    block->polling_since = vt_clock_ticks();
    if (i == block->poll_count)
        block->polls[i] = (struct stf_poll_run){
            .function = function, .site = site, .first = block->polling_since};
    IN_ORDER();
    block->polling = i + 1;
}

void vt_poll_failed(struct vt_thread *thread)
{
    struct stf_live_header *block = thread->stream.encoder.block;
    uint32_t entry = block->polling;
    if (VT_UNLIKELY(entry == 0)) { /* something was recorded inside the call */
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
}
