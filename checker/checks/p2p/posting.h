/* This process's matching, and what the checks do with a receive from its posting to its end. The
 * caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_P2P_POSTING_H
#define VT_CHECKER_CHECKS_P2P_POSTING_H

#include "checker/checks/p2p/matching.h"

/* A receive's type and size are checked as it is paired, if it has an origin. */
extern struct checker_matching checker_matching;

/* Call it in the same hold of the lock as the MPI call that posts the receive. */
struct checker_posting *checker_posting_new(struct checker_envelope envelope, MPI_Request request,
                                            int64_t room);

/* As checker_matching_learn(), for any receive. `status` is NULL if it took no message. */
void checker_posting_learn(struct checker_posting *posting, const MPI_Status *status);

/* Gives it up. One that is not paired yet keeps its place, and is checked and freed later. */
void checker_posting_abandon(struct checker_posting *posting);

/* The checksum has come for a receive that was given up without it. */
void checker_posting_check_late(struct checker_posting *posting);

/* Whether a cancelled send may have paired headers with the wrong messages on this communicator. */
static inline bool checker_headers_in_doubt(uint64_t identity)
{
    return checker_matching_in_doubt(&checker_matching, identity);
}

static inline checker_mark checker_message_mark(const struct checker_message *message)
{
    return checker_headers_in_doubt(message->header.envelope.identity) ? 0 : message->header.mark;
}

#endif
