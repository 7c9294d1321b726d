#include "viewer/pyramid.h"

enum {
    RECORDS_IN_A_BIN = 256,
    MOST_BINS = 1 << 21, /* of all threads together */
    FEWEST_BINS = 256,   /* of one */
    TIER_SHIFT = 2
};

struct building {
    struct pyramid *pyramid;
    struct sweep_plan plan;
    struct sketch *bases; /* by thread; NULL if they go into the pyramid */
};

uint64_t pyramid_weight(const struct stf_block *blocks, size_t count)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += blocks[i].header.raw_size[STF_SHAPES];
    return weight;
}

void pyramid_begin(struct pyramid *pyramid, const struct trace *trace)
{
    size_t threads = trace->threads.count;
    uint64_t weight = pyramid_weight(trace->archive->blocks.items, trace->archive->blocks.count);
    uint64_t bins = MIN(weight / RECORDS_IN_A_BIN, MOST_BINS) / MAX(threads, 1);
    *pyramid =
        (struct pyramid){grid_covering(0, trace->duration + 1, (int64_t)MAX(bins, FEWEST_BINS), 0),
                         threads, must_allocate(threads, sizeof *pyramid->threads),
                         must_allocate(threads, sizeof *pyramid->bookmarks)};
}

static void build_thread(struct cursor *cursor, void *context)
{
    const struct building *building = context;
    struct tiers *tiers = &building->pyramid->threads[cursor->thread->index];
    cursor->marking = &building->pyramid->bookmarks[cursor->thread->index];
    if (building->bases != NULL) {
        building->bases[cursor->thread->index] = sweep_run(cursor, &building->plan);
        return;
    }
    tiers->base = sweep_run(cursor, &building->plan);
    for (const struct strip *finer = &tiers->base.strip; finer->grid.count > FEWEST_BINS;
         finer = &tiers->coarser.items[tiers->coarser.count - 1]) {
        struct grid grid = {finer->grid.shift + TIER_SHIFT, 0,
                            (finer->grid.count >> TIER_SHIFT) + 1};
        struct strip strip = strip_coarsen(finer, grid);
        MUST_PUSH(&tiers->coarser, strip);
    }
}

void pyramid_build(struct pyramid *pyramid, struct trace *trace, struct states *states)
{
    cursors_run(trace, "indexing", build_thread,
                &(struct building){pyramid, {.states = states, .grid = pyramid->grid}, NULL});
}

struct sketch *pyramid_sweep(struct pyramid *pyramid, struct trace *trace, struct states *states)
{
    struct building building = {pyramid,
                                {.states = states, .grid = pyramid->grid},
                                must_allocate(pyramid->thread_count, sizeof(struct sketch))};
    cursors_run(trace, "indexing", build_thread, &building);
    return building.bases;
}

void pyramid_release(struct pyramid *pyramid)
{
    for (size_t i = 0; i < pyramid->thread_count; i++) {
        struct tiers *tiers = &pyramid->threads[i];
        sketch_release(&tiers->base);
        for (size_t tier = 0; tier < tiers->coarser.count; tier++)
            strip_release(&tiers->coarser.items[tier]);
        free(tiers->coarser.items);
        bookmarks_release(&pyramid->bookmarks[i]);
    }
    free(pyramid->threads);
    free(pyramid->bookmarks);
}

const struct strip *pyramid_strip(const struct pyramid *pyramid, size_t thread, unsigned shift)
{
    const struct tiers *tiers = &pyramid->threads[thread];
    for (size_t tier = tiers->coarser.count; tier-- > 0;) {
        if (tiers->coarser.items[tier].grid.shift <= shift)
            return &tiers->coarser.items[tier];
    }
    return &tiers->base.strip;
}
