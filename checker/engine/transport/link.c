#include "checker/engine/transport/link.h"

#include "checker/engine/pool.h"

#include <assert.h>

static void append(struct checker_link *link, const struct checker_frame_head *head,
                   checker_delivery *deliver)
{
    link->received++;
    while (!VT_ARRAY_RESERVE(&link->partial, link->partial.count + head->size + 1))
        checker_await_memory();
    memcpy(link->partial.items + link->partial.count, head + 1, head->size);
    link->partial.count += head->size;
    if (head->more)
        return;
    deliver(head, link->partial.items, link->partial.count);
    free(link->partial.items);
    memset(&link->partial, 0, sizeof link->partial);
}

void checker_link_reorder(struct checker_link *link, const struct checker_frame_head *head,
                          checker_delivery *deliver)
{
    assert((int32_t)(head->number - link->received) >= 0);
    assert(!vt_map_find(&link->early, head->number));
    if (head->number != link->received) {
        size_t size = sizeof *head + head->size;
        checker_insist_put(&link->early, head->number, memcpy(checker_insist(size), head, size));
        return;
    }
    append(link, head, deliver);
    for (void *frame = NULL; (frame = vt_map_remove(&link->early, link->received)); free(frame))
        append(link, frame, deliver);
}
