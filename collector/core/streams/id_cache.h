/* Remembers recent ids by a 64-bit hash of what they stand for, so that the hot path finds them
 * without a lock. An entry can be displaced at any time. */
#ifndef VT_COLLECTOR_CORE_STREAMS_ID_CACHE_H
#define VT_COLLECTOR_CORE_STREAMS_ID_CACHE_H

#include "util/compiler.h"

#include <stdint.h>

enum {
    VT_MEMO_SIZE = 1 << 12
};

/* `check` is the hash combined with the id, so halves of two racing writes match no hash. */
struct vt_memo {
    struct vt_memo_entry {
        uint64_t check, id;
    } entries[VT_MEMO_SIZE];
};

/* 0 if the hash is not known. */
VT_INLINE uint32_t vt_memo_get(const struct vt_memo *memo, uint64_t hash)
{
    const struct vt_memo_entry *entry = &memo->entries[hash % VT_MEMO_SIZE];
    uint64_t id = __atomic_load_n(&entry->id, __ATOMIC_RELAXED);
    return __atomic_load_n(&entry->check, __ATOMIC_ACQUIRE) == (hash ^ id) ? (uint32_t)id : 0;
}

/* Returns `id`. */
static inline uint32_t vt_memo_put(struct vt_memo *memo, uint64_t hash, uint32_t id)
{
    struct vt_memo_entry *entry = &memo->entries[hash % VT_MEMO_SIZE];
    __atomic_store_n(&entry->id, id, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->check, hash ^ id, __ATOMIC_RELEASE);
    return id;
}

#endif
