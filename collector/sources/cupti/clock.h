/* Converts CUPTI's nanoseconds to the trace's ticks. CUPTI could be given our clock instead, but
 * before version 13.3 it ignores that for a context that exists already. One thread at a time. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_CLOCK_H
#define VT_COLLECTOR_SOURCES_CUPTI_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Reads both clocks. A time before this moment converts to the same ticks from now on. Do not hold
 * vt_lock(). */
void cupti_clock_compare(void);

/* False if the time is well before the first comparison or after the last. */
bool cupti_clock_convert(uint64_t ns, uint64_t *ticks);

#pragma GCC visibility pop

#endif
