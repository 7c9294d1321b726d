#include "viewer/curve.h"

enum {
    KEPT = 3 /* in a bin */
};

void curve_add(struct curve *curve, struct point point, unsigned shift)
{
    size_t count = curve->points.count;
    if (count < KEPT || curve->points.items[count - KEPT].time >> shift != point.time >> shift) {
        MUST_PUSH(&curve->points, point);
        return;
    }
    struct point *bin = &curve->points.items[count - KEPT];
    size_t lowest = 0;
    size_t highest = KEPT - 1;
    for (size_t i = 0; i < KEPT; i++) {
        lowest = bin[i].value < bin[lowest].value ? i : lowest;
        highest = bin[i].value > bin[highest].value ? i : highest;
    }
    bin[0] = bin[MIN(lowest, highest)];
    bin[1] = bin[MAX(lowest, highest)];
    bin[2] = point;
    curve->thinned = true;
}

size_t curve_before(const struct curve *curve, int64_t time)
{
    size_t low = 0;
    for (size_t high = curve->points.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (curve->points.items[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
