/* What is known of each instrumented function, and when it is throttled. Thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_INSTRUMENT_FUNCTIONS_H
#define VT_COLLECTOR_SOURCES_INSTRUMENT_FUNCTIONS_H

#include "collector/core/events/record.h"

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

struct instrumented {
    const void *address;
    struct instrumented *_Atomic next;
    uint32_t id;
    bool may_throttle;
    _Atomic uint32_t open; /* recorded calls that have not returned, plus a bit once throttled */
    _Atomic uint64_t calls, ticks; /* since they were last judged */
};

/* Names the function at its first use, which can take milliseconds. NULL without memory. */
struct instrumented *instrumented_find(struct vt_thread *thread, const void *address);

/* Whether to record a call. If so, instrumented_end() must follow. */
bool instrumented_begin(struct instrumented *function);

/* `counts` is false for a call whose `ticks` say nothing, since it was not in the trace. */
void instrumented_end(struct instrumented *function, uint64_t ticks, bool counts);

#pragma GCC visibility pop

#endif
