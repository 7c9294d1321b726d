#include "checker/engine/report/ranks.h"

#include <string.h>

void checker_ranks_add(checker_ranks *ranks, int first, int last)
{
    if (!VT_ARRAY_RESERVE(ranks, ranks->count + 1))
        return;
    /* The ranges from `begin` up to `end` touch the new one. Ranks mostly come in rising order. */
    size_t end = ranks->count;
    while (end > 0 && ranks->items[end - 1].first - 1 > last)
        end--;
    size_t begin = end;
    while (begin > 0 && ranks->items[begin - 1].last >= first - 1)
        begin--;
    if (begin < end && ranks->items[begin].first < first)
        first = ranks->items[begin].first;
    if (begin < end && ranks->items[end - 1].last > last)
        last = ranks->items[end - 1].last;
    memmove(&ranks->items[begin + 1], &ranks->items[end],
            (ranks->count - end) * sizeof *ranks->items);
    ranks->items[begin] = (struct checker_rank_range){first, last};
    ranks->count = ranks->count - (end - begin) + 1;
}

int checker_ranks_size(const checker_ranks *ranks)
{
    int size = 0;
    for (size_t i = 0; i < ranks->count; i++)
        size += ranks->items[i].last - ranks->items[i].first + 1;
    return size;
}

void checker_ranks_print(const checker_ranks *ranks, struct checker_text *text)
{
    for (size_t i = 0; i < ranks->count; i++) {
        checker_text_printf(text, "%s%d", i > 0 ? "," : "", ranks->items[i].first);
        if (ranks->items[i].last != ranks->items[i].first)
            checker_text_printf(text, "-%d", ranks->items[i].last);
    }
}
