#include "checker/facts/memory/checksum.h"

#include "util/checksum.h"

#include <string.h>

struct gatherer {
    uint64_t sum;
    size_t filled;
    char block[VT_CHECKSUM_BLOCK];
};

static void gather(void *context, char *start, size_t length)
{
    struct gatherer *gatherer = context;
    while (length >= VT_CHECKSUM_BLOCK - gatherer->filled) {
        size_t part = VT_CHECKSUM_BLOCK - gatherer->filled;
        if (part < VT_CHECKSUM_BLOCK)
            memcpy(gatherer->block + gatherer->filled, start, part);
        gatherer->sum = vt_checksum(
            gatherer->sum, part < VT_CHECKSUM_BLOCK ? gatherer->block : start, VT_CHECKSUM_BLOCK);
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
    return vt_checksum(gatherer.sum, gatherer.block, gatherer.filled);
}

uint64_t checker_checksum(const struct checker_region *region, int64_t bytes)
{
    if (!checker_region_is_dense(region))
        return sum_scattered(region, bytes);
    return vt_checksum(0, checker_pointer(region->base + region->layout->low), (size_t)bytes);
}
