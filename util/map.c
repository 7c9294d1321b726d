#include "util/map.h"

#include <stdlib.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t), "a map value is a pointer or a 64-bit number");

static struct vt_map_entry *entry_for(const struct vt_map *map, uint64_t key)
{
    size_t i = vt_map_home(map, key);
    while (map->entries[i].number != 0 && map->entries[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->entries[i];
}

static bool grow(struct vt_map *map)
{
    struct vt_map grown = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (grown.entries == NULL)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].number != 0)
            *entry_for(&grown, map->entries[i].key) = map->entries[i];
    }
    free(map->entries);
    *map = grown;
    return true;
}

bool vt_map_put_number(struct vt_map *map, uint64_t key, uint64_t number)
{
    if (map->count >= map->capacity / 2 && !grow(map))
        return false;
    struct vt_map_entry *entry = entry_for(map, key);
    map->count += entry->number == 0;
    entry->key = key;
    entry->number = number;
    return true;
}

/* Later entries of the same run move into the hole, so a search never needs a tombstone. */
void vt_map_erase(struct vt_map *map, struct vt_map_entry *entry)
{
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].number != 0; i = (i + 1) & mask) {
        size_t home = vt_map_home(map, map->entries[i].key);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].number = 0;
    map->count--;
}

void *vt_map_remove(struct vt_map *map, uint64_t key)
{
    struct vt_map_entry *entry = vt_map_find(map, key);
    if (entry == NULL)
        return NULL;
    void *pointer = entry->pointer;
    vt_map_erase(map, entry);
    return pointer;
}

void vt_map_clear(struct vt_map *map)
{
    free(map->entries);
    *map = (struct vt_map){0};
}
