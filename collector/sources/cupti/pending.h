/* Keeps the trace told which work each stream has not finished, so that a job that is killed while
 * a kernel hangs leaves its name. Thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_PENDING_H
#define VT_COLLECTOR_SOURCES_CUPTI_PENDING_H

#include "collector/sources/cupti/timeline.h"

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Work with a lower `order` was launched earlier. */
void pending_add(const struct gpu_work *work, uint64_t order);

/* What was added since the last call is all that is unfinished now. Work that `is_given_up` will
 * not be heard of again, and so stays unfinished. */
void pending_write(bool is_given_up);

#pragma GCC visibility pop

#endif
