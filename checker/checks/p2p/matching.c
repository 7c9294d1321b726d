#include "checker/checks/p2p/matching.h"

#include "checker/checks/p2p/message_checks.h"
#include "checker/checks/p2p/races.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/engine/checks.h"
#include "checker/engine/handles/peek.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"

#include <stdatomic.h>

enum {
    IN_LANE,
    AMONG_ALL
};

enum {
    PATTERNS = 4 /* that fit an envelope: with and without its source and its tag */
};

struct queue {
    struct checker_posting *oldest, *newest;
};

/* The receives that ask for one envelope, and the headers that bear it. */
struct checker_lane {
    struct queue postings;
    struct checker_message *first, *last;
    uint64_t key;
    uint64_t fed_in;                   /* the last sweep that saw a header fit it */
    int64_t least_room, most_bytes;    /* of all receives and headers that it has had */
    struct checker_posting *next_free; /* in the forecast of that number */
    uint64_t forecast;
    bool wild;
};

_Atomic int64_t checker_matching_least_room = INT64_MAX;

static struct vt_map lanes;
static struct queue all_postings;
static struct checker_message *oldest_message, *newest_message;
static size_t wild_lanes;
static uint64_t postings_made, sweeps, forecasts;
static int64_t most_bytes; /* of the headers since there were none */
static struct checker_pool lane_pool, posting_pool;

static bool is_wild(struct checker_envelope envelope)
{
    return envelope.source == CHECKER_ANY || envelope.tag == CHECKER_ANY;
}

static uint64_t key_of(struct checker_envelope envelope)
{
    return vt_hash_add(envelope.identity,
                       (uint64_t)(uint32_t)envelope.source << 32 | (uint32_t)envelope.tag);
}

static struct checker_lane *find_lane(struct checker_envelope envelope, int pattern)
{
    if (pattern & 1)
        envelope.source = CHECKER_ANY;
    if (pattern & 2)
        envelope.tag = CHECKER_ANY;
    return vt_map_get(&lanes, key_of(envelope));
}

static struct checker_lane *open_lane(struct checker_envelope envelope)
{
    uint64_t key = key_of(envelope);
    struct checker_lane *lane = vt_map_get(&lanes, key);
    if (!lane) {
        lane = checker_pool_take(&lane_pool, sizeof *lane);
        lane->postings = (struct queue){NULL, NULL};
        lane->first = lane->last = NULL;
        lane->key = key;
        lane->fed_in = lane->forecast = 0;
        lane->least_room = INT64_MAX;
        lane->most_bytes = 0;
        lane->wild = is_wild(envelope);
        wild_lanes += lane->wild;
        checker_insist_put(&lanes, key, lane);
    }
    return lane;
}

static void close_if_empty(struct checker_lane *lane)
{
    if (lane->first || lane->postings.oldest)
        return;
    wild_lanes -= lane->wild;
    vt_map_remove(&lanes, lane->key);
    checker_pool_give(&lane_pool, lane);
}

void checker_matching_arrive(struct checker_message *message)
{
    struct checker_lane *lane = open_lane(message->header.envelope);
    int64_t bytes = message->header.bytes;
    if (bytes > lane->most_bytes)
        lane->most_bytes = bytes;
    if (bytes > most_bytes || !oldest_message)
        most_bytes = bytes;
    message->next_in_lane = message->newer = NULL;
    *(lane->first ? &lane->last->next_in_lane : &lane->first) = message;
    lane->last = message;
    message->older = newest_message;
    *(newest_message ? &newest_message->newer : &oldest_message) = message;
    newest_message = message;
}

/* Takes the header that follows `before` in its lane, or the first. */
static struct checker_message *take_message(struct checker_lane *lane,
                                            struct checker_message *before)
{
    struct checker_message **link = before ? &before->next_in_lane : &lane->first;
    struct checker_message *message = *link;
    *link = message->next_in_lane;
    if (lane->last == message)
        lane->last = before;
    *(message->older ? &message->older->newer : &oldest_message) = message->newer;
    *(message->newer ? &message->newer->older : &newest_message) = message->older;
    close_if_empty(lane);
    return message;
}

/* If a receive has taken that header, the header of the message that it really got is one too
 * many. */
bool checker_matching_withdraw(struct checker_envelope envelope, uint64_t number)
{
    struct checker_lane *lane = find_lane(envelope, 0);
    struct checker_message *before = NULL;
    struct checker_message *message = lane ? lane->first : NULL;
    for (; message && message->number < number; message = message->next_in_lane)
        before = message;
    if (!message || message->reported)
        return false;
    bool found = message->number == number;
    checker_message_free(take_message(lane, before));
    return found;
}

static void enqueue(struct queue *queue, struct checker_posting *posting, int list)
{
    posting->links[list] = (struct checker_posting_links){queue->newest, NULL};
    *(queue->newest ? &queue->newest->links[list].newer : &queue->oldest) = posting;
    queue->newest = posting;
}

static void dequeue(struct queue *queue, const struct checker_posting *posting, int list)
{
    struct checker_posting_links links = posting->links[list];
    *(links.older ? &links.older->links[list].newer : &queue->oldest) = links.newer;
    *(links.newer ? &links.newer->links[list].older : &queue->newest) = links.older;
}

struct checker_posting *checker_posting_new(struct checker_envelope envelope, MPI_Request request,
                                            int64_t room)
{
    struct checker_posting *posting = checker_pool_take(&posting_pool, sizeof *posting);
    posting->lane = open_lane(envelope);
    posting->room = room;
    if (room < posting->lane->least_room)
        posting->lane->least_room = room;
    if (room < checker_matching_least_room)
        atomic_store_explicit(&checker_matching_least_room, room, memory_order_relaxed);
    posting->order = ++postings_made;
    posting->envelope = posting->asked = envelope;
    posting->matched = posting->cancelling = posting->abandoned = posting->summed = false;
    posting->request = request;
    posting->persistent_flight = NULL;
    posting->message = NULL;
    posting->dependency = NULL;
    posting->buffer.type = NULL;
    posting->origin = NULL;
    enqueue(&posting->lane->postings, posting, IN_LANE);
    enqueue(&all_postings, posting, AMONG_ALL);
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

static void leave_lane(struct checker_posting *posting)
{
    dequeue(&posting->lane->postings, posting, IN_LANE);
    dequeue(&all_postings, posting, AMONG_ALL);
    if (!all_postings.oldest)
        atomic_store_explicit(&checker_matching_least_room, INT64_MAX, memory_order_relaxed);
    close_if_empty(posting->lane);
    posting->lane = NULL;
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
        leave_lane(posting);
        checker_potential_cancel(posting->dependency);
        return;
    }
    if (posting->envelope.source == CHECKER_ANY)
        posting->envelope.source = status->MPI_SOURCE;
    if (posting->envelope.tag == CHECKER_ANY)
        posting->envelope.tag = status->MPI_TAG;
    posting->matched = true;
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

/* The receive that has the first right to a message with this envelope. */
static struct checker_posting *first_in_line(struct checker_envelope envelope)
{
    struct checker_posting *first = NULL;
    for (int pattern = 0; pattern < (wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        const struct checker_lane *lane = find_lane(envelope, pattern);
        struct checker_posting *oldest = lane ? lane->postings.oldest : NULL;
        if (oldest && (!first || oldest->order < first->order))
            first = oldest;
    }
    return first;
}

/* Nobody concludes a receive that has been given up. */
static void follow_order(const struct checker_posting *posting)
{
    if (posting->abandoned)
        checker_clock_learn(checker_message_clock(posting->message));
    if (checker_on(CHECK_MSG_RACE))
        checker_races_paired(posting);
}

static bool take_header(struct checker_posting *posting)
{
    struct checker_lane *lane =
        posting->lane->wild ? find_lane(posting->envelope, 0) : posting->lane;
    if (!lane || !lane->first)
        return false;
    struct checker_message *message = posting->message = take_message(lane, NULL);
    leave_lane(posting);
    checker_potential_match(posting->dependency, message->sender, message->number,
                            message->header.envelope, checker_message_mark(message));
    if (VT_UNLIKELY(message->header.flags & CHECKER_HEADER_WANTS_RECEIPT))
        checker_control_send(message->sender, CHECKER_TOPIC_RECEIPT, &message->number,
                             sizeof message->number);
    if (VT_UNLIKELY(checker_clock_bytes > 0))
        follow_order(posting);
    if (posting->origin)
        checker_message_check_types(message, &posting->buffer, posting->origin);
    if (VT_UNLIKELY(posting->abandoned))
        checker_posting_check_late(posting);
    return true;
}

/* An earlier receive that the message fits did not get it, so that one has another or is
 * cancelled. */
enum checker_pairing checker_posting_pair(struct checker_posting *posting)
{
    for (struct checker_posting *next = posting;;) {
        bool is_alone = wild_lanes == 0 && !next->links[IN_LANE].older;
        struct checker_posting *first = is_alone ? next : first_in_line(next->envelope);
        if (!first || first->order >= next->order) {
            bool is_last = next == posting;
            if (!take_header(next))
                return CHECKER_LACKS_HEADER;
            if (is_last)
                return CHECKER_PAIRED;
            next = posting;
            continue;
        }
        first->matched |= !first->lane->wild && !first->cancelling;
        if (!first->matched && !ask_mpi(first))
            return CHECKER_BEHIND_TRANSFER;
        if (first->lane)
            next = first;
    }
}

static struct checker_message *first_that_fits(struct checker_envelope envelope)
{
    if (!is_wild(envelope)) {
        const struct checker_lane *lane = find_lane(envelope, 0);
        return lane ? lane->first : NULL;
    }
    struct checker_message *message = oldest_message;
    while (message && !checker_envelope_fits(envelope, message->header.envelope))
        message = message->newer;
    return message;
}

/* A forecast gives each header in turn to the first receive that it fits and that is still free.
 * `*is_sure` is cleared where a receive may get, or has got, another message than that. */
static struct checker_posting *next_taker(struct checker_envelope envelope, bool *is_sure)
{
    struct checker_lane *first = NULL;
    for (int pattern = 0; pattern < (wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        struct checker_lane *lane = find_lane(envelope, pattern);
        if (lane && lane->forecast != forecasts) {
            lane->forecast = forecasts;
            lane->next_free = lane->postings.oldest;
        }
        if (lane && lane->next_free && (!first || lane->next_free->order < first->next_free->order))
            first = lane;
    }
    if (!first)
        return NULL;
    struct checker_posting *posting = first->next_free;
    first->next_free = posting->links[IN_LANE].newer;
    *is_sure &= !posting->cancelling && checker_envelope_fits(posting->envelope, envelope);
    return posting;
}

/* Without wildcards, only the headers of one lane matter. */
static struct checker_message *next_in_forecast(const struct checker_message *message,
                                                struct checker_envelope envelope)
{
    if (wild_lanes > 0 || is_wild(envelope))
        return message ? message->newer : oldest_message;
    return message ? message->next_in_lane : first_that_fits(envelope);
}

struct checker_posting *checker_matching_too_short(const struct checker_message *arrived)
{
    struct checker_envelope envelope = arrived->header.envelope;
    bool is_sure = false;
    for (int pattern = 0; pattern < (wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        const struct checker_lane *lane = find_lane(envelope, pattern);
        is_sure |= lane && lane->least_room < arrived->header.bytes;
    }
    is_sure &= !checker_headers_in_doubt(envelope.identity);
    forecasts++;
    struct checker_posting *taker = NULL;
    for (const struct checker_message *message = NULL;
         is_sure && (message = next_in_forecast(message, envelope));) {
        if (message->header.envelope.identity == envelope.identity)
            taker = next_taker(message->header.envelope, &is_sure);
    }
    return is_sure && taker && taker->room < arrived->header.bytes ? taker : NULL;
}

static struct checker_message *first_left_over(struct checker_envelope envelope)
{
    bool is_sure = true;
    forecasts++;
    for (struct checker_message *message = NULL;
         is_sure && (message = next_in_forecast(message, envelope));) {
        struct checker_envelope given = message->header.envelope;
        if (given.identity == envelope.identity && !next_taker(given, &is_sure) &&
            checker_envelope_fits(envelope, given))
            return message;
    }
    return NULL;
}

bool checker_matching_foresee(struct checker_envelope envelope, int64_t room,
                              struct checker_message **message)
{
    struct checker_message *found = *message = oldest_message ? first_that_fits(envelope) : NULL;
    if (!found || !all_postings.oldest || !first_in_line(found->header.envelope))
        return found != NULL;
    int64_t longest = is_wild(envelope) ? most_bytes : find_lane(envelope, 0)->most_bytes;
    bool is_sure = CHECKER_MPI_OVERRUNS && (wild_lanes == 0 || checker_too_long_is_guarded(-1));
    *message = longest > room && longest > CHECKER_LONGEST_HARMLESS && is_sure
                   ? first_left_over(envelope)
                   : NULL;
    return true;
}

void checker_matching_visit(struct checker_envelope envelope,
                            void (*visit)(struct checker_posting *posting))
{
    for (struct checker_posting *posting = all_postings.oldest; posting;
         posting = posting->links[AMONG_ALL].newer) {
        if (checker_envelope_fits(posting->envelope, envelope))
            visit(posting);
    }
}

static void mark_fed_lanes(void)
{
    sweeps++;
    for (const struct checker_message *message = oldest_message; message && wild_lanes > 0;
         message = message->newer) {
        for (int pattern = 1; pattern < PATTERNS; pattern++) {
            struct checker_lane *lane = find_lane(message->header.envelope, pattern);
            if (lane)
                lane->fed_in = sweeps;
        }
    }
}

static bool is_fed(const struct checker_lane *lane)
{
    return lane->first || lane->fed_in == sweeps;
}

/* Pairing removes no receive that is newer than the one at hand. */
void checker_matching_sweep(void)
{
    mark_fed_lanes();
    for (struct checker_posting *posting = all_postings.oldest, *newer = NULL; posting;
         posting = newer) {
        newer = posting->links[AMONG_ALL].newer;
        if (!posting->matched && (is_fed(posting->lane) || posting->cancelling))
            ask_mpi(posting);
        if (posting->matched)
            checker_posting_pair(posting);
    }
    mark_fed_lanes();
}

bool checker_posting_has_hope(const struct checker_posting *posting)
{
    return !posting->lane || posting->matched || posting->cancelling || is_fed(posting->lane) ||
           checker_headers_in_doubt(posting->envelope.identity);
}

const struct checker_message *checker_matching_next(struct checker_envelope envelope)
{
    const struct checker_lane *lane = find_lane(envelope, 0);
    const struct checker_message *message = lane ? lane->first : NULL;
    for (const struct checker_posting *posting = lane ? lane->postings.oldest : NULL;
         posting && message; posting = posting->links[IN_LANE].newer) {
        if (!posting->cancelling)
            message = message->next_in_lane;
    }
    return message;
}

bool checker_matching_is_stray(struct checker_envelope envelope, uint64_t number)
{
    const struct checker_lane *lane = find_lane(envelope, 0);
    return lane && lane->first && lane->first->number <= number && lane->last->number >= number &&
           !first_in_line(envelope) && !checker_headers_in_doubt(envelope.identity);
}

const struct checker_message *checker_matching_first(struct checker_envelope envelope)
{
    return first_that_fits(envelope);
}

bool checker_matching_has_hope(struct checker_envelope envelope)
{
    return checker_matching_first(envelope) || checker_headers_in_doubt(envelope.identity);
}

const struct checker_message *checker_matching_stray(const struct checker_message *message)
{
    for (message = message ? message->newer : oldest_message; message; message = message->newer) {
        const struct checker_header *header = &message->header;
        if (!(header->flags & CHECKER_HEADER_PARTITIONED) && !first_in_line(header->envelope) &&
            !checker_headers_in_doubt(header->envelope.identity))
            return message;
    }
    return NULL;
}
