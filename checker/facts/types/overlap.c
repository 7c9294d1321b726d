/* Whether regions share a byte: a sweep over their runs, with arithmetic between two runs. */
#include "checker/facts/types/layout.h"

#include <stdlib.h>

/* A run at its real address, turned so that its stride is positive. */
struct piece {
    struct checker_run run;
    int64_t high;
    int side; /* pieces of the same side are not compared, unless it is BOTH_SIDES */
};

enum {
    BOTH_SIDES = -1
};

typedef VT_ARRAY(struct piece) piece_list;

static bool segment_meets(int64_t low, int64_t length, const struct checker_run *run,
                          int64_t *address)
{
    int64_t behind = low - run->offset - run->length;
    int64_t first = behind < 0 ? 0 : behind / run->stride + 1;
    int64_t start = run->offset + first * run->stride;
    *address = start > low ? start : low;
    return first < run->count && start < low + length;
}

static bool runs_meet(const struct checker_run *one, const struct checker_run *other,
                      int64_t *budget, int64_t *address)
{
    /* With equal strides, any two segments that meet can be slid back until one is a first. */
    if (one->stride == other->stride)
        return segment_meets(one->offset, one->length, other, address) ||
               segment_meets(other->offset, other->length, one, address);
    const struct checker_run *shorter = one->count < other->count ? one : other;
    const struct checker_run *longer = shorter == one ? other : one;
    for (int64_t i = 0; i<shorter->count && * budget> 0; i++, --*budget) {
        if (segment_meets(shorter->offset + i * shorter->stride, shorter->length, longer, address))
            return true;
    }
    return false;
}

static bool gather(piece_list *pieces, const struct checker_region *region, int side,
                   int64_t *budget)
{
    const struct checker_layout *item = region->layout;
    if (item->runs.count > 1 && region->count > *budget / (int64_t)item->runs.count) {
        *budget = 0;
        return false;
    }
    struct checker_layout whole = {0};
    checker_layout_append(&whole, item, region->base, item->extent, region->count);
    *budget -= (int64_t)whole.runs.count;
    bool fits = VT_ARRAY_RESERVE(pieces, pieces->count + whole.runs.count);
    for (size_t i = 0; fits && i < whole.runs.count; i++) {
        struct checker_run run = whole.runs.items[i];
        struct checker_span span = checker_run_span(&run);
        run.offset = span.low;
        run.stride = llabs(run.stride);
        pieces->items[pieces->count++] = (struct piece){run, span.high, side};
    }
    checker_layout_clear(&whole);
    return fits;
}

static int by_address(const void *left, const void *right)
{
    int64_t one = ((const struct piece *)left)->run.offset;
    int64_t other = ((const struct piece *)right)->run.offset;
    return (one > other) - (one < other);
}

static bool sweep(piece_list *pieces, int64_t *budget, int64_t *address)
{
    if (pieces->count == 0)
        return false;
    const struct piece *end = pieces->items + pieces->count;
    for (struct piece *piece = pieces->items; piece < end; piece++) {
        struct checker_run *run = &piece->run;
        if (piece->side == BOTH_SIDES && run->count > 1 && run->stride < run->length) {
            *address = run->offset + run->stride;
            return true;
        }
        if (run->stride == 0)
            *run = (struct checker_run){run->offset, run->length, run->length, 1};
    }
    qsort(pieces->items, pieces->count, sizeof *pieces->items, by_address);
    for (const struct piece *one = pieces->items; one < end; one++) {
        for (const struct piece *other = one + 1;
             other < end && other->run.offset<one->high && * budget> 0; other++, --*budget) {
            if ((one->side != other->side || one->side == BOTH_SIDES) &&
                runs_meet(&one->run, &other->run, budget, address))
                return true;
        }
    }
    return false;
}

bool checker_regions_overlap(const struct checker_region *first,
                             const struct checker_region *second, int64_t *budget, int64_t *address)
{
    struct checker_span one = checker_region_span(first);
    struct checker_span other = checker_region_span(second);
    if (one.high <= other.low || other.high <= one.low)
        return false;
    if (checker_region_is_dense(first) && checker_region_is_dense(second)) {
        *address = one.low > other.low ? one.low : other.low;
        return true;
    }
    piece_list pieces = {0};
    bool found = gather(&pieces, first, 0, budget) && gather(&pieces, second, 1, budget) &&
                 sweep(&pieces, budget, address);
    free(pieces.items);
    return found;
}

bool checker_region_overlaps_itself(const struct checker_region *region, int64_t *budget,
                                    int64_t *address)
{
    if (checker_region_is_dense(region))
        return false;
    piece_list pieces = {0};
    bool found = gather(&pieces, region, BOTH_SIDES, budget) && sweep(&pieces, budget, address);
    free(pieces.items);
    return found;
}
