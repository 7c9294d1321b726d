/* Shared memory through which the ranks of one host pass frames. It is several times faster than a
 * message, and keeps the frames out of MPI's queues, which some MPIs search from end to end.
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_MAILBOX_H
#define VT_CHECKER_ENGINE_TRANSPORT_MAILBOX_H

#include "checker/engine/transport/link.h"

struct checker_mailbox;

/* Collective over the host. Where it fails, no rank of the host has a mailbox. */
void checker_mailboxes_open(void);
void checker_mailboxes_close(void);

/* NULL unless that world rank is on this host. */
struct checker_mailbox *checker_mailbox_of(int rank);

/* False if the box is full, and its owner is not emptying it. */
bool checker_mailbox_put(struct checker_mailbox *box, const struct checker_frame_head *head,
                         const void *bytes);

/* Counts the threads that are polling, for whom senders wait longer. Needs no lock. */
void checker_mailbox_attend(int change);

/* The oldest frame in this rank's box, with its bytes behind it, or NULL. It stays until it is
 * dropped. */
const struct checker_frame_head *checker_mailbox_peek(void);
void checker_mailbox_drop(void);

/* Tells senders, as the frame is dropped, that it has been read. Else they learn that in batches.
 */
void checker_mailbox_confirm(void);

/* For checker/checks/p2p/too_long.c. What the owner shows is in order with its later looks at the
 * box, and what a sender reads with the frames that it has put there. */
void checker_mailbox_show_room(int64_t room);
int64_t checker_mailbox_room(const struct checker_mailbox *box);

/* The turn of the frame that this process has put last, and whether the owner may still read that
 * soon. After the third function, it may not until it has read on. */
uint64_t checker_mailbox_last_turn(void);
bool checker_mailbox_is_unread(const struct checker_mailbox *box, uint64_t turn);
void checker_mailbox_give_up(struct checker_mailbox *box);
bool checker_mailbox_is_polled(const struct checker_mailbox *box);

#endif
