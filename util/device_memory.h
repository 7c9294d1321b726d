/* Tells the memory of a GPU from the host's. Managed memory counts as the GPU's, since a read would
 * move it; pinned memory is the host's. Both are thread-safe and keep errno. */
#ifndef VT_UTIL_DEVICE_MEMORY_H
#define VT_UTIL_DEVICE_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

/* A quick first test: false while no GPU's driver is loaded. */
bool vt_device_may_own(uintptr_t address);

bool vt_device_owns(uintptr_t address);

#endif
