/* Pairs each receive with the header of the message that MPI gave it.
 *
 * Messages with one envelope arrive in order, as do their headers, and go to the receives in the
 * order of posting. So a receive takes the first header with its message's envelope, once all
 * earlier receives that this envelope fits have taken theirs. The caller holds the engine's lock.
 */
#ifndef VT_CHECKER_CHECKS_P2P_MATCHING_H
#define VT_CHECKER_CHECKS_P2P_MATCHING_H

#include "checker/checks/p2p/headers.h"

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

/* Call it in the same hold of the lock as the MPI call that posts the receive. */
struct checker_posting *checker_posting_new(struct checker_envelope envelope, MPI_Request request,
                                            int64_t room);

/* No receive that is not paired has room for fewer bytes. Read it without the lock too. */
extern _Atomic int64_t checker_matching_least_room;

/* MPI has completed the receive. `status` is NULL if it took no message. With several, tell of all
 * before you pair any. */
void checker_posting_learn(struct checker_posting *posting, const MPI_Status *status);

enum checker_pairing {
    CHECKER_PAIRED,
    CHECKER_LACKS_HEADER,
    CHECKER_BEHIND_TRANSFER /* an earlier wildcard receive is matched, but has no status yet */
};

/* Pairs a receive that is matched. Its type and size are checked then, if it has an origin. */
enum checker_pairing checker_posting_pair(struct checker_posting *posting);

/* Gives it up. One that is not paired yet keeps its place, and is checked and freed later. */
void checker_posting_abandon(struct checker_posting *posting);

/* The checksum has come for a receive that was given up without it. */
void checker_posting_check_late(struct checker_posting *posting);

/* For checker/checks/p2p/headers.c. The second removes a header, and says whether it was still
 * there. */
void checker_matching_arrive(struct checker_message *message);
bool checker_matching_withdraw(struct checker_envelope envelope, uint64_t number);

/* Looks ahead for a receive that is not posted yet, and has room for so many bytes. False if no
 * header fits it. Otherwise `*message` is the one that it would get if it named that source, or
 * NULL if earlier receives come first and this one will get no message that is too long. */
bool checker_matching_foresee(struct checker_envelope envelope, int64_t room,
                              struct checker_message **message);

/* The receive that will get the newest header's message if messages arrive as their headers have,
 * if it is too short for that. Else NULL. */
struct checker_posting *checker_matching_too_short(const struct checker_message *arrived);

/* Visits the receives that are not paired, and that the envelope fits. */
void checker_matching_visit(struct checker_envelope envelope,
                            void (*visit)(struct checker_posting *posting));

/* A probe has found a message with this envelope: its header, or NULL if that has not come yet. If
 * an earlier receive from any source may have taken one like it, this can be that one's. */
const struct checker_message *checker_matching_next(struct checker_envelope envelope);

/* Whether that message's header is here, and fits no receive. */
bool checker_matching_is_stray(struct checker_envelope envelope, uint64_t number);

/* The oldest header that fits and is not paired, or NULL. */
const struct checker_message *checker_matching_first(struct checker_envelope envelope);

/* Pairs the receives that MPI has completed. */
void checker_matching_sweep(void);

/* After a sweep: whether the receive has a message, or a header may be meant for it. */
bool checker_posting_has_hope(const struct checker_posting *posting);
bool checker_matching_has_hope(struct checker_envelope envelope);

/* After a sweep: the next header after `message`, or the first, that fits no receive. */
const struct checker_message *checker_matching_stray(const struct checker_message *message);

#endif
