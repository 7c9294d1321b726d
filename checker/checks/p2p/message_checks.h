/* The GLOBAL:MSG checks. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_P2P_MESSAGE_CHECKS_H
#define VT_CHECKER_CHECKS_P2P_MESSAGE_CHECKS_H

#include "checker/checks/p2p/posting.h"

static inline bool checker_message_is_too_long(const struct checker_message *message,
                                               const struct checker_buffer *buffer)
{
    return message->header.bytes > checker_buffer_bytes(buffer) &&
           (buffer->type || buffer->count == 0);
}

bool checker_message_suits(const struct checker_message *message,
                           const struct checker_buffer *buffer);

/* Reports a message that is longer than the `room` bytes that its buffer really has, once. */
void checker_message_check_room(struct checker_message *message, int64_t room,
                                const struct checker_origin *origin);

/* A report on a message that does not suit the buffer of the receive at `origin`. */
struct checker_report *checker_mismatch_report(const struct checker_message *message,
                                               const struct checker_buffer *buffer,
                                               const struct checker_origin *origin) VT_COLD;

/* Reports a message that does not suit, once. */
void checker_message_check_types(struct checker_message *message,
                                 const struct checker_buffer *buffer,
                                 const struct checker_origin *origin);

/* Compares the checksums of a paired receive, if it has both. */
void checker_message_check_payload(const struct checker_posting *posting);

/* Reports a message that is left in MPI_Finalize, up to CHECK-MAX-PENDING of them. */
void checker_message_report_pending(const struct checker_message *message, bool probed);

#endif
