#include "analyzer/model/rank_set.h"

#include <stdio.h>

void rank_set_add(struct rank_set *set, uint32_t rank)
{
    uint32_t *last = set->range_count > 0 ? &set->last[set->range_count - 1] : NULL;
    if (last != NULL && *last == rank)
        return;
    set->count++;
    if (last != NULL && *last + 1 == rank) {
        *last = rank;
    } else if (set->range_count < RANK_RANGES_SHOWN) {
        set->first[set->range_count] = rank;
        set->last[set->range_count++] = rank;
    } else {
        set->hidden++;
    }
}

struct rank_text rank_set_text(const struct rank_set *set)
{
    struct rank_text out;
    char *end = out.text + sprintf(out.text, set->count == 1 ? "rank" : "ranks");
    for (uint32_t i = 0; i < set->range_count; i++) {
        end += sprintf(end, "%s %u", i > 0 ? "," : "", set->first[i]);
        if (set->last[i] > set->first[i])
            end += sprintf(end, "-%u", set->last[i]);
    }
    if (set->hidden > 0)
        sprintf(end, " and %u more", set->hidden);
    return out;
}
