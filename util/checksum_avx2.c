/* xxHash picks its vector code when it is compiled, so this file compiles it a second time. */
#include "autoconfig.h"

#if defined HAVE_XXHASH && defined __x86_64__ && !defined __clang__
#pragma GCC target("avx2")
#endif

#include "util/checksum.h"

#ifdef HAVE_XXHASH
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t vt_checksum_block_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}
#endif
