/* Random numbers that are the same in every run. */
#ifndef VT_TESTS_CHECKER_DRAW_H
#define VT_TESTS_CHECKER_DRAW_H

#include "util/hash.h"

/* From `least` to `most`. */
static inline int draw(int least, int most)
{
    static uint64_t drawn;
    return least + (int)(vt_hash_add(2024, drawn++) % (uint64_t)(most - least + 1));
}

#endif
