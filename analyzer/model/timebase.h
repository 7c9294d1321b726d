/* Maps the ticks of each host to nanoseconds on one clock, as docs/format.md describes. */
#ifndef VT_ANALYZER_MODEL_TIMEBASE_H
#define VT_ANALYZER_MODEL_TIMEBASE_H

#include "util/array.h"
#include "util/clock.h"
#include "util/map.h"

/* From `ticks` on, time runs at `slope` nanoseconds a tick. */
struct time_segment {
    int64_t ticks, ns;
    double slope;
};

struct timebase {
    struct vt_clock_sample first, last;
    size_t samples;
    double tick_ns;
    VT_ARRAY(struct time_segment) segments; /* the first one also reaches back */
};

/* All zeros is empty. */
struct timebases {
    VT_ARRAY(struct timebase *) all;
    struct vt_map by_clock;
    int64_t realtime_offset; /* added to a time, gives the time of day */
};

struct timebase *timebases_get(struct timebases *timebases, uint64_t clock);
void timebase_add_sample(struct timebase *timebase, struct vt_clock_sample sample);
void timebase_add_sync(struct timebase *timebase, int64_t ticks, int64_t reference_ns);

/* Builds the maps, once everything has been added. `reference` is rank 0's, or NULL. */
void timebases_finish(struct timebases *timebases, const struct timebase *reference);

/* Makes the time `origin` the new 0. */
void timebases_shift(struct timebases *timebases, int64_t origin);
void timebases_release(struct timebases *timebases);

/* Rounds, and keeps the nonsense of a damaged trace within range. */
VT_INLINE int64_t time_scale(int64_t ticks, double slope)
{
    const double limit = 0x1p60;
    double ns = (double)ticks * slope;
    ns = ns < limit ? ns : limit;
    ns = ns > -limit ? ns : -limit;
    return (int64_t)(ns + __builtin_copysign(0.5, ns));
}

/* `*segment` is where the search starts and ends; ticks must not run backwards between calls. */
VT_INLINE int64_t timebase_time(const struct timebase *timebase, size_t *segment, uint64_t ticks)
{
    const struct time_segment *at = &timebase->segments.items[*segment];
    for (; *segment + 1 < timebase->segments.count && (int64_t)ticks >= at[1].ticks; at++)
        ++*segment;
    return at->ns + time_scale((int64_t)ticks - at->ticks, at->slope);
}

#endif
