#include "checker/checks/p2p/message_checks.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/report.h"
#include "checker/engine/transport/control.h"

#include <inttypes.h>

/* The news that a send was cancelled may be right behind its header. */
static bool is_beyond_doubt(const struct checker_message *message)
{
    checker_control_poll();
    return !checker_headers_in_doubt(message->header.envelope.identity);
}

static struct checker_report *open_report(enum checker_check check,
                                          const struct checker_message *message)
{
    return is_beyond_doubt(message) ? checker_report_new(check) : NULL;
}

static void add_sender(struct checker_report *report, const struct checker_message *message)
{
    struct checker_origin origin;
    if (checker_message_origin(message, &origin))
        checker_report_origin(report, &origin, "The message was sent at:");
}

static void add_signatures(struct checker_report *report, const struct checker_message *message,
                           const struct checker_buffer *buffer)
{
    char text[CHECKER_SIGNATURE_TEXT_SIZE];
    struct checker_signature_part sent = {message->signature, message->header.repeat};
    if (!sent.signature)
        return;
    checker_report_text(report, "Sent:     %s", checker_signature_text(sent, text));
    if (!buffer->type) {
        checker_report_text(report, "Expected: nothing");
        return;
    }
    struct checker_signature_part expected = {buffer->type->signature, (uint64_t)buffer->count};
    checker_report_text(report, "Expected: %s", checker_signature_text(expected, text));
    struct checker_difference difference;
    if (!sent.signature->untyped && !expected.signature->untyped &&
        checker_signature_differ(sent, expected, &difference) && difference.left)
        checker_report_text(report,
                            "First difference: element %" PRIu64
                            " (counted from 0) is sent as %s, where %s is expected.",
                            difference.index, difference.left,
                            difference.right ? difference.right : "no more");
}

struct checker_report *checker_mismatch_report(const struct checker_message *message,
                                               const struct checker_buffer *buffer,
                                               const struct checker_origin *origin)
{
    struct checker_report *report = checker_report_new(CHECK_MSG_DATATYPE);
    if (checker_message_is_too_long(message, buffer))
        checker_report_text(report,
                            "A message of %" PRId64 " bytes is too long for a receive of %" PRId64
                            " bytes.",
                            message->header.bytes, checker_buffer_bytes(buffer));
    else
        checker_report_text(report, "The type signatures of a message and its receive differ.");
    add_signatures(report, message, buffer);
    add_sender(report, message);
    checker_report_origin(report, origin, "It is received at:");
    return report;
}

static VT_COLD void report_mismatch(struct checker_message *message,
                                    const struct checker_buffer *buffer,
                                    const struct checker_origin *origin)
{
    message->reported = true; /* which keeps it from being withdrawn meanwhile */
    message->reported = is_beyond_doubt(message);
    if (message->reported)
        checker_report_on_unlock(checker_mismatch_report(message, buffer, origin));
}

static bool types_agree(const struct checker_message *message, const struct checker_buffer *buffer)
{
    const struct checker_signature *sent = message->signature;
    return !sent || !buffer->type || sent->untyped || buffer->type->signature->untyped ||
           checker_signature_starts(sent, message->header.repeat, buffer->type->signature);
}

static bool is_short_of_partitions(const struct checker_message *message,
                                   const struct checker_buffer *buffer)
{
    return message->header.flags & CHECKER_HEADER_PARTITIONED && buffer->type &&
           message->header.bytes < checker_buffer_bytes(buffer);
}

bool checker_message_suits(const struct checker_message *message,
                           const struct checker_buffer *buffer)
{
    return !checker_message_is_too_long(message, buffer) && types_agree(message, buffer);
}

void checker_message_check_types(struct checker_message *message,
                                 const struct checker_buffer *buffer,
                                 const struct checker_origin *origin)
{
    if (checker_on(CHECK_MSG_DATATYPE) && !message->reported &&
        (!checker_message_suits(message, buffer) || is_short_of_partitions(message, buffer)))
        report_mismatch(message, buffer, origin);
}

void checker_message_check_room(struct checker_message *message, int64_t room,
                                const struct checker_origin *origin)
{
    if (message->reported || checker_message_is_bare(message))
        return;
    message->reported = true;
    struct checker_report *report = open_report(CHECK_MEMORY_OUT_OF_BOUNDS, message);
    message->reported = report != NULL;
    checker_report_text(report,
                        "A message of %" PRId64 " bytes overruns the memory of its receive buffer, "
                        "which ends after %" PRId64 ".",
                        message->header.bytes, room);
    add_sender(report, message);
    checker_report_origin(report, origin, "It is received at:");
    checker_report_on_unlock(report);
}

static VT_COLD void report_corruption(const struct checker_posting *posting)
{
    struct checker_report *report = open_report(CHECK_MSG_CORRUPTED, posting->message);
    checker_report_text(report,
                        "The %" PRId64 " bytes received are not those that were sent. Either the "
                        "program wrote to one\nof the two buffers while MPI owned it, or the "
                        "transfer is faulty.",
                        posting->message->header.bytes);
    add_sender(report, posting->message);
    checker_report_origin(report, posting->origin, "It was received at:");
    checker_report_on_unlock(report);
}

void checker_message_check_payload(const struct checker_posting *posting)
{
    const struct checker_message *message = posting->message;
    if (posting->summed && message->header.flags & CHECKER_HEADER_SUMMED && !message->reported &&
        VT_UNLIKELY(posting->checksum != message->header.checksum))
        report_corruption(posting);
}

void checker_message_report_pending(const struct checker_message *message, bool probed)
{
    static uint64_t reported;
    if (checker_message_is_bare(message))
        return;
    if (checker_options.max_pending > 0 && reported++ >= checker_options.max_pending) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MSG_PENDING),
                          "more messages were left than CHECK-MAX-PENDING");
        return;
    }
    struct checker_report *report = checker_report_new(CHECK_MSG_PENDING);
    checker_report_text(report, "A message of %" PRId64 " bytes with tag %d from rank %d was %s.",
                        message->header.bytes, message->header.envelope.tag, message->sender,
                        probed ? "matched by a probe, but never received" : "never received");
    add_sender(report, message);
    checker_report_on_unlock(report);
}
