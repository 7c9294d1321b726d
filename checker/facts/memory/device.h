/* Tells the memory of a GPU from the host's. Managed memory counts as the GPU's, since a read would
 * move it; pinned memory is the host's. The caller holds the engine's lock. Keeps errno. Uses no
 * MPI type. */
#ifndef VT_CHECKER_FACTS_MEMORY_DEVICE_H
#define VT_CHECKER_FACTS_MEMORY_DEVICE_H

#include "checker/facts/types/layout.h"

bool checker_device_owns(int64_t address);

/* Whether it owns a part of the region, which must not be empty. A contiguous region is all where
 * its first byte is. */
bool checker_device_owns_part(const struct checker_region *region);

#endif
