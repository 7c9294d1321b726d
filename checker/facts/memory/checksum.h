/* The checksum of a buffer, by its datatype. */
#ifndef VT_CHECKER_FACTS_MEMORY_CHECKSUM_H
#define VT_CHECKER_FACTS_MEMORY_CHECKSUM_H

#include "checker/facts/types/layout.h"

/* Of the region's first `bytes` bytes. It depends on those bytes alone, not on their layout. */
uint64_t checker_checksum(const struct checker_region *region, int64_t bytes);

#endif
