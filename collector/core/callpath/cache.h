/* A thread's call paths so far, so that a path is unwound only once.
 *
 * A walk depends on its start and on the words that it reads, and each word decides where the next
 * one lies. So to compare those words in order is as exact as to unwind again, also with frames of
 * variable size, and never reads a stack that is gone. Paths with the same start form a tree:
 *
 *   (caller, stack pointer, instruction) -> word, word, word, word, end: site 7
 *                                                        |
 *                                     (that word, its other value) -> word, word, end: site 9
 *
 * Each step in that tree waits for memory. So a path also holds the words before its branch, and
 * notes which path came after it; that one is fetched ahead and tried first.
 */
#ifndef VT_COLLECTOR_CORE_CALLPATH_CACHE_H
#define VT_COLLECTOR_CORE_CALLPATH_CACHE_H

#include "collector/core/callpath/unwind.h"
#include "util/modules.h"

#include <stdatomic.h>

enum {
    VT_PATH_BUCKET_BITS = 12,
    VT_PATH_BYTES_AHEAD = 384
};

struct vt_path {
    uint64_t key;              /* a hash of its start, or of its last branch */
    struct vt_path *next;      /* in the bucket */
    uint64_t start_key;        /* a hash of its start */
    struct vt_path *successor; /* itself at first */
    struct vt_word words[];    /* the last is the end: the address of `never`, and the site */
};

struct vt_path_memory;

/* All zeros is empty. */
struct vt_paths {
    uintptr_t registers[VT_SAVED_REGISTERS]; /* at the latest start */
    uintptr_t never;                         /* holds what no site is */
    uint32_t unload_count;
    struct vt_path *last; /* that was found, or NULL */
    struct vt_path_memory *memory, *current;
    struct vt_path *buckets[1 << VT_PATH_BUCKET_BITS];
};

VT_INLINE struct vt_path **vt_paths_bucket(struct vt_paths *paths, uint64_t key)
{
    return &paths->buckets[key >> (64 - VT_PATH_BUCKET_BITS)];
}

VT_INLINE struct vt_path *vt_paths_get(struct vt_paths *paths, uint64_t key)
{
    struct vt_path *path = *vt_paths_bucket(paths, key);
    while (VT_LIKELY(path != NULL) && VT_UNLIKELY(path->key != key))
        path = path->next;
    return path;
}

/* Other code may have taken the place of a library that was unloaded. */
VT_INLINE bool vt_paths_are_current(const struct vt_paths *paths)
{
    return VT_LIKELY(paths->unload_count ==
                     atomic_load_explicit(&vt_unload_count, memory_order_relaxed));
}

VT_INLINE uint64_t vt_site_key(const void *caller)
{
    return (uintptr_t)caller * VT_HASH_MULTIPLIER;
}

VT_INLINE uint64_t vt_path_key(struct vt_start start, const void *caller, struct vt_levels levels)
{
    uint64_t selection;
    _Static_assert(sizeof levels == sizeof selection, "both numbers count");
    memcpy(&selection, &levels, sizeof selection);
    uint64_t key = (start.instruction * VT_HASH_MULTIPLIER + selection) * VT_HASH_MULTIPLIER;
    return ((key + start.stack_pointer) * VT_HASH_MULTIPLIER + (uintptr_t)caller) *
           VT_HASH_MULTIPLIER;
}

/* The first word that the stack does not have, which at the latest is the end. */
VT_INLINE const struct vt_word *vt_words_compare(const struct vt_word *word)
{
#pragma GCC unroll 8
    while (*word->address == word->value)
        word++;
    return word;
}

/* vt_paths_find() by the tree. */
const struct vt_word *vt_paths_search(struct vt_paths *paths, uint64_t key);

VT_INLINE void vt_paths_expect_after(struct vt_paths *paths, struct vt_path *path)
{
    paths->last = path;
    const char *expected = (const char *)path->successor;
#pragma GCC unroll 8
    for (int offset = 0; offset < VT_PATH_BYTES_AHEAD; offset += 64)
        __builtin_prefetch(expected + offset);
}

/* The end of the path that the stack has now, whose value is the site. NULL if the path is new. */
VT_INLINE const struct vt_word *vt_paths_find(struct vt_paths *paths, uint64_t key)
{
    struct vt_path *last = paths->last;
    if (VT_LIKELY(last != NULL) && vt_paths_are_current(paths)) {
        struct vt_path *guess = last->successor->start_key == key ? last->successor : last;
        if (VT_LIKELY(guess->start_key == key)) {
            const struct vt_word *word = vt_words_compare(guess->words);
            if (VT_LIKELY(word->address == &paths->never)) {
                vt_paths_expect_after(paths, guess);
                return word;
            }
        }
    }
    return vt_paths_search(paths, key);
}

/* The same for the call site alone, which depends on no word. */
VT_INLINE const struct vt_word *vt_paths_find_site(struct vt_paths *paths, const void *caller)
{
    const struct vt_path *path =
        vt_paths_are_current(paths) ? vt_paths_get(paths, vt_site_key(caller)) : NULL;
    return path ? path->words : NULL;
}

struct vt_new_path {
    uint32_t site;
    bool was_named; /* names had to be looked up, which takes long */
};

/* Defines and remembers the path that was not found. `start` is zero for vt_paths_find_site().
 * `caller` may be a line of a script, or NULL. Keeps errno; do not hold vt_lock(). */
struct vt_new_path vt_paths_learn(struct vt_paths *paths, struct vt_start start, const void *caller,
                                  struct vt_levels levels);

#endif
