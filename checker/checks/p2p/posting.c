#include "checker/checks/p2p/posting.h"

#include "checker/checks/p2p/message_checks.h"
#include "checker/checks/p2p/races.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/engine/checks.h"
#include "checker/engine/handles/peek.h"
#include "checker/engine/transport/control.h"

static struct checker_pool posting_pool;

struct checker_posting *checker_posting_new(struct checker_envelope envelope, MPI_Request request,
                                            int64_t room)
{
    struct checker_posting *posting = checker_pool_take(&posting_pool, sizeof *posting);
    posting->abandoned = posting->summed = false;
    posting->request = request;
    posting->persistent_flight = NULL;
    posting->dependency = NULL;
    posting->buffer.type = NULL;
    posting->origin = NULL;
    checker_matching_post(&checker_matching, posting, envelope, room);
    return posting;
}

static void destroy(struct checker_posting *posting)
{
    if (posting->message)
        checker_message_free(posting->message);
    checker_type_release(posting->buffer.type);
    checker_potential_release(posting->dependency);
    checker_pool_give(&posting_pool, posting);
}

static bool lacks_checksum(const struct checker_posting *posting)
{
    return posting->summed && posting->message &&
           posting->message->header.flags & CHECKER_HEADER_SUM_FOLLOWS;
}

void checker_posting_abandon(struct checker_posting *posting)
{
    if (VT_LIKELY(!posting->lane && !lacks_checksum(posting))) {
        destroy(posting);
        return;
    }
    if (posting->origin && posting->origin != &posting->own_origin) {
        posting->own_origin = *posting->origin;
        posting->origin = &posting->own_origin;
    }
    posting->abandoned = true;
    if (!posting->lane)
        posting->message->undecided = posting;
}

void checker_posting_check_late(struct checker_posting *posting)
{
    checker_message_check_payload(posting);
    checker_posting_abandon(posting);
}

void checker_posting_learn(struct checker_posting *posting, const MPI_Status *status)
{
    posting->request = MPI_REQUEST_NULL;
    if (!posting->lane || posting->matched)
        return;
    int cancelled = !status;
    if (status && VT_UNLIKELY(posting->cancelling))
        PMPI_REAL(Test_cancelled)(status, &cancelled);
    if (cancelled) {
        checker_matching_learn(&checker_matching, posting, NULL);
        checker_potential_cancel(posting->dependency);
        return;
    }
    struct checker_envelope got = {.source = status->MPI_SOURCE, .tag = status->MPI_TAG};
    checker_matching_learn(&checker_matching, posting, &got);
}

/* Returns whether MPI has completed the receive. MPICH returns the error of a truncated one. */
static bool ask_mpi(struct checker_posting *posting)
{
    MPI_Status status;
    int done = 0;
    if (posting->request != MPI_REQUEST_NULL)
        checker_peek(posting->persistent_flight ? posting->persistent_flight : &posting->request,
                     posting->persistent_flight != NULL, &done, &status);
    if (done)
        checker_posting_learn(posting, &status);
    return done;
}

/* No wait ends a receive that was given up, so its sender's clock is learnt here. */
static void follow_order(const struct checker_posting *posting)
{
    if (posting->abandoned)
        checker_clock_learn(checker_message_clock(posting->message));
    if (checker_on(CHECK_MSG_RACE))
        checker_races_paired(posting);
}

static void on_paired(struct checker_posting *posting)
{
    struct checker_message *message = posting->message;
    checker_potential_match(posting->dependency, message->sender, message->number,
                            message->header.envelope, checker_message_mark(message));
    if (VT_UNLIKELY(message->header.flags & CHECKER_HEADER_WANTS_RECEIPT))
        checker_control_send(message->sender, CHECKER_TOPIC_RECEIPT, &message->number,
                             sizeof message->number);
    if (VT_UNLIKELY(checker_clock_bytes > 0) && !checker_message_is_bare(message))
        follow_order(posting);
    if (posting->origin)
        checker_message_check_types(message, &posting->buffer, posting->origin);
    if (VT_UNLIKELY(posting->abandoned))
        checker_posting_check_late(posting);
}

static const struct checker_matching_hooks hooks = {ask_mpi, on_paired, checker_message_free};

struct checker_matching checker_matching = {
    .hooks = &hooks,
    .least_room = INT64_MAX,
    .longest_harmless = CHECKER_MPI_OVERRUNS ? CHECKER_LONGEST_HARMLESS : INT64_MAX};
