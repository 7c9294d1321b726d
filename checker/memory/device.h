/* Telling host memory from a GPU's, without a GPU library. Not thread-safe. Uses no MPI type. */
#ifndef VT_CHECKER_MEMORY_DEVICE_H
#define VT_CHECKER_MEMORY_DEVICE_H

#include "checker/types/layout.h"

/* Whether the process has loaded the driver library of a GPU. */
bool checker_device_present(void);

/* False if there is a GPU and the span is not known to be ordinary memory. Device memory shows in
 * the process as nothing, as a range that cannot be read, or as a mapping of a device file; managed
 * memory, which a read would move, as the last. */
bool checker_device_may_read(struct checker_span span);

#endif
