/* Whether a buffer is in a GPU's memory. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_MEMORY_DEVICE_H
#define VT_CHECKER_FACTS_MEMORY_DEVICE_H

#include "checker/facts/types/layout.h"
#include "util/device_memory.h"

static inline bool checker_device_owns(int64_t address)
{
    return vt_device_owns((uintptr_t)address);
}

/* Whether it owns a part of the region, which must not be empty. A contiguous region is all where
 * its first byte is. */
bool checker_device_owns_part(const struct checker_region *region);

#endif
