/* The clock that stamps events: the CPU's counter where the kernel trusts it, else the monotonic
 * clock. Low bits are dropped until a tick is just under VT_CLOCK_RESOLUTION_NS, since noise does
 * not compress. */
#ifndef VT_UTIL_CLOCK_H
#define VT_UTIL_CLOCK_H

#include "util/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define VT_CLOCK_RESOLUTION_NS 40

enum vt_clock_source {
    VT_CLOCK_BEST,
    VT_CLOCK_COUNTER, /* the monotonic clock where the CPU has none that we can read */
    VT_CLOCK_MONOTONIC,
    VT_CLOCK_TIME_OF_DAY
};

struct vt_clock {
    bool use_counter; /* for every event */
    unsigned shift;
    enum vt_clock_source source; /* never VT_CLOCK_BEST */
    int64_t skip;                /* readings that repeat the one before */
};

extern struct vt_clock vt_clock;

/* One instant on all three clocks. */
struct vt_clock_sample {
    uint64_t ticks;
    int64_t monotonic_ns;
    int64_t realtime_ns;
};

/* Chooses the resolution. Call once, before vt_clock_ticks(). */
void vt_clock_init(enum vt_clock_source source, int64_t skip);

/* Equal in processes whose ticks can be compared directly. */
uint64_t vt_clock_identity(void);

struct vt_clock_sample vt_clock_sample(void);

static inline int64_t vt_clock_ns(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Seconds on the monotonic clock, for time-outs. */
static inline double vt_clock_seconds(void)
{
    return (double)vt_clock_ns(CLOCK_MONOTONIC) * 1e-9;
}

uint64_t vt_clock_ticks_slowly(void);

VT_INLINE uint64_t vt_clock_ticks(void)
{
#ifdef __x86_64__
    if (VT_LIKELY(vt_clock.use_counter))
        return __builtin_ia32_rdtsc() >> vt_clock.shift;
#endif
    return vt_clock_ticks_slowly();
}

#endif
