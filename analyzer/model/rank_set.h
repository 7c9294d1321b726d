/* Sets of ranks as text: "rank 3", "ranks 0-7, 9". */
#ifndef VT_ANALYZER_MODEL_RANK_SET_H
#define VT_ANALYZER_MODEL_RANK_SET_H

#include <stdint.h>

enum {
    RANK_RANGES_SHOWN = 6
};

/* All zeros is empty. */
struct rank_set {
    uint32_t count, hidden, range_count;
    uint32_t first[RANK_RANGES_SHOWN], last[RANK_RANGES_SHOWN];
};

struct rank_text {
    char text[176];
};

/* Ranks must be added in rising order; a repeat of the last one is ignored. */
void rank_set_add(struct rank_set *set, uint32_t rank);
struct rank_text rank_set_text(const struct rank_set *set);

#endif
