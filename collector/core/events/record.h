/* Recording events: the hot path. A thread writes only its own stream, without a lock or a system
 * call, and each record is in the trace when its function returns. Nothing here changes errno.
 *
 * vt_enter(), vt_leave(), vt_push(), vt_pop(), the polls and VT_RECORD() obey filters and pauses
 * by themselves, on the path that a full block takes. Call them in pairs, whatever is hidden. */
#ifndef VT_COLLECTOR_CORE_EVENTS_RECORD_H
#define VT_COLLECTOR_CORE_EVENTS_RECORD_H

#include "collector/core/callpath/cache.h"
#include "collector/core/streams/stream.h"
#include "util/clock.h"

enum {
    VT_LAST_THREAD_INDEX = 65535 /* that a program may ask for */
};

struct vt_thread {
    struct vt_stream stream;
    struct vt_filter *filter;  /* NULL until something is to be left out or counted */
    uint64_t operation_offset; /* not 0 if the filter has left the last operation out */
    uint32_t next_site;        /* from VT_thisloc(), or 0; the filter uses it up */
    bool is_sampled;           /* it reads counters as calls and ranges begin and end */
    struct vt_paths paths;
};

extern VT_THREAD_LOCAL struct vt_thread *vt_current_thread;

/* What PCTRACE asks for, for MPI calls and for all other events. */
extern struct vt_levels vt_call_levels, vt_event_levels;

struct vt_thread *vt_thread_register(void);

/* For a thread without a recorder: asks for the stream of that index. False if another has it. */
bool vt_thread_register_as(int index);

/* Whether the thread with that id of the kernel's has a stream, as one in an MPI call does. */
bool vt_thread_is_registered(int tid);

/* The calling thread's recorder. NULL if it has none and cannot get one. */
VT_INLINE struct vt_thread *vt_thread(void)
{
    struct vt_thread *thread = vt_current_thread;
    return VT_LIKELY(thread != NULL) ? thread : vt_thread_register();
}

/* Writes out the open polls, and flushes if the block is full. */
void vt_make_room(struct vt_thread *thread);

VT_INLINE bool vt_needs_slow_path(const struct vt_thread *thread)
{
    const uint8_t *limit = __atomic_load_n(&thread->stream.limit, __ATOMIC_RELAXED);
    return VT_UNLIKELY((uintptr_t)thread->stream.encoder.shapes >= (uintptr_t)limit);
}

/* Afterwards two records fit in the current block. */
VT_INLINE void vt_reserve(struct vt_thread *thread)
{
    if (VT_UNLIKELY(vt_needs_slow_path(thread)))
        vt_make_room(thread);
}

/* Differs from block to block and from thread to thread, and is never 0. */
VT_INLINE uint64_t vt_block_token(const struct vt_thread *thread)
{
    return thread->stream.token;
}

/* As a time: the moment at which the record is written. */
#define VT_NOW UINT64_C(0)

/* Writes past the filter, into a block that has room. */
VT_INLINE void vt_write_reserved(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                                 const int64_t *fields)
{
    struct stf_encoder *encoder = &thread->stream.encoder;
    if (stf_layout_of(kind).traits & STF_TIMED && ticks == VT_NOW)
        ticks = vt_clock_ticks();
    stf_encoder_put(encoder, kind, ticks, fields);
    stf_encoder_publish(encoder);
}

/* Writes a record of any kind without text, past the filter. */
void vt_write(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks, const int64_t *fields);
#define VT_WRITE(thread, kind, ...) vt_write(thread, kind, VT_NOW, (const int64_t[]){__VA_ARGS__})

/* Notes VeriTrace's own work from `start` until now. */
void vt_write_overhead(struct vt_thread *thread, enum stf_overhead_cause cause, uint64_t start);

void vt_record_slowly(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                      const int64_t *fields);

VT_INLINE void vt_record(struct vt_thread *thread, bool reserved, enum stf_kind kind,
                         uint64_t ticks, const int64_t *fields)
{
    if (VT_LIKELY(reserved ? thread->filter == NULL : !vt_needs_slow_path(thread))) {
        vt_write_reserved(thread, kind, ticks, fields);
        return;
    }
    int64_t copy[STF_MAX_KEYS]; /* so that `fields` can stay in registers */
    const struct stf_layout layout = stf_layout_of(kind);
#pragma GCC unroll 16
    for (int i = 0; i < layout.keys + layout.values; i++)
        copy[i] = fields[i]; /* NOLINT(clang-analyzer-core.*): it cannot fold the layout */
    vt_record_slowly(thread, kind, ticks, layout.keys + layout.values > 0 ? copy : NULL);
}

/* Records an event of a constant `kind`, now. The arguments are its keys, then its values. */
#define VT_RECORD(thread, kind, ...) VT_RECORD_AT(thread, kind, VT_NOW, __VA_ARGS__)
#define VT_RECORD_AT(thread, kind, ticks, ...) \
    vt_record(thread, false, kind, ticks, (const int64_t[]){__VA_ARGS__})
#define VT_RECORD_RESERVED(thread, kind, ...) \
    vt_record(thread, true, kind, VT_NOW, (const int64_t[]){__VA_ARGS__})

/* An operation, for the record that will end it. Number 0 stands for none. */
struct vt_operation {
    uint64_t number;
    uint32_t stream;
};

VT_INLINE struct vt_operation vt_last_operation(const struct vt_thread *thread)
{
    return (struct vt_operation){thread->stream.encoder.operations + thread->operation_offset,
                                 thread->stream.id};
}

/* The keys `owner` and `operation`. Counting back makes them repeat from one iteration to the next.
 */
#define VT_OPERATION_KEYS(thread, operation)                                         \
    VT_LIKELY((operation).stream == (thread)->stream.id) ? 0 : (operation).stream,   \
        (int64_t)(VT_LIKELY((operation).stream == (thread)->stream.id)               \
                      ? (thread)->stream.encoder.operations + 1 - (operation).number \
                      : (operation).number)

/* For a path that is not in the thread's cache. May record the time that its names took, and then
 * reserves anew; so do the next three. */
uint32_t vt_learn_path(struct vt_thread *thread, struct vt_start start, const void *caller,
                       struct vt_levels levels);

/* The innermost site of the calling thread's path, counted from the return address `caller`. */
VT_INLINE uint32_t vt_path_here(struct vt_thread *thread, const void *caller,
                                struct vt_levels levels)
{
    struct vt_start start = vt_start_here(thread->paths.registers);
    const struct vt_word *end = vt_paths_find(&thread->paths, vt_path_key(start, caller, levels));
    return VT_LIKELY(end != NULL) ? (uint32_t)end->value
                                  : vt_learn_path(thread, start, caller, levels);
}

/* The same, out of line. `caller` may be NULL. */
uint32_t vt_path(struct vt_thread *thread, const void *caller, struct vt_levels levels);

/* The site of the return address alone, unless PCTRACE is off. */
uint32_t vt_site(struct vt_thread *thread, const void *return_address);

/* For a call that began at `ticks`, or at the thread's last event if that was later. `levels` hold
 * unless a filter gives others. */
void vt_enter_at(struct vt_thread *thread, uint32_t function, const void *caller,
                 struct vt_levels levels, uint64_t ticks);

/* `function` is from vt_define_function(); `caller` is a return address, or NULL. */
VT_INLINE void vt_enter(struct vt_thread *thread, uint32_t function, const void *caller)
{
    const struct vt_word *end = vt_paths_find_site(&thread->paths, caller);
    if (VT_UNLIKELY(vt_needs_slow_path(thread) || end == NULL ||
                    !vt_levels_are_single(vt_event_levels)))
        vt_enter_at(thread, function, caller, vt_event_levels, VT_NOW);
    else
        vt_write_reserved(thread, STF_ENTER, VT_NOW,
                          (const int64_t[]){function, (int64_t)end->value});
}

/* As vt_enter(), for an MPI call. */
VT_INLINE void vt_enter_call(struct vt_thread *thread, uint32_t function, const void *caller)
{
    if (VT_UNLIKELY(vt_needs_slow_path(thread))) {
        vt_enter_at(thread, function, caller, vt_call_levels, VT_NOW);
        return;
    }
    const int64_t keys[] = {function, vt_path_here(thread, caller, vt_call_levels)};
    vt_write_reserved(thread, STF_ENTER, VT_NOW, keys);
}

VT_INLINE void vt_leave(struct vt_thread *thread)
{
    VT_RECORD(thread, STF_LEAVE, 0);
}

/* Ranges nest within their `lane`, and may cross calls and other lanes. */
void vt_push(struct vt_thread *thread, uint32_t function, const void *caller, uint32_t lane,
             uint32_t colour);

VT_INLINE void vt_pop(struct vt_thread *thread, uint32_t lane)
{
    VT_RECORD(thread, STF_POP, lane);
}

/* Instead of vt_enter(), for a call that may find nothing. End it with vt_leave() if it found
 * something, else with vt_poll_failed(), which only counts it. */
void vt_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller,
                   struct vt_levels levels);
void vt_poll_failed(struct vt_thread *thread);

/* For a poll that has no entry among the open ones. */
void vt_poll_open(struct vt_thread *thread, uint32_t function, uint32_t site);

/* The position of the open polls of a function at a site, or else their number. */
VT_INLINE uint32_t vt_find_polls(const struct stf_live_header *block, uint32_t function,
                                 uint32_t site)
{
    uint32_t i = 0;
    while (i < block->poll_count &&
           (block->polls[i].site != site || block->polls[i].function != function))
        i++;
    return i;
}

VT_INLINE void vt_poll_at(struct vt_thread *thread, uint32_t function, uint32_t site)
{
    struct stf_live_header *block = thread->stream.encoder.block;
    uint32_t i = vt_find_polls(block, function, site);
    if (i == block->poll_count || VT_UNLIKELY(block->polling != 0)) {
        vt_poll_open(thread, function, site);
        return;
    }
    block->polling_since = vt_clock_ticks();
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    block->polling = i + 1;
}

/* As vt_poll_begin(), for an MPI call. */
VT_INLINE void vt_poll_call(struct vt_thread *thread, uint32_t function, const void *caller)
{
    if (VT_UNLIKELY(vt_stream_is_diverted(&thread->stream)))
        vt_poll_begin(thread, function, caller, vt_call_levels);
    else
        vt_poll_at(thread, function, vt_path_here(thread, caller, vt_call_levels));
}

/* Whether the thread has recorded nothing since a poll failed. */
VT_INLINE bool vt_is_polling(const struct vt_thread *thread)
{
    return thread->stream.encoder.block->poll_count > 0;
}

#endif
