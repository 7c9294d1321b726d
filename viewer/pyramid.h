/* Each thread's whole run at falling resolutions, so that a wide view reads no events. */
#ifndef VT_VIEWER_PYRAMID_H
#define VT_VIEWER_PYRAMID_H

#include "viewer/sweep.h"

struct tiers {
    struct sketch base; /* without spans */
    VT_ARRAY(struct strip) coarser;
};

struct pyramid {
    struct grid grid; /* of the bases */
    size_t thread_count;
    struct tiers *threads;
    struct bookmarks *bookmarks; /* by thread */
};

/* About the number of records in these blocks. */
uint64_t pyramid_weight(const struct stf_block *blocks, size_t count);

/* Makes an empty pyramid, for pyramid_build() or the cache to fill. */
void pyramid_begin(struct pyramid *pyramid, const struct trace *trace);
void pyramid_build(struct pyramid *pyramid, struct trace *trace, struct states *states);

/* Instead of that: makes only the bookmarks, and returns each thread's base for the caller to put
 * in place. The caller frees the array. */
struct sketch *pyramid_sweep(struct pyramid *pyramid, struct trace *trace, struct states *states);
void pyramid_release(struct pyramid *pyramid);

/* The coarsest strip whose bins are no wider than 1 << shift, or else the base. */
const struct strip *pyramid_strip(const struct pyramid *pyramid, size_t thread, unsigned shift);

#endif
