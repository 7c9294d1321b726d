/* A strip tells, bin by bin, how much time went to which state. Bin n begins at n << shift
 * nanoseconds, so the bins of any two strips nest. */
#ifndef VT_VIEWER_STRIP_H
#define VT_VIEWER_STRIP_H

#include "util/must.h"

struct grid {
    unsigned shift;
    int64_t first, count; /* of bins */
};

/* The finest grid that covers the interval with about `most_bins` bins or fewer. */
struct grid grid_covering(int64_t start, int64_t end, int64_t most_bins, unsigned least_shift);

struct part {
    uint32_t state;
    float time;
};

struct strip {
    struct grid grid;
    VT_ARRAY(uint32_t) ends; /* by bin: where its parts end */
    VT_ARRAY(struct part) parts;
};

static inline size_t strip_bin_start(const struct strip *strip, size_t bin)
{
    return bin > 0 ? strip->ends.items[bin - 1] : 0;
}

void strip_release(struct strip *strip);

/* Sums up one bin. All zeros is ready for use. */
struct mixer {
    VT_ARRAY(int64_t) sums; /* by state; reserve room before adding to one */
    VT_ARRAY(uint32_t) used;
};

VT_INLINE void mixer_add(struct mixer *mixer, uint32_t state, int64_t time)
{
    int64_t *sum = &mixer->sums.items[state];
    if (VT_UNLIKELY(*sum == 0) && time > 0)
        MUST_PUSH(&mixer->used, state);
    *sum += time;
}

/* Appends the bin to `strip`. Of many states, the briefest are joined as STATE_OTHERS. */
void mixer_pour(struct mixer *mixer, struct strip *strip);
void mixer_release(struct mixer *mixer);

struct strip strip_coarsen(const struct strip *strip, struct grid grid);

/* Unlike parts, these are neither rounded nor joined, so it makes no difference which process has
 * added up which strips. */
struct bin_sum {
    uint32_t bin, state;
    int64_t time;
};

typedef VT_ARRAY(struct bin_sum) bin_sums;

/* Appends the sums of strips whose bins are no wider than those of `grid`. The grid's first bin
 * gets the number `first_bin`. */
void strips_add_up(const struct strip *const *strips, size_t count, struct grid grid,
                   size_t first_bin, bin_sums *sums);

/* Takes those sums, in the order of their bins, from `*position` on, and moves that past them. */
struct strip strip_of_sums(const bin_sums *sums, size_t *position, struct grid grid,
                           size_t first_bin);

#endif
