/* Takes CUPTI's records of kernels, copies and memsets. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_ACTIVITY_H
#define VT_COLLECTOR_SOURCES_CUPTI_ACTIVITY_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Returns an enum cupti_result. */
int cupti_activity_enable(void);

/* Writes the work that has finished, and notes what has not. If the process `is_ending`, that is
 * given up. One thread at a time; do not hold vt_lock(). */
void cupti_activity_flush(bool is_ending);

#pragma GCC visibility pop

#endif
