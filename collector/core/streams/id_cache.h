/* Remembers recent ids by a 64-bit hash of what they stand for, so that the hot path finds them
 * without a lock. An entry can be displaced at any time. */
#ifndef VT_COLLECTOR_CORE_STREAMS_ID_CACHE_H
#define VT_COLLECTOR_CORE_STREAMS_ID_CACHE_H

#include "util/compiler.h"

#include <stdint.h>

enum {
    VT_ID_CACHE_SIZE = 1 << 12
};

/* `check` is the hash combined with the id, so halves of two racing writes match no hash. */
struct vt_id_cache {
    struct vt_id_cache_entry {
        uint64_t check, id;
    } entries[VT_ID_CACHE_SIZE];
};

/* 0 if the hash is not known. */
VT_INLINE uint32_t vt_id_cache_get(const struct vt_id_cache *cache, uint64_t hash)
{
    const struct vt_id_cache_entry *entry = &cache->entries[hash % VT_ID_CACHE_SIZE];
    uint64_t id = __atomic_load_n(&entry->id, __ATOMIC_RELAXED);
    return __atomic_load_n(&entry->check, __ATOMIC_ACQUIRE) == (hash ^ id) ? (uint32_t)id : 0;
}

/* Returns `id`. */
static inline uint32_t vt_id_cache_put(struct vt_id_cache *cache, uint64_t hash, uint32_t id)
{
    struct vt_id_cache_entry *entry = &cache->entries[hash % VT_ID_CACHE_SIZE];
    __atomic_store_n(&entry->id, id, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->check, hash ^ id, __ATOMIC_RELEASE);
    return id;
}

#endif
