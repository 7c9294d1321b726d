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

struct strip strip_coarsen(const struct strip *strip, struct grid grid)
{
    struct strip coarser = {.grid = grid};
    struct mixer mixer = {0};
    for (int64_t bin = grid.first; bin < grid.first + grid.count; bin++) {
        mix_bin(&mixer, strip, bin, grid.shift);
        mixer_pour(&mixer, &coarser);
    }
    mixer_release(&mixer);
    return coarser;
}

static void pour_sums(struct mixer *mixer, bin_sums *sums, size_t bin)
{
    for (size_t i = 0; i < mixer->used.count; i++) {
        uint32_t state = mixer->used.items[i];
        MUST_PUSH(sums, (struct bin_sum){(uint32_t)bin, state, mixer->sums.items[state]});
        mixer->sums.items[state] = 0;
    }
    mixer->used.count = 0;
}

/* Several bins at a time, since thousands of strips do not stay in the cache. */
void strips_add_up(const struct strip *const *strips, size_t count, struct grid grid,
                   size_t first_bin, bin_sums *sums)
{
    struct mixer mixers[BINS_AT_ONCE] = {0};
    int64_t stride = count > BINS_AT_ONCE ? BINS_AT_ONCE : 1;
    for (int64_t first = 0; count > 0 && first < grid.count; first += stride) {
        int64_t bins = MIN(stride, grid.count - first);
        for (size_t i = 0; i < count; i++) {
            for (int64_t bin = 0; bin < bins; bin++)
                mix_bin(&mixers[bin], strips[i], grid.first + first + bin, grid.shift);
        }
        for (int64_t bin = 0; bin < bins; bin++)
            pour_sums(&mixers[bin], sums, first_bin + (size_t)(first + bin));
    }
    for (int64_t i = 0; i < stride; i++)
        mixer_release(&mixers[i]);
}

struct strip strip_of_sums(const bin_sums *sums, size_t *position, struct grid grid,
                           size_t first_bin)
{
    struct strip strip = {.grid = grid};
    struct mixer mixer = {0};
    for (size_t bin = first_bin; bin < first_bin + (size_t)grid.count; bin++) {
        for (; *position < sums->count && sums->items[*position].bin == bin; ++*position) {
            const struct bin_sum *sum = &sums->items[*position];
            MUST_RESERVE(&mixer.sums, (size_t)sum->state + 1);
            mixer_add(&mixer, sum->state, sum->time);
        }
        mixer_pour(&mixer, &strip);
    }
    mixer_release(&mixer);
    return strip;
}
