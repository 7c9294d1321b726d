/* Lists of ranks or other numbers: comma-separated triplets start[:stop[:step]], in which a bound
 * may be N or N-k. Stops are included. Nothing here allocates. */
#ifndef VT_UTIL_RANK_LIST_H
#define VT_UTIL_RANK_LIST_H

#include <stdbool.h>
#include <stdint.h>

struct vt_triplet {
    int64_t start, stop, step;
};

/* Reads the triplet at `*text`, where N stands for `n`, and moves `*text` past it. With `dashes`
 * it may also be written start-stop. */
bool vt_triplet_read(const char **text, int64_t n, bool dashes, struct vt_triplet *triplet);

bool vt_triplets_valid(const char *text);
bool vt_triplets_contain(const char *text, int64_t value, int64_t n);

#endif
