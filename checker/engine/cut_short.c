#include "checker/engine/cut_short.h"

#include <stdatomic.h>

static const struct checker_cut *_Atomic cuts;

void checker_cut_count(struct checker_cut *cut)
{
    if (!checker_any_on(cut->checks) ||
        atomic_fetch_add_explicit(&cut->count, 1, memory_order_relaxed) > 0)
        return;
    cut->next = cuts;
    while (!atomic_compare_exchange_weak(&cuts, &cut->next, cut))
        continue;
}

const struct checker_cut *checker_cuts(void)
{
    return cuts;
}
