#include "checker/facts/memory/checksum.h"

#include "autoconfig.h"
#include "util/hash.h"

#ifdef HAVE_XXHASH
#define XXH_INLINE_ALL
#include <xxhash.h>
#else
#include <zlib.h>
#endif

/* The bytes are summed in blocks of this size, so that scattered ones can be gathered first. */
enum {
    BLOCK = 16384
};

static uint64_t sum_block(const void *data, size_t size)
{
#ifdef HAVE_XXHASH
#ifdef __x86_64__
    if (size > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2"))
        return checker_checksum_block_avx2(data, size);
#endif
    return XXH3_64bits(data, size);
#else
    return crc32_z(0, data, size);
#endif
}

static uint64_t sum_blocks(uint64_t sum, const char *data, size_t size)
{
    for (size_t done = 0; done < size; done += BLOCK)
        sum = vt_hash_add(sum, sum_block(data + done, size - done < BLOCK ? size - done : BLOCK));
    return sum;
}

struct gatherer {
    uint64_t sum;
    size_t filled;
    char block[BLOCK];
};

static void gather(void *context, char *start, size_t length)
{
    struct gatherer *gatherer = context;
    while (length >= BLOCK - gatherer->filled) {
        size_t part = BLOCK - gatherer->filled;
        if (part < BLOCK)
            memcpy(gatherer->block + gatherer->filled, start, part);
        gatherer->sum = sum_blocks(gatherer->sum, part < BLOCK ? gatherer->block : start, BLOCK);
        gatherer->filled = 0;
        start += part;
        length -= part;
    }
    memcpy(gatherer->block + gatherer->filled, start, length);
    gatherer->filled += length;
}

/* Apart, so that dense buffers do not pay for its stack frame. */
static __attribute__((noinline)) uint64_t sum_scattered(const struct checker_region *region,
                                                        int64_t bytes)
{
    struct gatherer gatherer;
    gatherer.sum = gatherer.filled = 0;
    checker_region_visit(region, bytes, gather, &gatherer);
    return sum_blocks(gatherer.sum, gatherer.block, gatherer.filled);
}

uint64_t checker_checksum(const struct checker_region *region, int64_t bytes)
{
    if (!checker_region_is_dense(region))
        return sum_scattered(region, bytes);
    return sum_blocks(0, checker_pointer(region->base + region->layout->low), (size_t)bytes);
}
