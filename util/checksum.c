#include "util/checksum.h"

#include "util/hash.h"

#ifdef HAVE_XXHASH
#define XXH_INLINE_ALL
#include <xxhash.h>
#else
#include <zlib.h>
#endif

static uint64_t sum_block(const void *data, size_t size)
{
#ifdef HAVE_XXHASH
#ifdef __x86_64__
    if (size > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2"))
        return vt_checksum_block_avx2(data, size);
#endif
    return XXH3_64bits(data, size);
#else
    return crc32_z(0, data, size);
#endif
}

uint64_t vt_checksum(uint64_t sum, const char *data, size_t size)
{
    for (size_t done = 0; done < size; done += VT_CHECKSUM_BLOCK)
        sum = vt_hash_add(sum, sum_block(data + done, size - done < VT_CHECKSUM_BLOCK
                                                          ? size - done
                                                          : VT_CHECKSUM_BLOCK));
    return sum;
}
