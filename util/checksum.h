/* The checksum of a payload: XXH3 where the build has xxHash, else zlib's CRC-32. */
#ifndef VT_UTIL_CHECKSUM_H
#define VT_UTIL_CHECKSUM_H

#include "autoconfig.h"

#include <stddef.h>
#include <stdint.h>

#ifdef HAVE_XXHASH
#define VT_CHECKSUM_NAME "XXH3"
#else
#define VT_CHECKSUM_NAME "CRC-32"
#endif

enum {
    VT_CHECKSUM_BLOCK = 16384
};

/* Adds bytes to `sum`, which starts as 0. To add whole blocks in turn is the same as to add them at
 * once, so scattered bytes can be gathered first. */
uint64_t vt_checksum(uint64_t sum, const char *data, size_t size);

/* XXH3 for a CPU that has AVX2. Only in builds with xxHash. */
uint64_t vt_checksum_block_avx2(const void *data, size_t size);

#endif
