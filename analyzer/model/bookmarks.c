#include "analyzer/model/bookmarks.h"

#include "util/must.h"

enum {
    MOST_OPEN = 256
};

void bookmarks_add(struct bookmarks *marks, int64_t time, const struct item *open, size_t count)
{
    bool usable = count <= MOST_OPEN;
    MUST_PUSH(&marks->blocks,
              (struct bookmark){time, marks->items.count, usable ? count : 0, usable});
    for (size_t i = 0; usable && i < count; i++)
        MUST_PUSH(&marks->items, open[i]);
}

size_t bookmarks_before(const struct bookmarks *marks, int64_t time)
{
    size_t low = 0;
    for (size_t high = marks->blocks.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (marks->blocks.items[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void bookmarks_release(struct bookmarks *marks)
{
    free(marks->blocks.items);
    free(marks->items.items);
}
