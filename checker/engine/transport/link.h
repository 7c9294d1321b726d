/* The frames between two ranks. A control message is cut into numbered frames, which may travel by
 * different ways and overtake one another:
 *
 *   sender     message A   -> frame 7 (more), frame 8        message B -> frame 9
 *   receiver   frame 9 waits in `early`; frame 7 in `partial`; frame 8 delivers A, and then B
 *
 * Each frame arrives once. Messages are delivered whole, once, and in the order of sending. Uses no
 * MPI type. */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_LINK_H
#define VT_CHECKER_ENGINE_TRANSPORT_LINK_H

#include "util/array.h"
#include "util/compiler.h"
#include "util/map.h"

enum {
    CHECKER_FRAME_BYTES = 488
};

/* Followed by `size` bytes. */
struct checker_frame_head {
    int32_t source;
    uint32_t number; /* among the frames from the source to this rank */
    uint16_t topic;
    uint16_t size;
    uint32_t more; /* the message goes on in the next frame */
};

/* One rank's end. All zeros is a new link. */
struct checker_link {
    uint32_t sent, received;
    struct vt_map early; /* frames by number */
    VT_ARRAY(char) partial;
};

/* The head of the next frame of a message, of which `left` bytes have yet to be sent. */
static inline struct checker_frame_head checker_link_next(struct checker_link *link, int source,
                                                          unsigned topic, size_t left)
{
    bool more = left > CHECKER_FRAME_BYTES;
    return (struct checker_frame_head){source, link->sent++, (uint16_t)topic,
                                       (uint16_t)(more ? CHECKER_FRAME_BYTES : left), more};
}

/* Gets a whole message, and the head of its last frame. It must take in no frame. */
typedef void checker_delivery(const struct checker_frame_head *head, const void *bytes,
                              size_t size);

void checker_link_reorder(struct checker_link *link, const struct checker_frame_head *head,
                          checker_delivery *deliver);

/* Takes in a frame, and delivers the messages that it completes. */
VT_INLINE void checker_link_take(struct checker_link *link, const struct checker_frame_head *head,
                                 checker_delivery *deliver)
{
    if (VT_UNLIKELY(head->number != link->received || head->more || link->partial.count > 0 ||
                    link->early.count > 0)) {
        checker_link_reorder(link, head, deliver);
        return;
    }
    link->received++;
    deliver(head, head + 1, head->size);
}

#endif
