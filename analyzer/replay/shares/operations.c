/* The phase "start": merges the batches of each rank's threads into the rank's steps. */
#include "analyzer/replay/keys.h"
#include "analyzer/replay/logged.h"
#include "analyzer/replay/shares/collectives.h"
#include "analyzer/replay/shares/epochs.h"
#include "analyzer/replay/shares/messages.h"
#include "analyzer/replay/shares/phases.h"

struct batch *operations_add_batch(struct share_state *share, uint32_t thread, struct batch *batch)
{
    struct share_thread *own = share_thread(share, thread);
    assert(batch->steps.count > 0);
    batch->next = NULL;
    if (own->batches == NULL)
        own->batches = batch;
    else
        own->last_batch->next = batch;
    own->last_batch = batch;
    struct batch *used = own->used_batch;
    own->used_batch = NULL;
    return used;
}

VT_INLINE void add_operation_step(struct share_rank *rank, enum step_kind kind, enum step_edge edge,
                                  const struct step *like, struct shared_operation *operation)
{
    step_add(&rank->steps, &(struct step){like->time, like->function, like->site, like->thread,
                                          kind, edge, ITEM_RETURNED, 1})
        ->words->operation = operation;
}

VT_INLINE void take_timed(struct share_state *share, struct share_rank *rank,
                          struct share_thread *own, const struct step *step)
{
    if (VT_UNLIKELY(step->kind == STEP_GAP))
        messages_note_gap(share, rank->rank, step->time);
    if (!share->follows)
        return;
    if (VT_UNLIKELY(own->taking != NULL) && step->kind == STEP_LEAVE) {
        add_operation_step(rank, STEP_TAKE, EDGE_NONE, step, own->taking);
        own->taking = NULL;
        share->takers--;
    }
    struct step *copy = step_add(&rank->steps, step);
    if (VT_UNLIKELY(step->count > 0))
        memcpy(copy->words, step->words, step->count * sizeof *step->words);
}

/* For a step whose operation cannot carry its edge on. */
static VT_NOINLINE void take_edge(struct share_state *share, struct share_rank *rank,
                                  const struct step *step)
{
    if (step->edge != EDGE_NONE)
        take_timed(share, rank, share_thread(share, step->thread),
                   &(struct step){step->time, step->function, step->site, step->thread,
                                  step->edge == EDGE_ENTER ? STEP_ENTER : STEP_LEAVE, step->edge,
                                  ITEM_RETURNED, 0});
}

/* A receive that a filter left out, but for its place in the order. No visitor sees it. */
VT_INLINE bool is_placeholder(const struct operation *operation)
{
    return operation->kind == STF_POST && operation->flags & STF_HIDDEN;
}

static void start_other(struct share_state *share, struct share_rank *rank,
                        struct shared_operation *operation, int64_t persistent)
{
    const struct operation *is = &operation->is;
    uint64_t sequence = keys_sequence_of(is, persistent);
    if (sequence != 0)
        collectives_start(share, operation, sequence, persistent);
    else if (is->kind == STF_RMA_SYNC)
        epochs_note(share, rank, operation);
}

VT_INLINE void announce(struct share_state *share, struct share_rank *rank,
                        struct shared_operation *operation, const struct step *step,
                        enum step_edge edge)
{
    if (VT_LIKELY(share->follows && !is_placeholder(&operation->is))) {
        add_operation_step(rank, STEP_START, edge, step, operation);
        return;
    }
    operation->marked = true;
    if (share->follows && edge != EDGE_NONE)
        take_edge(share, rank, step);
}

static VT_NOINLINE void finish_other(struct share_state *share, struct share_rank *rank,
                                     struct shared_operation *operation)
{
    if (operation->is.kind == STF_PROBE)
        messages_finish(share, rank, operation);
    else if (operation->gathering != NULL)
        collectives_finish(share, operation);
    if (operation->is.kind == STF_RMA_SYNC)
        epochs_note(share, rank, operation);
}

/* While a matched probe is open, a STEP_TAKE may have to come before the end of its call. */
static VT_NOINLINE void finish_beside_takers(struct share_state *share, struct share_rank *rank,
                                             struct shared_operation *operation,
                                             const struct step *step)
{
    struct share_thread *own = share_thread(share, operation->is.begin.thread->index);
    share->takers -= own->taking == operation;
    own->taking = own->taking == operation ? NULL : own->taking;
    add_operation_step(rank, STEP_FINISH, EDGE_NONE, step, operation);
    take_edge(share, rank, step);
}

/* `step` is a STEP_FINISH of a batch, without its words. */
VT_INLINE void finish(struct share_state *share, struct share_rank *rank,
                      struct shared_operation *operation, const struct step *step)
{
    struct operation *is = &operation->is;
    is->outcome = step->detail;
    if (VT_UNLIKELY(scout_is_voiding(is->outcome)))
        is->voided = true;
    is->finished = MAX(step->time, is->started);
    if (VT_UNLIKELY(is_placeholder(is))) {
        operation->silent = true;
        share_drop(share, operation);
        take_edge(share, rank, step);
        return;
    }
    if (is->kind == STF_SEND || is->kind == STF_POST)
        messages_finish(share, rank, operation);
    else
        finish_other(share, rank, operation);
    if (VT_UNLIKELY(share->takers > 0))
        finish_beside_takers(share, rank, operation, step);
    else
        add_operation_step(rank, STEP_FINISH, step->edge, step, operation);
}

static void abandon(struct share_state *share, struct share_rank *rank,
                    struct shared_operation *operation, int64_t time)
{
    const struct thread *thread = operation->is.begin.thread;
    operation->is.end = (struct call){thread, 0, 0, time};
    finish(share, rank, operation,
           &(struct step){MAX(time, operation->is.started), .thread = thread->index,
                          .detail = OPERATION_ABANDONED});
}

VT_INLINE struct shared_operation *take_request(struct share_thread *own, uint64_t number)
{
    struct shared_operation **slot = &own->recent[number % RECENT_REQUESTS];
    struct shared_operation *operation = *slot;
    if (VT_LIKELY(operation != NULL && operation->is.number == number)) {
        *slot = NULL;
        return operation;
    }
    return own->requests.count > 0 ? vt_map_remove(&own->requests, number) : NULL;
}

VT_INLINE void check_partner(struct share_state *share, struct shared_operation *operation)
{
    const struct portion *portion = &share->common->portion;
    if (VT_UNLIKELY(portion->is_partial) && operation->is.channel != 0 &&
        portion_lacks_partner(portion, &share->numbers, &operation->is)) {
        operation->is.channel = 0;
        operation->silent = true;
    }
}

VT_INLINE void take_start(struct share_state *share, struct share_rank *rank,
                          struct share_thread *own, const struct step *step)
{
    const struct batch_start *start = (const void *)step->words;
    struct shared_operation *operation = share_allocate(share, step->time);
    struct operation *is = &operation->is;
    memcpy(is, start->operation, sizeof start->operation);
    is->begin = (struct call){own->is, step->function, step->site, start->entered};

    /* Only a damaged trace uses a number twice. */
    uint64_t number = is->number;
    struct shared_operation *same =
        VT_UNLIKELY(number <= own->highest) ? take_request(own, number) : NULL;
    if (VT_UNLIKELY(same != NULL))
        abandon(share, rank, same, step->time);
    own->highest = MAX(own->highest, number);
    struct shared_operation **slot = &own->recent[number % RECENT_REQUESTS];
    if (VT_UNLIKELY(*slot != NULL))
        must(vt_map_put(&own->requests, (*slot)->is.number, *slot));
    *slot = operation;

    check_partner(share, operation);
    announce(share, rank, operation, step, step->edge);
    if (is->kind == STF_SEND || is->kind == STF_POST || is->kind == STF_PROBE)
        messages_start(share, rank, operation, 0);
    else
        start_other(share, rank, operation, is->kind == STF_COLLECTIVE ? *start->persistent : 0);
    if (is->kind == STF_POST &&
        VT_UNLIKELY(share->is.trace->functions.items[step->function].flags & STF_TAKES_MESSAGE) &&
        !operation->marked) {
        share->takers += own->taking == NULL;
        own->taking = operation;
    }
}

static VT_COLD struct shared_operation *
start_unrecorded(struct share_state *share, struct share_rank *rank, const struct step *step)
{
    const struct batch_finish *end = (const void *)step->words;
    struct shared_operation *operation = share_allocate(share, end->entered);
    struct operation *is = &operation->is;
    is->kind = STF_POST;
    is->rank = rank->rank;
    is->begin = (struct call){&share->is.trace->threads.items[step->thread], step->function,
                              step->site, end->entered};
    is->number = UINT64_MAX / 2 + ++rank->unrecorded;
    is->comm = end->rest->comm;
    is->peer = (int32_t)end->rest->peer;
    is->tag = end->rest->tag;
    is->channel = keys_open_channel(share->is.trace, is);
    check_partner(share, operation);
    announce(share, rank, operation, step, EDGE_NONE);
    messages_start(share, rank, operation, 0);
    return operation;
}

VT_INLINE void take_finish(struct share_state *share, struct share_rank *rank,
                           struct share_thread *own, const struct step *step)
{
    const struct batch_finish *end = (const void *)step->words;
    bool has_rest = step->count > sizeof *end / sizeof *step->words;
    struct shared_operation *operation = NULL;
    if (VT_LIKELY(end->thread == (int32_t)step->thread))
        operation = take_request(own, end->number);
    else if (end->thread >= 0)
        operation = take_request(share_thread(share, (uint32_t)end->thread), end->number);
    if (VT_UNLIKELY(operation == NULL)) {
        if (!end->is_receive || !has_rest) {
            take_edge(share, rank, step);
            return;
        }
        operation = start_unrecorded(share, rank, step);
    }
    struct operation *is = &operation->is;
    is->end = (struct call){own->is, step->function, step->site, end->entered};
    if (end->bytes >= 0 && is->kind == STF_IO && is->type == STF_WRITE)
        is->sent = end->bytes;
    else if (end->bytes >= 0)
        is->received = end->bytes;
    if (VT_UNLIKELY(end->undescribed))
        is->undescribed = is->kind == STF_POST;
    if (VT_UNLIKELY(has_rest) && end->rest->overhead_start >= is->started)
        is->overhead = end->rest->overhead;
    finish(share, rank, operation, step);
}

/* No call waits for such an operation, so it makes no steps. */
static void take_logged(struct share_state *share, struct share_rank *rank, const struct step *step)
{
    const struct trace *trace = share->is.trace;
    const int64_t *fields = &step->words->number;
    const union event_keys *keys = (const void *)fields;
    struct operation logged;
    struct call call = {&trace->threads.items[step->thread], step->function, 0, step->time};
    if (!logged_describe(trace, call, keys, fields + stf_layout_of(STF_LOGGED).keys, &logged))
        return;
    struct shared_operation *operation = share_allocate(share, logged.started);
    operation->is = logged;
    operation->marked = operation->followed = true;
    /* The parts that one thread reports for all match only each other. */
    int64_t series = keys->logged.for_all ? 1 + (int64_t)step->thread : 0;
    uint64_t channel = logged.kind == STF_COLLECTIVE ? 0 : keys_open_channel(trace, &logged);
    operation->is.channel = channel != 0 ? channel + (uint64_t)series * VT_HASH_MULTIPLIER : 0;
    if (logged.kind == STF_COLLECTIVE)
        collectives_start(share, operation, keys_sequence(logged.comm, series, 0), series);
    else if (series != 0 || logged.rank == rank->rank)
        messages_start(share, rank, operation, (uint64_t)series);
    share_drop(share, operation);
}

static void take_skipped(struct share_state *share, uint32_t rank, const int64_t *fields)
{
    uint64_t count = (uint64_t)MAX(fields[stf_layout_of(STF_SKIPPED).keys], 0);
    if (keys_skips_receives(fields))
        messages_skip_receives(share, rank, keys_skipped(rank, fields), count);
    else
        share_take_numbers(share, keys_skipped(rank, fields), count);
}

static void abandon_requests(struct share_state *share, struct share_rank *rank, int64_t time)
{
    const struct process *process = &share->is.trace->processes.items[rank->rank];
    time = MAX(time, MIN(process->last, LATEST_TIME));
    for (uint32_t i = 0; i < process->thread_count; i++) {
        struct share_thread *own = share_thread(share, process->threads[i].index);
        for (size_t j = 0; j < own->requests.capacity; j++) {
            if (own->requests.entries[j].pointer != NULL)
                abandon(share, rank, own->requests.entries[j].pointer, time);
        }
        vt_map_clear(&own->requests);
        for (size_t j = 0; j < RECENT_REQUESTS; j++) {
            if (own->recent[j] != NULL)
                abandon(share, rank, own->recent[j], time);
            own->recent[j] = NULL;
        }
    }
}

static VT_NOINLINE void take_rare(struct share_state *share, struct share_rank *rank,
                                  const struct step *step)
{
    const int64_t *fields = &step->words->number;
    if (step->kind == STEP_END) {
        if (--rank->open_threads == 0)
            abandon_requests(share, rank, step->time);
    } else if (step->detail == STF_LOGGED) {
        take_logged(share, rank, step);
    } else if (step->detail == STF_SKIPPED) {
        take_skipped(share, rank->rank, fields);
    } else {
        uint64_t key = keys_sequence((uint32_t)fields[0], 0, 0) + rank->rank;
        must(vt_map_put_number(&share->numbers, key, (uint64_t)MAX(fields[1], 0) + 1));
    }
}

/* At equal times the end of a call comes last, after whatever it may have waited for. */
VT_INLINE int64_t due_of(const struct step *step)
{
    return 2 * step->time + (step->kind == STEP_FINISH || step->kind == STEP_LEAVE);
}

/* Takes steps while they are due before `limit`. Returns when the next is, or INT64_MAX. */
static int64_t take_steps(struct share_state *share, struct share_rank *rank,
                          struct share_thread *own, int64_t limit)
{
    for (struct batch *batch; (batch = own->batches) != NULL; own->position = 0) {
        const uint8_t *first = batch->steps.items;
        const struct step *end = (const struct step *)(first + batch->steps.count);
        for (const struct step *step = (const struct step *)(first + own->position); step < end;
             step = step_after(step)) {
            if (VT_UNLIKELY(step->time >= limit >> 1) && due_of(step) >= limit) {
                own->position = (size_t)((const uint8_t *)step - first);
                return due_of(step);
            }
            if (step->kind <= STEP_OTHER)
                take_timed(share, rank, own, step);
            else if (step->kind == STEP_START)
                take_start(share, rank, own, step);
            else if (step->kind == STEP_FINISH)
                take_finish(share, rank, own, step);
            else
                take_rare(share, rank, step);
        }
        own->batches = batch->next;
        batch->next = NULL;
        batch_free(own->used_batch);
        own->used_batch = batch;
    }
    return INT64_MAX;
}

struct turn {
    int64_t due;
    uint32_t thread;
};

static bool is_before(struct turn a, struct turn b)
{
    return a.due < b.due || (a.due == b.due && a.thread < b.thread);
}

static void sift_down(struct turn *heap, size_t count, size_t place)
{
    struct turn moved = heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

static void merge_threads(struct share_state *share, struct share_rank *rank,
                          const struct process *process, int64_t limit)
{
    size_t count = process->thread_count;
    struct turn *heap = must_allocate(count, sizeof *heap);
    for (size_t i = 0; i < count; i++) {
        uint32_t thread = process->threads[i].index;
        heap[i] =
            (struct turn){take_steps(share, rank, share_thread(share, thread), INT64_MIN), thread};
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (heap[0].due < limit) {
        struct turn next = heap[count > 2 && is_before(heap[2], heap[1]) ? 2 : 1];
        int64_t until = next.due < limit ? next.due + (heap[0].thread < next.thread) : limit;
        heap[0].due = take_steps(share, rank, share_thread(share, heap[0].thread), until);
        sift_down(heap, count, 0);
    }
    free(heap);
}

static void fetch_steps(const struct share_thread *own, const struct share_rank *rank)
{
    if (own->batches != NULL)
        vt_prefetch(own->batches->steps.items + own->position, FETCHED_STEP_BYTES);
    vt_prefetch(rank->steps.items, FETCHED_STEP_BYTES);
}

void operations_start(struct share_state *share)
{
    int64_t horizon = share->common->horizon;
    int64_t limit = horizon == INT64_MAX ? INT64_MAX : 2 * horizon;
    for (uint32_t number = share->is.ranks.first; number < share->is.ranks.end; number++) {
        const struct process *process = &share->is.trace->processes.items[number];
        struct share_rank *rank = share_rank(share, number);
        if (number + 1 < share->is.ranks.end && process[1].thread_count > 0)
            fetch_steps(share_thread(share, process[1].threads->index), rank + 1);
        if (rank->followed > 0 && rank->followed >= rank->steps.count / 2) {
            rank->steps.count -= rank->followed;
            memmove(rank->steps.items, rank->steps.items + rank->followed, rank->steps.count);
            rank->followed = 0;
        }
        if (process->thread_count == 1)
            take_steps(share, rank, share_thread(share, process->threads->index), limit);
        else if (process->thread_count > 1)
            merge_threads(share, rank, process, limit);
    }
    messages_post_sends(share);
    collectives_post_tallies(share);
}
