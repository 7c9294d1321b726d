/* The bytes that a datatype really covers. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_TYPES_LAYOUT_H
#define VT_CHECKER_FACTS_TYPES_LAYOUT_H

#include "util/array.h"

#include <stdint.h>

/* `count` segments of `length` bytes, the first at `offset` and the others `stride` apart. */
struct checker_run {
    int64_t offset, length, stride, count;
};

/* All zeros is the empty layout. */
struct checker_layout {
    VT_ARRAY(struct checker_run) runs; /* in the order of the type map */
    int64_t low, high;                 /* the runs lie in [low, high) */
    int64_t extent;                    /* from one item of an array to the next */
    bool unknown;                      /* too intricate to keep: the runs mean nothing */
};

/* Appends `count` copies of `item`, the first at `offset` and the others `stride` apart. */
void checker_layout_append(struct checker_layout *layout, const struct checker_layout *item,
                           int64_t offset, int64_t stride, int64_t count);

/* Appends one segment. */
void checker_layout_append_bytes(struct checker_layout *layout, int64_t offset, int64_t length);

void checker_layout_clear(struct checker_layout *layout);

/* An array of `count` items at the address `base`. Its layout must be known. */
struct checker_region {
    const struct checker_layout *layout;
    int64_t base, count;
};

/* The addresses [low, high). */
struct checker_span {
    int64_t low, high;
};

static inline char *checker_pointer(int64_t address)
{
    return (char *)(intptr_t)address;
}

static inline struct checker_span checker_run_span(const struct checker_run *run)
{
    int64_t reach = (run->count - 1) * run->stride;
    return (struct checker_span){run->offset + (reach < 0 ? reach : 0),
                                 run->offset + run->length + (reach > 0 ? reach : 0)};
}

/* The smallest span that holds the region, which must not be empty. */
static inline struct checker_span checker_region_span(const struct checker_region *region)
{
    int64_t reach = (region->count - 1) * region->layout->extent;
    return (struct checker_span){region->base + region->layout->low + (reach < 0 ? reach : 0),
                                 region->base + region->layout->high + (reach > 0 ? reach : 0)};
}

/* The address of its first byte in type map order. */
static inline int64_t checker_region_first(const struct checker_region *region)
{
    return region->base + region->layout->runs.items[0].offset;
}

/* Whether the region is its span, in rising order. */
static inline bool checker_region_is_dense(const struct checker_region *region)
{
    const struct checker_layout *layout = region->layout;
    return layout->runs.count == 1 && layout->runs.items[0].count == 1 &&
           (region->count == 1 || layout->runs.items[0].length == layout->extent);
}

/* Calls `visit` for the segments that hold the region's first `bytes` bytes, in type map order. */
void checker_region_visit(const struct checker_region *region, int64_t bytes,
                          void (*visit)(void *context, char *start, size_t length), void *context);

/* Whether the regions share a byte, and if so the address of one. Subtracts its work, in segments,
 * from `*budget`, and answers false, with none left, rather than overdraw it. */
bool checker_regions_overlap(const struct checker_region *first,
                             const struct checker_region *second, int64_t *budget,
                             int64_t *address);

/* The same for a byte that one region covers twice. */
bool checker_region_overlaps_itself(const struct checker_region *region, int64_t *budget,
                                    int64_t *address);

#endif
