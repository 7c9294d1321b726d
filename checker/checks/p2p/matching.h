/* Pairs each receive with the header of the message that MPI gave it.
 *
 *   sender                             receiver
 *   HEADER: envelope         ------>   numbers it, and queues it in the lane of that envelope
 *   the program's message    - MPI ->  MPI matches a receive, which then takes a header
 *   CANCEL: IN_DOUBT         ------>   before MPI_Cancel; the communicator is in doubt
 *   CANCEL: DELIVERED        ------>   that doubt ends
 *        or WITHDRAWN        ------>   the header is removed, and that doubt ends
 *
 * A header can come before or after its message. The invariants:
 *
 * 1. Messages with one envelope arrive in order, as do their headers, and go to the receives in the
 *    order of posting. So a receive takes the first header with its message's envelope, once all
 *    earlier receives that this envelope fits have taken theirs or have been cancelled.
 * 2. A receive or a header is in one lane until it is paired. No lane is empty, and one with a
 *    wildcard holds no header.
 * 3. A receive can get another message's header only if a send was withdrawn. The communicator then
 *    stays in doubt for good, and nothing is concluded from its headers.
 *
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_P2P_MATCHING_H
#define VT_CHECKER_CHECKS_P2P_MATCHING_H

#include "checker/checks/p2p/headers.h"
#include "checker/engine/pool.h"

struct checker_lane;
struct checker_posting;

struct checker_posting_links {
    struct checker_posting *older, *newer;
};

/* One posted receive, or a matched probe. */
struct checker_posting {
    struct checker_lane *lane;             /* NULL once it is paired, or has come to nothing */
    struct checker_posting_links links[2]; /* in its lane, and among all */
    uint64_t order;
    int64_t room; /* in bytes */
    struct checker_envelope asked;
    struct checker_envelope envelope; /* what it asks for; if `matched`, what it got */
    bool matched;
    bool cancelling;
    bool abandoned;
    MPI_Request request;             /* where to ask for the status; MPI_REQUEST_NULL if nowhere */
    MPI_Request *persistent_flight;  /* the variable that holds it, if it is persistent */
    struct checker_message *message; /* its header, once it is paired */
    struct checker_dependency *dependency; /* or NULL */

    /* For the checks. A matched probe has no `origin` until it is received. */
    struct checker_buffer buffer; /* its type is held */
    const struct checker_origin *origin;
    bool summed;
    uint64_t checksum;
    struct checker_origin own_origin; /* once it is abandoned */
};

struct checker_posting_queue {
    struct checker_posting *oldest, *newest;
};

struct checker_matching_hooks {
    /* Whether MPI has completed the receive. If so, checker_matching_learn() has been called. */
    bool (*ask_mpi)(struct checker_posting *posting);
    void (*paired)(struct checker_posting *posting); /* may free it */
    void (*withdrawn)(struct checker_message *message);
};

/* One process's state. Set the first four members, and zero the rest. */
struct checker_matching {
    const struct checker_matching_hooks *hooks;
    /* No receive that is not paired has room for fewer bytes; INT64_MAX at first. Read it without
     * the lock too. */
    _Atomic int64_t least_room;
    int64_t longest_harmless; /* MPI writes no message of up to so many bytes past a buffer */
    bool reads_headers_first; /* each long message's header is read before MPI matches it */

    struct vt_map lanes;  /* by envelope */
    struct vt_map doubts; /* counts, by communicator */
    struct checker_posting_queue all_postings;
    struct checker_message *oldest_message, *newest_message;
    size_t wild_lanes;
    uint64_t postings_made, sweeps, forecasts;
    int64_t most_bytes; /* of the headers since there were none */
    struct checker_pool lane_pool;
};

void checker_matching_arrive(struct checker_matching *self, struct checker_message *message);

enum checker_send_state {
    CHECKER_SEND_IN_DOUBT,
    CHECKER_SEND_DELIVERED,
    CHECKER_SEND_WITHDRAWN
};

/* The message of CHECKER_TOPIC_CANCEL. */
struct checker_send_note {
    struct checker_envelope envelope;
    uint64_t number;
    uint64_t state;
};

void checker_matching_follow_send(struct checker_matching *self,
                                  const struct checker_send_note *note);

static inline bool checker_matching_in_doubt(const struct checker_matching *self, uint64_t identity)
{
    return vt_map_find(&self->doubts, identity) != NULL;
}

/* Call it in the same hold of the lock as the MPI call that posts the receive. */
void checker_matching_post(struct checker_matching *self, struct checker_posting *posting,
                           struct checker_envelope envelope, int64_t room);

/* MPI has completed a receive that is in its lane and not `matched`. `got` is NULL if it took no
 * message. With several, tell of all before you pair any. */
void checker_matching_learn(struct checker_matching *self, struct checker_posting *posting,
                            const struct checker_envelope *got);

enum checker_pairing {
    CHECKER_PAIRED,
    CHECKER_LACKS_HEADER,
    CHECKER_BEHIND_TRANSFER /* an earlier wildcard receive is matched, but has no status yet */
};

/* Pairs a receive that is matched, and first the earlier ones that stand in its way. */
enum checker_pairing checker_matching_pair(struct checker_matching *self,
                                           struct checker_posting *posting);

/* Looks ahead for a receive that is not posted yet, and has room for so many bytes. False if no
 * header fits it. Otherwise `*message` is the one that it would get if it named that source, or
 * NULL if earlier receives come first and this one will get no message that is too long. */
bool checker_matching_foresee(struct checker_matching *self, struct checker_envelope envelope,
                              int64_t room, struct checker_message **message);

/* The receive that will get the newest header's message if messages arrive as their headers have,
 * if it is too short for that. Else NULL. */
struct checker_posting *checker_matching_too_short(struct checker_matching *self,
                                                   const struct checker_message *arrived);

/* Visits the receives that are not paired, and that the envelope fits. */
void checker_matching_visit(const struct checker_matching *self, struct checker_envelope envelope,
                            void (*visit)(struct checker_posting *posting));

/* A probe has found a message with this envelope: its header, or NULL if that has not come yet. If
 * an earlier receive from any source may have taken one like it, this can be that one's. */
const struct checker_message *checker_matching_next(const struct checker_matching *self,
                                                    struct checker_envelope envelope);

/* Whether that message's header is here, and fits no receive. */
bool checker_matching_is_stray(const struct checker_matching *self,
                               struct checker_envelope envelope, uint64_t number);

/* The oldest header that fits and is not paired, or NULL. */
struct checker_message *checker_matching_first(const struct checker_matching *self,
                                               struct checker_envelope envelope);

/* Pairs the receives that MPI has completed. */
void checker_matching_sweep(struct checker_matching *self);

/* After a sweep: whether the receive has a message, or a header may be meant for it. */
bool checker_matching_may_complete(const struct checker_matching *self,
                                   const struct checker_posting *posting);
bool checker_matching_has_hope(const struct checker_matching *self,
                               struct checker_envelope envelope);

/* After a sweep: the next header after `message`, or the first, that fits no receive. */
const struct checker_message *checker_matching_stray(const struct checker_matching *self,
                                                     const struct checker_message *message);

#endif
