#include "analyzer/waits/places.h"

#include "util/must.h"

void places_begin(struct places *places)
{
    *places = (struct places){.sorted = 1};
    MUST_PUSH(&places->all, (struct place){0});
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->site, b->site);
}

uint32_t places_find(struct places *places, struct place_key key)
{
    struct place fresh = {.rank = key.rank, .function = key.function, .site = key.site};
    const struct place *place =
        bsearch(&fresh, places->all.items + 1, places->sorted - 1, sizeof fresh, compare_places);
    if (place == NULL)
        place = MUST_FIND(&places->all, &places->numbers,
                          vt_hash_add((uint64_t)key.function << 32 | key.site, key.rank), fresh);
    return (uint32_t)(place - places->all.items);
}

void places_split(const struct places *places, struct index_range ranks, place_list *own,
                  place_list *others)
{
    size_t first = own->count;
    for (size_t i = 1; i < places->all.count; i++) {
        const struct place *place = &places->all.items[i];
        place_list *list = place->rank >= ranks.first && place->rank < ranks.end ? own : others;
        MUST_PUSH(list, *place);
    }
    if (own->count > first)
        qsort(own->items + first, own->count - first, sizeof *own->items, compare_places);
}

/* A share adds nothing but blame to another's place. */
static void add_blame(struct place *sum, const struct place *part)
{
    sum->direct += part->direct;
    sum->indirect += part->indirect;
}

struct places places_merge(const struct vt_team *team, place_list own, place_list others)
{
    VT_TEAM_GATHER(team, &own);
    VT_TEAM_GATHER(team, &others);
    SORT_ARRAY(&others, compare_places);
    size_t fresh = 0;
    for (size_t i = 0, at = 0; i < others.count; i++) {
        while (at < own.count && compare_places(&own.items[at], &others.items[i]) < 0)
            at++;
        if (at < own.count && compare_places(&own.items[at], &others.items[i]) == 0)
            add_blame(&own.items[at], &others.items[i]);
        else if (fresh > 0 && compare_places(&others.items[fresh - 1], &others.items[i]) == 0)
            add_blame(&others.items[fresh - 1], &others.items[i]);
        else
            others.items[fresh++] = others.items[i];
    }
    size_t count = 1 + own.count + fresh;
    struct place *all = reallocarray(own.items, count, sizeof *all);
    must(all != NULL);
    for (size_t at = count - 1; at > 0; at--) {
        bool is_other = fresh > 0 && (own.count == 0 || compare_places(&others.items[fresh - 1],
                                                                       &all[own.count - 1]) > 0);
        all[at] = is_other ? others.items[--fresh] : all[--own.count];
    }
    all[0] = (struct place){0};
    free(others.items);
    return (struct places){.all = {all, count, count}, .sorted = count};
}
