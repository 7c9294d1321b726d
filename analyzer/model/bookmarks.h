/* What is open where each block of a thread begins. With that a cursor can start in the middle. */
#ifndef VT_ANALYZER_MODEL_BOOKMARKS_H
#define VT_ANALYZER_MODEL_BOOKMARKS_H

#include "analyzer/model/event.h"

struct bookmark {
    int64_t time; /* of the last event before the block */
    size_t first_item, item_count;
    bool usable; /* false where too much is open to keep it */
};

/* All zeros is empty. */
struct bookmarks {
    VT_ARRAY(struct bookmark) blocks;
    VT_ARRAY(struct item) items;
};

void bookmarks_add(struct bookmarks *marks, int64_t time, const struct item *open, size_t count);

/* The number of blocks whose bookmark is earlier than `time`. */
size_t bookmarks_before(const struct bookmarks *marks, int64_t time);

void bookmarks_release(struct bookmarks *marks);

#endif
