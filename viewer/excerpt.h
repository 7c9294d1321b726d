/* What a report keeps of the links. It asks about one selection only, so each share of the replay
 * sums and thins its links as they come, and no file ever holds them all. */
#ifndef VT_VIEWER_EXCERPT_H
#define VT_VIEWER_EXCERPT_H

#include "analyzer/summary/summary.h"
#include "viewer/matrix.h"

enum {
    EXCERPT_SLICES = 32,
    EXCERPT_LINKS = 1 << 17, /* of each kind, at most */
    EXCERPT_CELLS = 1 << 17  /* of the whole interval; a slice has its part of them */
};

/* Set the first field and zero the rest. */
struct excerpt {
    struct selection selection;
    /* By slice of the interval, and then for all of it; by LINK_MESSAGE or LINK_COLLECTIVE. */
    struct matrix traffic[EXCERPT_SLICES + 1][2];
    int64_t end, slice_width;
    struct profile profile; /* of the whole trace */
};

/* The whole team calls it. Fills in the excerpt and the links on process 0, and returns the summary
 * of the whole trace, for the caller to release. */
struct summary excerpt_find(struct excerpt *excerpt, struct trace *trace,
                            const struct selection *whole, struct links *operations,
                            struct links *waits, struct links *path);

/* The two matrices of the whole selection, or of one of its slices. */
const struct matrix *excerpt_traffic(const struct excerpt *excerpt,
                                     const struct selection *selection);

void excerpt_release(struct excerpt *excerpt);

#endif
