/* What the times of a main loop's steps show: warming up, steps that stand out, and drift. Trifles
 * and noise show nothing. */
#ifndef VT_ANALYZER_ITERATIONS_TRENDS_H
#define VT_ANALYZER_ITERATIONS_TRENDS_H

#include "analyzer/iterations/main_loop.h"

enum {
    TRENDS_MOST_SLOW_STEPS = 3
};

struct trends {
    int64_t warm_up_steps; /* the first ones, which are much slower than those after them */
    int64_t steady_begin, steady_end;
    int64_t usual; /* the median time of a steady step */

    /* The worst first. */
    size_t slow_count, unlisted_slow_count;
    struct slow_step {
        int64_t number, start, time;
        int64_t usual; /* of the steps around it */
    } slow[TRENDS_MOST_SLOW_STEPS];

    bool drifts;
    int64_t early, late; /* the medians of the first and the last quarter of the steady steps */
};

/* The loop must have a step. */
struct trends trends_of(const struct main_loop *loop);

#endif
