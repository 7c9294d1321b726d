/* The checksum of a payload: XXH3 where the build has xxHash, else zlib's CRC-32. */
#ifndef VT_CHECKER_FACTS_MEMORY_CHECKSUM_H
#define VT_CHECKER_FACTS_MEMORY_CHECKSUM_H

#include "checker/facts/types/layout.h"

/* Of the region's first `bytes` bytes. It depends on those bytes alone, not on their layout. */
uint64_t checker_checksum(const struct checker_region *region, int64_t bytes);

/* XXH3 for a CPU that has AVX2. Only in builds with xxHash. */
uint64_t checker_checksum_block_avx2(const void *data, size_t size);

#endif
