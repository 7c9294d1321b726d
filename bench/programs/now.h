#ifndef VT_BENCH_NOW_H
#define VT_BENCH_NOW_H

#include <time.h>

/* Seconds on a clock that all processes of a machine share. */
static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
