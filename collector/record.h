/* Recording events: the hot path. A thread writes only its own stream, without a lock or a system
 * call, and each record is in the trace when its function returns. Nothing here changes errno. */
#ifndef VT_COLLECTOR_RECORD_H
#define VT_COLLECTOR_RECORD_H

#include "collector/stream.h"
#include "util/clock.h"

enum {
    VT_SITE_CACHE_BITS = 8
};

struct vt_thread {
    struct vt_stream stream;
    struct {
        const void *address;
        uint32_t id;
    } sites[1 << VT_SITE_CACHE_BITS];
    struct vt_thread *next_idle;
};

extern VT_THREAD_LOCAL struct vt_thread *vt_current_thread;

struct vt_thread *vt_thread_register(void);

/* The calling thread's recorder. NULL if it has none and cannot get one. */
VT_INLINE struct vt_thread *vt_thread(void)
{
    struct vt_thread *thread = vt_current_thread;
    return VT_LIKELY(thread != NULL) ? thread : vt_thread_register();
}

/* Writes out the open polls, and flushes if the block is full. */
void vt_make_room(struct vt_thread *thread);

/* Afterwards two records fit in the current block. */
VT_INLINE void vt_reserve(struct vt_thread *thread)
{
    const struct vt_stream *stream = &thread->stream;
    if (VT_UNLIKELY((uintptr_t)stream->encoder.shapes >=
                        (uintptr_t)__atomic_load_n(&stream->shapes_limit, __ATOMIC_RELAXED) ||
                    stream->encoder.values >= stream->values_limit))
        vt_make_room(thread);
}

/* Differs from block to block and from thread to thread, and is never 0. */
VT_INLINE uint64_t vt_block_token(const struct vt_thread *thread)
{
    return (uint64_t)thread->stream.id << 32 | thread->stream.encoder.block->number;
}

VT_INLINE void vt_record_reserved(struct vt_thread *thread, enum stf_kind kind,
                                  const int64_t *fields)
{
    struct stf_encoder *encoder = &thread->stream.encoder;
    stf_encoder_put(encoder, kind, stf_layout_of(kind).traits & STF_TIMED ? vt_clock_ticks() : 0,
                    fields);
    stf_encoder_publish(encoder);
}

/* Records an event of a constant `kind`, now. The arguments are its keys, then its values. */
#define VT_RECORD(thread, kind, ...) \
    (vt_reserve(thread), VT_RECORD_RESERVED(thread, kind, __VA_ARGS__))
#define VT_RECORD_RESERVED(thread, kind, ...) \
    vt_record_reserved(thread, kind, (const int64_t[]){__VA_ARGS__})

/* An operation, for the record that will end it. Number 0 stands for none. */
struct vt_operation {
    uint64_t number;
    uint32_t stream;
};

VT_INLINE struct vt_operation vt_last_operation(const struct vt_thread *thread)
{
    return (struct vt_operation){thread->stream.encoder.operations, thread->stream.id};
}

/* The keys `owner` and `operation`. Counting back makes them repeat from one iteration to the next.
 */
#define VT_OPERATION_KEYS(thread, operation)                                         \
    (operation).stream == (thread)->stream.id ? 0 : (operation).stream,              \
        (int64_t)((operation).stream == (thread)->stream.id                          \
                      ? (thread)->stream.encoder.operations + 1 - (operation).number \
                      : (operation).number)

/* The site of a return address. May record the time that finding it took, and then reserves anew.
 */
uint32_t vt_site(struct vt_thread *thread, const void *return_address);

/* Begins an ENTER whose shape the block does not have yet. */
void vt_define_enter(struct vt_thread *thread, uint32_t function, const void *caller);

VT_INLINE void vt_begin_enter(struct vt_thread *thread, uint32_t function, const void *caller)
{
    vt_reserve(thread);
    if (VT_UNLIKELY(!stf_encoder_repeat(&thread->stream.encoder, STF_ENTER,
                                        (const int64_t[]){function, (intptr_t)caller})))
        vt_define_enter(thread, function, caller);
}

/* `function` is from vt_define_function(); `caller` is a return address, or NULL. */
VT_INLINE void vt_enter(struct vt_thread *thread, uint32_t function, const void *caller)
{
    vt_begin_enter(thread, function, caller);
    stf_encoder_finish(&thread->stream.encoder, STF_ENTER, vt_clock_ticks(), NULL);
    stf_encoder_publish(&thread->stream.encoder);
}

/* For a call that began at `ticks`, or at the thread's last event if that was later. */
void vt_enter_at(struct vt_thread *thread, uint32_t function, const void *caller, uint64_t ticks);

VT_INLINE void vt_leave(struct vt_thread *thread)
{
    VT_RECORD(thread, STF_LEAVE, 0);
}

/* Instead of vt_enter(), for a call that may find nothing. End it with vt_leave() if it found
 * something, else with vt_poll_failed(), which only counts it. */
void vt_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller);
void vt_poll_failed(struct vt_thread *thread);

#endif
