#include "checker/checks/p2p/matching.h"

#include <assert.h>
#include <stdatomic.h>

enum {
    IN_LANE,
    AMONG_ALL
};

enum {
    PATTERNS = 4 /* that fit an envelope: with and without its source and its tag */
};

/* The receives that ask for one envelope, and the headers that bear it. */
struct checker_lane {
    struct checker_posting_queue postings;
    struct checker_message *first, *last;
    uint64_t key;
    uint64_t fed_in;                   /* the last sweep that saw a header fit it */
    int64_t least_room, most_bytes;    /* of all receives and headers that it has had */
    struct checker_posting *next_free; /* in the forecast of that number */
    uint64_t forecast;
    bool wild;
};

static bool is_wild(struct checker_envelope envelope)
{
    return envelope.source == CHECKER_ANY || envelope.tag == CHECKER_ANY;
}

static uint64_t key_of(struct checker_envelope envelope)
{
    return vt_hash_add(envelope.identity,
                       (uint64_t)(uint32_t)envelope.source << 32 | (uint32_t)envelope.tag);
}

static struct checker_lane *find_lane(const struct checker_matching *self,
                                      struct checker_envelope envelope, int pattern)
{
    if (pattern & 1)
        envelope.source = CHECKER_ANY;
    if (pattern & 2)
        envelope.tag = CHECKER_ANY;
    return vt_map_get(&self->lanes, key_of(envelope));
}

static struct checker_lane *open_lane(struct checker_matching *self,
                                      struct checker_envelope envelope)
{
    uint64_t key = key_of(envelope);
    struct checker_lane *lane = vt_map_get(&self->lanes, key);
    if (!lane) {
        lane = checker_pool_take(&self->lane_pool, sizeof *lane);
        lane->postings = (struct checker_posting_queue){NULL, NULL};
        lane->first = lane->last = NULL;
        lane->key = key;
        lane->fed_in = lane->forecast = 0;
        lane->least_room = INT64_MAX;
        lane->most_bytes = 0;
        lane->wild = is_wild(envelope);
        self->wild_lanes += lane->wild;
        checker_insist_put(&self->lanes, key, lane);
    }
    return lane;
}

static void close_if_empty(struct checker_matching *self, struct checker_lane *lane)
{
    if (lane->first || lane->postings.oldest)
        return;
    self->wild_lanes -= lane->wild;
    vt_map_remove(&self->lanes, lane->key);
    checker_pool_give(&self->lane_pool, lane);
    assert(self->wild_lanes <= self->lanes.count);
    assert(self->lanes.count > 0 || (!self->oldest_message && !self->all_postings.oldest));
}

void checker_matching_arrive(struct checker_matching *self, struct checker_message *message)
{
    struct checker_lane *lane = open_lane(self, message->header.envelope);
    int64_t bytes = message->header.bytes;
    assert(!lane->wild);
    assert(!lane->first ||
           (lane->last->sender == message->sender && lane->last->number < message->number));
    if (bytes > lane->most_bytes)
        lane->most_bytes = bytes;
    if (bytes > self->most_bytes || !self->oldest_message)
        self->most_bytes = bytes;
    message->next_in_lane = message->newer = NULL;
    *(lane->first ? &lane->last->next_in_lane : &lane->first) = message;
    lane->last = message;
    message->older = self->newest_message;
    *(self->newest_message ? &self->newest_message->newer : &self->oldest_message) = message;
    self->newest_message = message;
}

/* Takes the header that follows `before` in its lane, or the first. */
static struct checker_message *take_message(struct checker_matching *self,
                                            struct checker_lane *lane,
                                            struct checker_message *before)
{
    struct checker_message **link = before ? &before->next_in_lane : &lane->first;
    struct checker_message *message = *link;
    *link = message->next_in_lane;
    if (lane->last == message)
        lane->last = before;
    *(message->older ? &message->older->newer : &self->oldest_message) = message->newer;
    *(message->newer ? &message->newer->older : &self->newest_message) = message->older;
    close_if_empty(self, lane);
    return message;
}

/* If a receive has taken that header, the header of the message that it really got is one too
 * many. */
static bool withdraw(struct checker_matching *self, struct checker_envelope envelope,
                     uint64_t number)
{
    struct checker_lane *lane = find_lane(self, envelope, 0);
    struct checker_message *before = NULL;
    struct checker_message *message = lane ? lane->first : NULL;
    for (; message && message->number < number; message = message->next_in_lane)
        before = message;
    if (!message || message->reported)
        return false;
    bool found = message->number == number;
    self->hooks->withdrawn(take_message(self, lane, before));
    return found;
}

void checker_matching_follow_send(struct checker_matching *self,
                                  const struct checker_send_note *note)
{
    uint64_t identity = note->envelope.identity;
    uint64_t count = vt_map_get_number(&self->doubts, identity);
    if (note->state == CHECKER_SEND_IN_DOUBT)
        count++;
    else if (count > 0 && (note->state == CHECKER_SEND_DELIVERED ||
                           withdraw(self, note->envelope, note->number)))
        count--;
    if (count == 0)
        vt_map_remove(&self->doubts, identity);
    while (count > 0 && !vt_map_put_number(&self->doubts, identity, count))
        checker_await_memory();
}

static void enqueue(struct checker_posting_queue *queue, struct checker_posting *posting, int list)
{
    posting->links[list] = (struct checker_posting_links){queue->newest, NULL};
    *(queue->newest ? &queue->newest->links[list].newer : &queue->oldest) = posting;
    queue->newest = posting;
}

static void dequeue(struct checker_posting_queue *queue, const struct checker_posting *posting,
                    int list)
{
    struct checker_posting_links links = posting->links[list];
    *(links.older ? &links.older->links[list].newer : &queue->oldest) = links.newer;
    *(links.newer ? &links.newer->links[list].older : &queue->newest) = links.older;
}

void checker_matching_post(struct checker_matching *self, struct checker_posting *posting,
                           struct checker_envelope envelope, int64_t room)
{
    posting->lane = open_lane(self, envelope);
    posting->room = room;
    if (room < posting->lane->least_room)
        posting->lane->least_room = room;
    if (room < self->least_room)
        atomic_store_explicit(&self->least_room, room, memory_order_relaxed);
    posting->order = ++self->postings_made;
    posting->envelope = posting->asked = envelope;
    posting->matched = posting->cancelling = false;
    posting->message = NULL;
    enqueue(&posting->lane->postings, posting, IN_LANE);
    enqueue(&self->all_postings, posting, AMONG_ALL);
}

static void leave_lane(struct checker_matching *self, struct checker_posting *posting)
{
    dequeue(&posting->lane->postings, posting, IN_LANE);
    dequeue(&self->all_postings, posting, AMONG_ALL);
    if (!self->all_postings.oldest)
        atomic_store_explicit(&self->least_room, INT64_MAX, memory_order_relaxed);
    close_if_empty(self, posting->lane);
    posting->lane = NULL;
}

void checker_matching_learn(struct checker_matching *self, struct checker_posting *posting,
                            const struct checker_envelope *got)
{
    assert(posting->lane && !posting->matched);
    if (!got) {
        leave_lane(self, posting);
        return;
    }
    if (posting->envelope.source == CHECKER_ANY)
        posting->envelope.source = got->source;
    if (posting->envelope.tag == CHECKER_ANY)
        posting->envelope.tag = got->tag;
    posting->matched = true;
}

/* The receive that has the first right to a message with this envelope. */
static struct checker_posting *first_in_line(const struct checker_matching *self,
                                             struct checker_envelope envelope)
{
    struct checker_posting *first = NULL;
    for (int pattern = 0; pattern < (self->wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        const struct checker_lane *lane = find_lane(self, envelope, pattern);
        struct checker_posting *oldest = lane ? lane->postings.oldest : NULL;
        if (oldest && (!first || oldest->order < first->order))
            first = oldest;
    }
    return first;
}

static bool take_header(struct checker_matching *self, struct checker_posting *posting)
{
    struct checker_lane *lane =
        posting->lane->wild ? find_lane(self, posting->envelope, 0) : posting->lane;
    if (!lane || !lane->first)
        return false;
    posting->message = take_message(self, lane, NULL);
    assert(posting->matched && !is_wild(posting->envelope));
    assert(checker_envelope_fits(posting->asked, posting->message->header.envelope));
    leave_lane(self, posting);
    self->hooks->paired(posting);
    return true;
}

/* An earlier receive that the message fits did not get it, so that one has another or is
 * cancelled. */
enum checker_pairing checker_matching_pair(struct checker_matching *self,
                                           struct checker_posting *posting)
{
    for (struct checker_posting *next = posting;;) {
        bool is_alone = self->wild_lanes == 0 && !next->links[IN_LANE].older;
        struct checker_posting *first = is_alone ? next : first_in_line(self, next->envelope);
        if (!first || first->order >= next->order) {
            bool is_last = next == posting;
            if (!take_header(self, next))
                return CHECKER_LACKS_HEADER;
            if (is_last)
                return CHECKER_PAIRED;
            next = posting;
            continue;
        }
        first->matched |= !first->lane->wild && !first->cancelling;
        if (!first->matched && !self->hooks->ask_mpi(first))
            return CHECKER_BEHIND_TRANSFER;
        if (first->lane)
            next = first;
    }
}

struct checker_message *checker_matching_first(const struct checker_matching *self,
                                               struct checker_envelope envelope)
{
    if (!is_wild(envelope)) {
        const struct checker_lane *lane = find_lane(self, envelope, 0);
        return lane ? lane->first : NULL;
    }
    struct checker_message *message = self->oldest_message;
    while (message && !checker_envelope_fits(envelope, message->header.envelope))
        message = message->newer;
    return message;
}

/* A forecast gives each header in turn to the first receive that it fits and that is still free.
 * `*is_sure` is cleared where a receive may get, or has got, another message than that. */
static struct checker_posting *next_taker(struct checker_matching *self,
                                          struct checker_envelope envelope, bool *is_sure)
{
    struct checker_lane *first = NULL;
    for (int pattern = 0; pattern < (self->wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        struct checker_lane *lane = find_lane(self, envelope, pattern);
        if (lane && lane->forecast != self->forecasts) {
            lane->forecast = self->forecasts;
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
static struct checker_message *next_in_forecast(const struct checker_matching *self,
                                                const struct checker_message *message,
                                                struct checker_envelope envelope)
{
    if (self->wild_lanes > 0 || is_wild(envelope))
        return message ? message->newer : self->oldest_message;
    return message ? message->next_in_lane : checker_matching_first(self, envelope);
}

struct checker_posting *checker_matching_too_short(struct checker_matching *self,
                                                   const struct checker_message *arrived)
{
    struct checker_envelope envelope = arrived->header.envelope;
    bool is_sure = false;
    for (int pattern = 0; pattern < (self->wild_lanes > 0 ? PATTERNS : 1); pattern++) {
        const struct checker_lane *lane = find_lane(self, envelope, pattern);
        is_sure |= lane && lane->least_room < arrived->header.bytes;
    }
    is_sure &= !checker_matching_in_doubt(self, envelope.identity);
    self->forecasts++;
    struct checker_posting *taker = NULL;
    for (const struct checker_message *message = NULL;
         is_sure && (message = next_in_forecast(self, message, envelope));) {
        if (message->header.envelope.identity == envelope.identity)
            taker = next_taker(self, message->header.envelope, &is_sure);
    }
    return is_sure && taker && taker->room < arrived->header.bytes ? taker : NULL;
}

static struct checker_message *first_left_over(struct checker_matching *self,
                                               struct checker_envelope envelope)
{
    bool is_sure = true;
    self->forecasts++;
    for (struct checker_message *message = NULL;
         is_sure && (message = next_in_forecast(self, message, envelope));) {
        struct checker_envelope given = message->header.envelope;
        if (given.identity == envelope.identity && !next_taker(self, given, &is_sure) &&
            checker_envelope_fits(envelope, given))
            return message;
    }
    return NULL;
}

bool checker_matching_foresee(struct checker_matching *self, struct checker_envelope envelope,
                              int64_t room, struct checker_message **message)
{
    struct checker_message *found = *message =
        self->oldest_message ? checker_matching_first(self, envelope) : NULL;
    if (!found || !self->all_postings.oldest || !first_in_line(self, found->header.envelope))
        return found != NULL;
    int64_t longest =
        is_wild(envelope) ? self->most_bytes : find_lane(self, envelope, 0)->most_bytes;
    bool is_sure = self->wild_lanes == 0 || self->reads_headers_first;
    *message = longest > room && longest > self->longest_harmless && is_sure
                   ? first_left_over(self, envelope)
                   : NULL;
    return true;
}

void checker_matching_visit(const struct checker_matching *self, struct checker_envelope envelope,
                            void (*visit)(struct checker_posting *posting))
{
    for (struct checker_posting *posting = self->all_postings.oldest; posting;
         posting = posting->links[AMONG_ALL].newer) {
        if (checker_envelope_fits(posting->envelope, envelope))
            visit(posting);
    }
}

static void mark_fed_lanes(struct checker_matching *self)
{
    self->sweeps++;
    for (const struct checker_message *message = self->oldest_message;
         message && self->wild_lanes > 0; message = message->newer) {
        for (int pattern = 1; pattern < PATTERNS; pattern++) {
            struct checker_lane *lane = find_lane(self, message->header.envelope, pattern);
            if (lane)
                lane->fed_in = self->sweeps;
        }
    }
}

static bool is_fed(const struct checker_matching *self, const struct checker_lane *lane)
{
    return lane->first || lane->fed_in == self->sweeps;
}

/* Pairing removes no receive that is newer than the one at hand. */
void checker_matching_sweep(struct checker_matching *self)
{
    mark_fed_lanes(self);
    for (struct checker_posting *posting = self->all_postings.oldest, *newer = NULL; posting;
         posting = newer) {
        newer = posting->links[AMONG_ALL].newer;
        if (!posting->matched && (is_fed(self, posting->lane) || posting->cancelling))
            self->hooks->ask_mpi(posting);
        if (posting->matched)
            checker_matching_pair(self, posting);
    }
    mark_fed_lanes(self);
}

bool checker_matching_may_complete(const struct checker_matching *self,
                                   const struct checker_posting *posting)
{
    return !posting->lane || posting->matched || posting->cancelling ||
           is_fed(self, posting->lane) ||
           checker_matching_in_doubt(self, posting->envelope.identity);
}

const struct checker_message *checker_matching_next(const struct checker_matching *self,
                                                    struct checker_envelope envelope)
{
    const struct checker_lane *lane = find_lane(self, envelope, 0);
    const struct checker_message *message = lane ? lane->first : NULL;
    for (const struct checker_posting *posting = lane ? lane->postings.oldest : NULL;
         posting && message; posting = posting->links[IN_LANE].newer) {
        if (!posting->cancelling)
            message = message->next_in_lane;
    }
    return message;
}

bool checker_matching_is_stray(const struct checker_matching *self,
                               struct checker_envelope envelope, uint64_t number)
{
    const struct checker_lane *lane = find_lane(self, envelope, 0);
    return lane && lane->first && lane->first->number <= number && lane->last->number >= number &&
           !first_in_line(self, envelope) && !checker_matching_in_doubt(self, envelope.identity);
}

bool checker_matching_has_hope(const struct checker_matching *self,
                               struct checker_envelope envelope)
{
    return checker_matching_first(self, envelope) ||
           checker_matching_in_doubt(self, envelope.identity);
}

const struct checker_message *checker_matching_stray(const struct checker_matching *self,
                                                     const struct checker_message *message)
{
    for (message = message ? message->newer : self->oldest_message; message;
         message = message->newer) {
        const struct checker_header *header = &message->header;
        if (!(header->flags & CHECKER_HEADER_PARTITIONED) &&
            !first_in_line(self, header->envelope) &&
            !checker_matching_in_doubt(self, header->envelope.identity))
            return message;
    }
    return NULL;
}
