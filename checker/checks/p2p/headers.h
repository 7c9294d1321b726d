/* Headers: for each of the program's messages, a control message tells the receiver what it holds.
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_P2P_HEADERS_H
#define VT_CHECKER_CHECKS_P2P_HEADERS_H

#include "checker/checks/memory/memory.h"
#include "checker/checks/potential/potential.h"
#include "checker/engine/progress/snapshot.h"
#include "checker/facts/order/clock.h"
#include "checker/facts/order/logical_time.h"

enum checker_header_flag {
    CHECKER_HEADER_SUMMED = 1,
    CHECKER_HEADER_SUM_FOLLOWS = 2, /* a long message travels while it is summed */
    CHECKER_HEADER_WANTS_RECEIPT = 4,
    CHECKER_HEADER_PARTITIONED = 8,
    CHECKER_HEADER_VALIDITY = 16,
    CHECKER_HEADER_BARE = 32 /* on a foreign communicator: only the envelope, for deadlocks */
};

/* Followed by the news of the sender's replay, by its clock if clocks run, by the packed call, and
 * with CHECKER_HEADER_VALIDITY by Memcheck's view of the data. */
struct checker_header {
    struct checker_envelope envelope;
    uint64_t signature; /* the hash of one that was sent before, or 0 */
    uint64_t repeat;
    int64_t bytes;
    uint64_t checksum;
    checker_mark mark;
    checker_time time;
    uint64_t stack; /* the hash of one that was sent before, or 0; the packed call has none */
    uint16_t flags;
    uint16_t news_size;
    uint32_t origin_size;
};

/* A header that has arrived. */
struct checker_message {
    struct checker_message *next_in_lane;
    struct checker_message *older, *newer;
    int sender;      /* world rank */
    uint64_t number; /* among the sender's messages to this rank, from 1 */
    bool reported;   /* a mismatch has been reported */
    bool pooled;
    struct checker_signature *signature;   /* NULL if it is empty or unknown */
    struct checker_heard_signature *heard; /* which holds it */
    struct checker_posting
        *undecided; /* or NULL: its receive, which is over and lacks the checksum */
    struct checker_header header;
    uint64_t tail[];
};

static inline const uint64_t *checker_message_clock(const struct checker_message *message)
{
    return message->tail;
}

static inline const char *checker_message_call(const struct checker_message *message)
{
    return (const char *)message->tail + checker_clock_bytes;
}

void checker_headers_start(void);

/* Fills in the rest of `header`, whose envelope, checksum, mark, time and flags are set, sends it
 * to a world rank, and returns the message's number. */
uint64_t checker_header_send(int rank, struct checker_header *header,
                             const struct checker_buffer *buffer,
                             const struct checker_origin *origin);

uint64_t checker_header_send_bare(int rank, struct checker_envelope envelope);

static inline bool checker_message_is_bare(const struct checker_message *message)
{
    return message->header.flags & CHECKER_HEADER_BARE;
}

/* Completes the last header, which had CHECKER_HEADER_SUM_FOLLOWS. NULL if there is no checksum. */
void checker_header_send_checksum(int rank, const uint64_t *checksum);

/* Takes in control messages until `arrived(context)`, for one that is known to be on its way. Gives
 * up after a while, since a rank can leave MPI with it still in its queue. */
bool checker_headers_await(bool (*arrived)(void *context), void *context);

bool checker_message_origin(const struct checker_message *message, struct checker_origin *origin);
void checker_message_free(struct checker_message *message);

/* Adds the TRAFFIC facts. */
void checker_headers_describe(struct checker_snapshot *snapshot);

#endif
