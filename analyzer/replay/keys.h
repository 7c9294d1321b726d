/* What both replays pair operations by, so that they cannot disagree. */
#ifndef VT_ANALYZER_REPLAY_KEYS_H
#define VT_ANALYZER_REPLAY_KEYS_H

#include "analyzer/model/operation.h"
#include "util/hash.h"
#include "util/map.h"

/* The same for a send and for the receives that it can match. */
VT_INLINE uint64_t keys_channel(const struct operation *operation)
{
    uint64_t own = operation->rank;
    uint64_t peer = (uint64_t)operation->peer;
    uint64_t ends = operation->kind == STF_SEND ? own << 32 | peer : peer << 32 | own;
    uint64_t label = (uint64_t)operation->comm << 33 ^ (uint64_t)operation->tag << 1 ^
                     ((operation->flags & STF_PARTITIONED) != 0);
    return vt_hash_add(ends, label);
}

/* The same, or 0 for a send, receive or probe that can have no partner by counting. */
VT_INLINE uint64_t keys_open_channel(const struct trace *trace, const struct operation *operation)
{
    bool has_none = operation->kind == STF_PROBE || operation->voided || operation->peer < 0 ||
                    operation->tag == STF_ANY ||
                    trace->processes.items[operation->peer].thread_count == 0;
    return VT_UNLIKELY(has_none) ? 0 : keys_channel(operation);
}

/* Takes the operation after `before` out of its channel's ring, whose last one `entry` holds. */
VT_INLINE struct operation *keys_unqueue(struct vt_map *channels, struct vt_map_entry *entry,
                                         struct operation *before)
{
    struct operation *taken = before->next;
    before->next = taken->next;
    if (taken == before)
        vt_map_erase(channels, entry);
    else if (taken == entry->pointer)
        entry->pointer = before;
    taken->queued = false;
    taken->next = NULL;
    return taken;
}

/* Names a sequence of collectives: those of a communicator, a persistent request, a window or a
 * file. */
static inline uint64_t keys_sequence(uint32_t comm, int64_t persistent, uint32_t object)
{
    return vt_hash_add((uint64_t)object << 32 | comm, (uint64_t)persistent);
}

/* The sequence that an operation belongs to, or 0 if it has no other members. `persistent` is the
 * key of a COLLECTIVE record. */
VT_INLINE uint64_t keys_sequence_of(const struct operation *operation, int64_t persistent)
{
    if (operation->kind == STF_COLLECTIVE)
        return keys_sequence(operation->comm, persistent, 0);
    if (operation->kind == STF_RMA_SYNC &&
        (operation->type == STF_WIN_FENCE || operation->type == STF_WIN_FREE))
        return keys_sequence(0, -1, operation->object);
    if (operation->kind == STF_IO && operation->flags & STF_COLLECTIVE_IO)
        return keys_sequence(0, -2, operation->object);
    return 0;
}

/* The sequence, of `rank` alone, in which the SKIPPED record with those keys passes over some. */
static inline uint64_t keys_skipped(uint32_t rank, const int64_t *keys)
{
    enum {
        RECORD,
        WINDOW,
        COMM,
        PEER,
        TAG,
        FLAGS,
        FILE_ID
    };
    if (keys[RECORD] == STF_COLLECTIVE)
        return keys_sequence((uint32_t)keys[COMM], keys[TAG], 0) + rank;
    if (keys[RECORD] == STF_RMA_SYNC)
        return keys_sequence(0, -1, (uint32_t)keys[WINDOW]) + rank;
    if (keys[RECORD] == STF_IO)
        return keys_sequence(0, -2, (uint32_t)keys[FILE_ID]) + rank;
    const struct operation like = {.kind = keys[RECORD] == STF_SEND ? STF_SEND : STF_POST,
                                   .rank = rank,
                                   .comm = (uint32_t)keys[COMM],
                                   .peer = (int32_t)keys[PEER],
                                   .tag = keys[TAG],
                                   .flags = keys[FLAGS]};
    return keys_channel(&like) + like.kind;
}

/* Whether such a record counts receives. */
static inline bool keys_skips_receives(const int64_t *keys)
{
    return keys[0] != STF_SEND && keys[0] != STF_COLLECTIVE && keys[0] != STF_RMA_SYNC &&
           keys[0] != STF_IO;
}

#endif
