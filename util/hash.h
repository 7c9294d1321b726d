/* Non-cryptographic hashes that give the same value in every process. */
#ifndef VT_UTIL_HASH_H
#define VT_UTIL_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VT_HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* Folds `value` into `hash`. The order of the values matters. */
static inline uint64_t vt_hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash * VT_HASH_MULTIPLIER + value + 1) * VT_HASH_MULTIPLIER;
    hash = (hash ^ hash >> 32) * VT_HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}

static inline uint64_t vt_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t word = 0;
    hash += size;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = vt_hash_add(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return vt_hash_add(hash, word);
}

static inline uint64_t vt_hash_text(uint64_t hash, const char *text)
{
    return vt_hash_bytes(hash, text, strlen(text));
}

#endif
