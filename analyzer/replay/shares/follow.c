/* The phase "follow": runs each rank until it needs a mark that is not there. */
#include "analyzer/replay/shares/collectives.h"
#include "analyzer/replay/shares/epochs.h"
#include "analyzer/replay/shares/messages.h"
#include "analyzer/replay/shares/phases.h"

enum {
    MANY_READY = 16
};

void share_wake(struct share *of, uint32_t number)
{
    struct share_state *share = share_state_of(of);
    struct share_rank *rank = share_rank(share, number);
    if (rank->state == RANK_IDLE && rank->followed < rank->steps.count)
        share_make_ready(share, rank);
}

static VT_NOINLINE void publish_widely(struct share_state *share,
                                       struct shared_operation *operation)
{
    for (struct subscriber *subscriber; (subscriber = operation->subscribers) != NULL;) {
        share_post_mark(share, subscriber->share, subscriber->id, operation->mark);
        operation->subscribers = subscriber->next;
        free(subscriber);
    }
    if (operation->gathering != NULL)
        collectives_note_mark(share, operation);
}

void share_publish_mark(struct share *of, struct shared_operation *operation)
{
    share_wake_all(share_state_of(of), &operation->waiters);
    if (operation->subscribers != NULL || operation->gathering != NULL)
        publish_widely(share_state_of(of), operation);
}

static void take_mark(struct share_state *share, const struct mark_notice *notice)
{
    struct shared_operation *copy = vt_map_get(&share->copies, notice->id);
    assert(copy != NULL && !copy->marked);
    copy->mark = notice->mark;
    share_mark(&share->is, copy);
    share_close_copy(share, copy);
}

static void take_batch(struct share_state *share, const struct notice *notice)
{
    struct batch *batch = must_allocate(1, sizeof *batch);
    vt_bytes_add(&batch->steps, notice->words, notice->size);
    batch_free(operations_add_batch(share, ((const struct step *)notice->words)->thread, batch));
}

static void take_notice(struct share_state *share, const struct notice *notice)
{
    const void *words = notice->words;
    switch ((enum notice_kind)notice->kind) {
    case NOTICE_BATCH:
        take_batch(share, notice);
        break;
    case NOTICE_SEND:
        messages_take_send(share, words);
        break;
    case NOTICE_SEND_END:
        messages_take_end(share, words);
        break;
    case NOTICE_RECEIVE:
        messages_take_receive(share, words);
        break;
    case NOTICE_ROOT:
        collectives_take_root(share, words);
        break;
    case NOTICE_TALLY:
        collectives_take_tally(share, words);
        break;
    case NOTICE_MEMBER:
        collectives_take_member(share, words);
        break;
    case NOTICE_SYNC:
        epochs_take_sync(share, words);
        break;
    case NOTICE_RELEASE:
        epochs_take_release(share, words);
        break;
    case NOTICE_SUBSCRIBE:
        epochs_take_subscription(words);
        break;
    case NOTICE_MARK:
        take_mark(share, words);
        break;
    case NOTICE_VISITOR:
        share->common->plan->visitor.notice(&share->is, notice->from, words, notice->size);
        break;
    }
}

void follow_take_notices(struct share_state *share)
{
    for (size_t at = 0; at < share->inbox.count;) {
        const struct notice *notice = (const struct notice *)(share->inbox.items + at);
        take_notice(share, notice);
        at += sizeof *notice + notice->size;
    }
    share->inbox.count = 0;
}

/* Returns a list of waiters to join, if a mark is missing. */
VT_INLINE struct share_rank **find_causes(struct share_state *share, const struct step *step,
                                          struct causes *causes)
{
    struct shared_operation *operation = step->words->operation;
    struct shared_operation *awaited = operation->awaited;
    struct operation *is = &operation->is;
    if (awaited != NULL) {
        if (!share_may_have_awaited(step))
            return NULL;
        causes->items[causes->count++] = share_cause_of_message(operation);
        return awaited->marked ? NULL : &awaited->waiters;
    }
    if (operation->gathering != NULL)
        return collectives_find_cause(operation, causes);
    if (is->kind == STF_RMA || is->kind == STF_RMA_SYNC)
        return epochs_find_causes(share, is, causes);
    return NULL;
}

bool share_find_causes(struct share *of, const struct step *step, struct causes *causes)
{
    struct share_state *share = share_state_of(of);
    struct shared_operation *operation = step->words->operation;
    struct operation *is = &operation->is;
    struct share_rank *rank = share->running;
    causes->count = 0;
    if (step->kind == STEP_FINISH) {
        if (VT_UNLIKELY(is->outcome != STF_COMPLETED))
            return true;
        if (VT_UNLIKELY(is->queued) && is->kind == STF_POST) {
            rank->state = RANK_NEEDS_SEND;
            return false;
        }
        if (VT_UNLIKELY(is->undescribed) && operation->awaited != NULL)
            is->received = operation->awaited->is.sent;
    }
    struct share_rank **waiters = find_causes(share, step, causes);
    bool goes_on = waiters == NULL || rank->is_freed || !share->follows;
    rank->is_freed = false;
    if (VT_LIKELY(goes_on))
        return true;
    rank->state = RANK_NEEDS_MARK;
    rank->waits_in = waiters;
    rank->next_waiter = *waiters;
    *waiters = rank;
    share->ranks_needing_marks++;
    return false;
}

void share_pass_other(struct share *of, struct shared_operation *operation)
{
    if (operation->gathering != NULL)
        collectives_pass(share_state_of(of), operation);
    else if (operation->is.kind == STF_RMA || operation->is.kind == STF_RMA_SYNC)
        epochs_pass(share_state_of(of), &operation->is);
}

/* Without a follower the only steps are finishes. */
static const struct step *follow_idly(struct share *share, const struct step *step,
                                      const struct step *end)
{
    for (struct causes causes;
         step < end && (share_is_plain_message(step) || share_find_causes(share, step, &causes));
         step = step_after(step))
        share_pass(share, step);
    return step;
}

VT_INLINE const struct step *next_step(const struct share_rank *rank)
{
    return (const struct step *)(rank->steps.items + rank->followed);
}

/* Each of thousands of ranks has left the cache when its turn comes again. What is fetched for a
 * rank in one turn tells in the next what else it needs. */
static void fetch_for_next_ranks(struct share_state *share)
{
    struct share_rank *const *next = share->ready.items + share->ready.count;
    vt_prefetch(next[-EXPECTED_TURNS - 4], sizeof **next);
    vt_prefetch(next_step(next[-EXPECTED_TURNS - 2]), FETCHED_STEP_BYTES);
    const struct share_rank *rank = next[-EXPECTED_TURNS];
    const uint8_t *end =
        rank->steps.items + MIN(rank->steps.count, rank->followed + FETCHED_STEP_BYTES);
    for (const struct step *step = next_step(rank); (const uint8_t *)step < end;
         step = step_after(step)) {
        if (step->kind >= STEP_START)
            vt_prefetch(step->words->operation, sizeof(struct shared_operation));
    }
    const struct share_visitor *visitor = &share->common->plan->visitor;
    for (int turns = EXPECTED_TURNS; turns > 0 && visitor->expect != NULL; turns--)
        visitor->expect(&share->is, next_step(next[-turns])->thread, turns);
}

void follow_go_on(struct share_state *share)
{
    follow_take_notices(share);
    const struct share_visitor *visitor = &share->common->plan->visitor;
    while (share->ready.count > 0) {
        struct share_rank *rank = share->running = share->ready.items[--share->ready.count];
        if (share->ready.count >= MANY_READY)
            fetch_for_next_ranks(share);
        const uint8_t *first = rank->steps.items;
        assert(rank->state == RANK_READY);
        assert(rank->followed < rank->steps.count);
        const struct step *stop = (visitor->follow ? visitor->follow : follow_idly)(
            &share->is, (const struct step *)(first + rank->followed),
            (const struct step *)(first + rank->steps.count));
        rank->followed = (size_t)((const uint8_t *)stop - first);
        if (rank->state == RANK_READY)
            rank->state = RANK_IDLE;
    }
}

static void stop_waiting(struct share_state *share, struct share_rank *rank)
{
    struct share_rank **link = rank->waits_in;
    while (*link != rank)
        link = &(*link)->next_waiter;
    *link = rank->next_waiter;
    share->ranks_needing_marks--;
    rank->state = RANK_IDLE;
}

void follow_end(struct share_state *share)
{
    for (uint32_t i = share->is.ranks.first;
         share->ranks_needing_marks > 0 && i < share->is.ranks.end; i++) {
        struct share_rank *rank = share_rank(share, i);
        while (rank->state == RANK_NEEDS_MARK)
            stop_waiting(share, *rank->waits_in);
    }
}

void follow_begin(struct share_state *share)
{
    follow_take_notices(share);
    collectives_arrange(share);
    for (uint32_t i = share->is.ranks.end; i-- > share->is.ranks.first;) {
        struct share_rank *rank = share_rank(share, i);
        if (rank->followed < rank->steps.count)
            share_make_ready(share, rank);
    }
    follow_go_on(share);
}

static int64_t time_of(const struct share_rank *rank)
{
    return next_step(rank)->time;
}

int64_t follow_earliest(const struct share_state *share, enum rank_state state)
{
    int64_t earliest = INT64_MAX;
    for (uint32_t i = share->is.ranks.first; i < share->is.ranks.end; i++) {
        if (share_rank(share, i)->state == state)
            earliest = MIN(earliest, time_of(share_rank(share, i)));
    }
    return earliest;
}

int64_t follow_lowest(const struct share_state *share, int64_t time)
{
    for (uint32_t i = share->is.ranks.first; i < share->is.ranks.end; i++) {
        if (share_rank(share, i)->state == RANK_NEEDS_MARK && time_of(share_rank(share, i)) == time)
            return i;
    }
    return INT64_MAX;
}

void follow_free(struct share_state *share, uint32_t number)
{
    struct share_rank *rank = share_rank(share, number);
    stop_waiting(share, rank);
    rank->is_freed = true;
    share_make_ready(share, rank);
}
