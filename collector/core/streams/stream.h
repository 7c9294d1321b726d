/* A stream and the blocks that it fills. The owner writes its block without a lock and without
 * asking whether the trace is open: once recording has stopped, the block is scratch memory.
 * Anyone who needs the owner's attention alerts the stream, which makes its next record take the
 * slow path. A diverted stream takes it always: its records are filtered. */
#ifndef VT_COLLECTOR_CORE_STREAMS_STREAM_H
#define VT_COLLECTOR_CORE_STREAMS_STREAM_H

#include "collector/core/streams/lock.h"
#include "stf/encoder.h"

/* A half of a block is full with this many bytes left: enough for the open polls and a few records.
 */
#define VT_STREAM_MARGIN 1024

struct vt_held_block;

struct vt_stream {
    /* While the shapes end below this, both halves have their margin free. It is moved up several
     * times in a block, and is NULL in a stream that is alerted or diverted. */
    uint8_t *limit;
    bool is_alerted, is_diverted;
    uint64_t token; /* for vt_block_token() */
    uint32_t id;
    uint32_t block_number; /* as in its header, which can be lost */
    bool is_scratch;
    struct stf_live_header *move_to; /* where the block goes on when the owner next looks */
    struct vt_held_block *oldest_held, *newest_held; /* full, and not flushed: AUTOFLUSH off */
    struct vt_stream *next;
    struct stf_encoder encoder;
};

/* Creates stream 0, which holds the definitions. */
void vt_streams_start(void);

/* Gives a zeroed stream its first block and, unless that is set to a free one, the lowest free id.
 * False without memory, or if recording has stopped. A stream is never freed. */
bool vt_stream_add(struct vt_stream *stream);

/* With vt_lock() held. */
bool vt_stream_exists(uint32_t id);

/* With vt_lock() held: stream 0 with room for `needed` bytes, or NULL if it takes no more. */
struct stf_encoder *vt_definitions_encoder(size_t needed);

/* The same with room for one record, for a signal handler that will end the process. It never
 * flushes, and drops a definition that the signal interrupted. */
struct stf_encoder *vt_definitions_encoder_when_dying(void);

/* For the owner, with no polls open: makes sure that the margin is free, and sets the limit.
 * Returns whether it had to flush. */
bool vt_stream_make_room(struct vt_stream *stream);

VT_INLINE bool vt_stream_is_alerted(const struct vt_stream *stream)
{
    return __atomic_load_n(&stream->is_alerted, __ATOMIC_RELAXED);
}

VT_INLINE void vt_stream_alert(struct vt_stream *stream)
{
    __atomic_store_n(&stream->is_alerted, true, __ATOMIC_RELAXED);
    __atomic_store_n(&stream->limit, NULL, __ATOMIC_RELEASE);
}

VT_INLINE bool vt_stream_is_diverted(const struct vt_stream *stream)
{
    return __atomic_load_n(&stream->is_diverted, __ATOMIC_RELAXED);
}

/* For the owner: whether the margin is free, no polls are open and nobody needs its attention. */
VT_INLINE bool vt_stream_is_ready(const struct vt_stream *stream)
{
    return !vt_stream_is_alerted(stream) && stf_encoder_room(&stream->encoder) > VT_STREAM_MARGIN;
}

/* From now on every record of every stream takes the slow path. */
void vt_streams_divert(void);

/* For the owner: drops all its records. False, with nothing dropped, if a block has been filled. */
bool vt_stream_empty(struct vt_stream *stream);

/* For the owner, with no polls open: writes out the block as it is, and the held ones of all
 * streams, which can then be filled again. */
void vt_stream_flush(struct vt_stream *stream);

/* With vt_lock() held: moves all blocks to the live file, now that the data file is open. `own` is
 * the calling thread's stream, or NULL. */
void vt_streams_open(uint64_t run, uint32_t rank, struct vt_stream *own);

/* With vt_lock() held: writes what all streams hold, even those of running threads, and stops
 * recording. Returns whether all is in the data file, so that the live file may go. */
bool vt_streams_close(void);

/* With vt_lock() held, also in a signal handler: if the live file is in a temporary folder, which
 * may not outlast the process, writes its blocks to the data file. */
void vt_streams_save_when_dying(void);

void vt_streams_stop(void);

/* With vt_lock() held for good: every thread blocks at its next record. */
void vt_streams_freeze(void);

/* In a forked child: stops without touching a block that the parent shares. */
void vt_streams_abandon(struct vt_stream *own);

#endif
