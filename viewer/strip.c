#include "viewer/strip.h"

#include "viewer/states.h"

enum {
    MOST_PARTS = 16, /* in a bin */
    BINS_AT_ONCE = 32
};

struct grid grid_covering(int64_t start, int64_t end, int64_t most_bins, unsigned least_shift)
{
    struct grid grid = {.shift = least_shift};
    while ((end - start) >> grid.shift > most_bins)
        grid.shift++;
    grid.first = start >> grid.shift;
    grid.count = (MAX(end - 1, start) >> grid.shift) - grid.first + 1;
    return grid;
}

void strip_release(struct strip *strip)
{
    free(strip->ends.items);
    free(strip->parts.items);
}

static int compare_sums(const void *left, const void *right, void *context)
{
    const int64_t *sums = context;
    return COMPARE(sums[*(const uint32_t *)right], sums[*(const uint32_t *)left]);
}

void mixer_pour(struct mixer *mixer, struct strip *strip)
{
    int64_t *sums = mixer->sums.items;
    if (mixer->used.count > MOST_PARTS)
        qsort_r(mixer->used.items, mixer->used.count, sizeof(uint32_t), compare_sums, sums);
    int64_t others = 0;
    for (size_t i = 0; i < mixer->used.count; i++) {
        uint32_t state = mixer->used.items[i];
        if (i >= MOST_PARTS || state == STATE_OTHERS)
            others += sums[state];
        else if (state != STATE_NONE)
            MUST_PUSH(&strip->parts, (struct part){state, (float)sums[state]});
        sums[state] = 0;
    }
    if (others > 0)
        MUST_PUSH(&strip->parts, (struct part){STATE_OTHERS, (float)others});
    mixer->used.count = 0;
    MUST_PUSH(&strip->ends, (uint32_t)strip->parts.count);
}

void mixer_release(struct mixer *mixer)
{
    free(mixer->sums.items);
    free(mixer->used.items);
}

/* Where the parts of the strip's bins from `time` on begin. */
static size_t parts_from(const struct strip *strip, int64_t time)
{
    int64_t bin = (time >> strip->grid.shift) - strip->grid.first;
    return strip_bin_start(strip, (size_t)MIN(MAX(bin, 0), (int64_t)strip->ends.count));
}

static void mix_bin(struct mixer *mixer, const struct strip *strip, int64_t bin, unsigned shift)
{
    size_t end = parts_from(strip, (bin + 1) << shift);
    for (size_t at = parts_from(strip, bin << shift); at < end; at++) {
        const struct part *part = &strip->parts.items[at];
        MUST_RESERVE(&mixer->sums, (size_t)part->state + 1);
        mixer_add(mixer, part->state, (int64_t)part->time);
    }
}

/* Several bins at a time, since thousands of strips do not stay in the cache. */
struct strip strips_sum(const struct strip *const *strips, size_t count, struct grid grid)
{
    struct strip sum = {.grid = grid};
    struct mixer mixers[BINS_AT_ONCE] = {0};
    int64_t stride = count > BINS_AT_ONCE ? BINS_AT_ONCE : 1;
    for (int64_t first = grid.first; first < grid.first + grid.count; first += stride) {
        int64_t bins = MIN(stride, grid.first + grid.count - first);
        for (size_t i = 0; i < count; i++) {
            for (int64_t bin = 0; bin < bins; bin++)
                mix_bin(&mixers[bin], strips[i], first + bin, grid.shift);
        }
        for (int64_t bin = 0; bin < bins; bin++)
            mixer_pour(&mixers[bin], &sum);
    }
    for (int64_t i = 0; i < stride; i++)
        mixer_release(&mixers[i]);
    return sum;
}
