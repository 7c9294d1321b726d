/* A hash map from 64-bit keys to non-zero words. Not thread-safe. All zeros is the empty map. */
#ifndef VT_UTIL_MAP_H
#define VT_UTIL_MAP_H

#include "util/hash.h"

#include <stdbool.h>

struct vt_map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    }; /* zero in a free entry */
};

/* To visit every value, walk `entries[0..capacity)` and skip the free ones. */
struct vt_map {
    struct vt_map_entry *entries;
    size_t capacity; /* zero or a power of two */
    size_t count;
};

static inline size_t vt_map_home(const struct vt_map *map, uint64_t key)
{
    return (size_t)(key * VT_HASH_MULTIPLIER >> 32) & (map->capacity - 1);
}

/* The entry that holds `key`, or NULL. Valid until the map is changed. */
static inline struct vt_map_entry *vt_map_find(const struct vt_map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    for (size_t i = vt_map_home(map, key); map->entries[i].number != 0;
         i = (i + 1) & (map->capacity - 1)) {
        if (map->entries[i].key == key)
            return &map->entries[i];
    }
    return NULL;
}

static inline void *vt_map_get(const struct vt_map *map, uint64_t key)
{
    const struct vt_map_entry *entry = vt_map_find(map, key);
    return entry ? entry->pointer : NULL;
}

static inline uint64_t vt_map_get_number(const struct vt_map *map, uint64_t key)
{
    const struct vt_map_entry *entry = vt_map_find(map, key);
    return entry ? entry->number : 0;
}

/* Adds or replaces a value, which must not be zero. False without memory. */
bool vt_map_put_number(struct vt_map *map, uint64_t key, uint64_t number);

static inline bool vt_map_put(struct vt_map *map, uint64_t key, void *pointer)
{
    return vt_map_put_number(map, key, (uintptr_t)pointer);
}

/* Removes an entry that vt_map_find() returned. */
void vt_map_erase(struct vt_map *map, struct vt_map_entry *entry);

/* Removes `key` and returns its pointer, or NULL if it was absent. */
void *vt_map_remove(struct vt_map *map, uint64_t key);

/* Releases the table, not the values, and leaves the map empty. */
void vt_map_clear(struct vt_map *map);

#endif
