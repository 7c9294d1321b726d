#include "checker/facts/types/layout.h"

#include <stdlib.h>

enum {
    MAX_RUNS = 1 << 18 /* 8 MiB */
};

void checker_layout_clear(struct checker_layout *layout)
{
    free(layout->runs.items);
    *layout = (struct checker_layout){0};
}

static void give_up(struct checker_layout *layout)
{
    checker_layout_clear(layout);
    layout->unknown = true;
}

/* Lets `last` take in the single segment `next`, if that continues it. */
static bool absorb(struct checker_run *last, const struct checker_run *next)
{
    if (last->count == 1 && next->offset == last->offset + last->length) {
        last->length += next->length;
        return true;
    }
    if (last->length != next->length)
        return false;
    if (last->count == 1)
        last->stride = next->offset - last->offset;
    if (next->offset != last->offset + last->count * last->stride)
        return false;
    last->count++;
    return true;
}

static void push(struct checker_layout *layout, struct checker_run run)
{
    if (run.length == 0 || layout->unknown)
        return;
    if (run.count == 1 || run.stride == run.length)
        run = (struct checker_run){run.offset, run.length * run.count, 0, 1};

    size_t count = layout->runs.count;
    struct checker_span span = checker_run_span(&run);
    if (count == 0 || span.low < layout->low)
        layout->low = span.low;
    if (count == 0 || span.high > layout->high)
        layout->high = span.high;

    if (count > 0 && run.count == 1 && absorb(&layout->runs.items[count - 1], &run))
        return;
    if (count == MAX_RUNS || !VT_ARRAY_PUSH(&layout->runs, run))
        give_up(layout);
}

void checker_layout_append_bytes(struct checker_layout *layout, int64_t offset, int64_t length)
{
    push(layout, (struct checker_run){offset, length, 0, 1});
}

/* Describes `count` copies of `item`, `stride` apart, as one run, if one can. */
static bool as_one_run(const struct checker_layout *item, int64_t stride, int64_t count,
                       struct checker_run *run)
{
    if (item->runs.count != 1)
        return false;
    *run = item->runs.items[0];
    if (run->count == 1)
        run->stride = stride;
    else if (run->count * run->stride != stride)
        return false;
    run->count *= count;
    return true;
}

void checker_layout_append(struct checker_layout *layout, const struct checker_layout *item,
                           int64_t offset, int64_t stride, int64_t count)
{
    struct checker_run run;
    if (count <= 0 || (item->runs.count == 0 && !item->unknown))
        return;
    if (as_one_run(item, stride, count, &run)) {
        run.offset += offset;
        push(layout, run);
        return;
    }
    if (item->unknown || count > MAX_RUNS / (int64_t)item->runs.count) {
        give_up(layout);
        return;
    }
    for (int64_t copy = 0; copy < count; copy++) {
        for (size_t i = 0; i < item->runs.count; i++) {
            run = item->runs.items[i];
            run.offset += offset + copy * stride;
            push(layout, run);
        }
    }
}

void checker_region_visit(const struct checker_region *region, int64_t bytes,
                          void (*visit)(void *context, char *start, size_t length), void *context)
{
    const struct checker_layout *layout = region->layout;
    if (bytes > 0 && checker_region_is_dense(region)) {
        visit(context, checker_pointer(region->base + layout->low), (size_t)bytes);
        return;
    }
    for (int64_t item = 0; item < region->count && bytes > 0; item++) {
        for (size_t i = 0; i < layout->runs.count; i++) {
            const struct checker_run *run = &layout->runs.items[i];
            int64_t start = region->base + item * layout->extent + run->offset;
            for (int64_t k = 0; k < run->count && bytes > 0; k++, bytes -= run->length)
                visit(context, checker_pointer(start + k * run->stride),
                      (size_t)(run->length < bytes ? run->length : bytes));
        }
    }
}
