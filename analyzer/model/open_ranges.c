#include "analyzer/model/open_ranges.h"

#include "util/must.h"

#include <assert.h>

#define HOLE UINT32_MAX /* as an item's `outer_range` */

static bool is_hole(const struct cursor *cursor, size_t position)
{
    return position < cursor->indexed && cursor->open.items[position].outer_range == HOLE;
}

void open_ranges_compact(struct cursor *cursor)
{
    if (cursor->indexed == 0)
        return;
    struct item *items = cursor->open.items;
    size_t kept = 0;
    cursor->call = 0;
    for (size_t i = 0; i < cursor->open.count; i++) {
        if (is_hole(cursor, i))
            continue;
        items[kept] = items[i];
        items[kept++].outer_call = (uint32_t)cursor->call;
        if (!items[i].is_range)
            cursor->call = kept;
    }
    cursor->open.count = kept;
    cursor->indexed = cursor->holes = 0;
    vt_map_clear(&cursor->lanes);
}

bool open_ranges_lift(struct cursor *cursor, int64_t lane)
{
    assert(cursor->call == 0);
    for (; cursor->indexed < cursor->open.count; cursor->indexed++) {
        struct item *item = &cursor->open.items[cursor->indexed];
        item->outer_range = (uint32_t)vt_map_get_number(&cursor->lanes, (uint64_t)item->lane);
        must(vt_map_put_number(&cursor->lanes, (uint64_t)item->lane, cursor->indexed + 1));
    }
    struct vt_map_entry *innermost = vt_map_find(&cursor->lanes, (uint64_t)lane);
    if (innermost == NULL)
        return false;
    struct item *place = &cursor->open.items[innermost->number - 1];
    const struct item lifted = *place;
    if (lifted.outer_range != 0)
        innermost->number = lifted.outer_range;
    else
        vt_map_erase(&cursor->lanes, innermost);
    *place = (struct item){.is_range = true, .start = lifted.start, .outer_range = HOLE};
    cursor->holes++;
    for (; cursor->open.count > 0 && is_hole(cursor, cursor->open.count - 1); cursor->holes--)
        cursor->indexed = --cursor->open.count;
    if (cursor->holes > cursor->open.count / 2)
        open_ranges_compact(cursor);
    MUST_PUSH(&cursor->open, lifted);
    return true;
}
