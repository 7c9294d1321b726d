/* Sets of ranks, kept and printed as ranges: "0-3,8". */
#ifndef VT_CHECKER_ENGINE_REPORT_RANKS_H
#define VT_CHECKER_ENGINE_REPORT_RANKS_H

#include "checker/engine/text.h"
#include "util/array.h"

struct checker_rank_range {
    int first, last;
};

/* Sorted, with gaps between the ranges. All zeros is the empty set; release with free(items). */
typedef VT_ARRAY(struct checker_rank_range) checker_ranks;

void checker_ranks_add(checker_ranks *ranks, int first, int last);
int checker_ranks_size(const checker_ranks *ranks);
void checker_ranks_print(const checker_ranks *ranks, struct checker_text *text);

#endif
