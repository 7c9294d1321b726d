#include "viewer/strip.h"

#include "viewer/states.h"

enum {
    MOST_PARTS = 16 /* in a bin */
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

struct strip strips_sum(const struct strip *const *strips, size_t count, struct grid grid)
{
    struct strip sum = {.grid = grid};
    struct mixer mixer = {0};
    for (int64_t bin = grid.first; bin < grid.first + grid.count; bin++) {
        for (size_t i = 0; i < count; i++) {
            size_t end = parts_from(strips[i], (bin + 1) << grid.shift);
            for (size_t at = parts_from(strips[i], bin << grid.shift); at < end; at++) {
                const struct part *part = &strips[i]->parts.items[at];
                MUST_RESERVE(&mixer.sums, (size_t)part->state + 1);
                mixer_add(&mixer, part->state, (int64_t)part->time);
            }
        }
        mixer_pour(&mixer, &sum);
    }
    mixer_release(&mixer);
    return sum;
}
