/* The samples of one counter on one thread, thinned so that a plot of them looks the same. */
#ifndef VT_VIEWER_CURVE_H
#define VT_VIEWER_CURVE_H

#include "util/must.h"

struct point {
    int64_t time;
    double value;
};

struct curve {
    uint32_t counter;
    bool thinned;
    VT_ARRAY(struct point) points;
};

/* Adds a point that is no earlier than the last. Of each bin of 1 << shift nanoseconds, the lowest,
 * the highest and the last point stay. */
void curve_add(struct curve *curve, struct point point, unsigned shift);

/* The number of points before `time`. */
size_t curve_before(const struct curve *curve, int64_t time);

#endif
