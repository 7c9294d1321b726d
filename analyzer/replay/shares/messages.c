#include "analyzer/replay/shares/messages.h"

#include "analyzer/replay/keys.h"

enum {
    MANY_CHANNELS = 1024, /* their operations do not stay in the cache */
    /* Where a filter hid one side, the other would pile up without end. */
    MOST_UNMATCHED = 1 << 20,
    MOST_UNMATCHED_OF_A_RANK = 1 << 12 /* at least */
};

VT_INLINE struct shared_operation *shared(struct operation *operation)
{
    return (struct shared_operation *)operation;
}

static bool is_sure(const struct share_state *share, int32_t rank)
{
    return share->common->whole[rank] && !share->is.trace->filtered;
}

/* A filter counts what it leaves out, so both ends of a message have the same ordinal. Where
 * nothing is left out, or the counts may be lost, all have 0 and pair up as they come. */
VT_INLINE uint64_t take_ordinal(struct share_state *share, const struct operation *operation)
{
    const bool *whole = share->common->whole;
    if (VT_LIKELY(!share->is.trace->filtered) || operation->logged || !whole[operation->rank] ||
        !whole[operation->peer])
        return 0;
    return share_take_numbers(share, operation->channel + operation->kind, 1);
}

void messages_start_send(struct share_state *share, struct shared_operation *send, uint64_t series)
{
    send->is.ordinal = take_ordinal(share, &send->is);
    if (series == 0)
        send->home = (uint32_t)send->is.peer;
    operation_list *list =
        share_has_rank(share, send->home) ? &share->arrivals : &share->departures;
    MUST_PUSH(list, share_hold(send));
}

void messages_finish_slowly(struct share_state *share, struct share_rank *rank,
                            struct shared_operation *operation)
{
    const struct operation *is = &operation->is;
    if (VT_UNLIKELY(operation->id != 0)) {
        struct operation_copy *copy = share_post(
            share, NOTICE_SEND_END, share->common->shares[operation->home], sizeof *copy);
        *copy = share_copy_of(operation, operation->id);
    } else if (is->outcome != STF_COMPLETED || is->kind == STF_SEND) {
        return;
    } else if (VT_UNLIKELY(is->queued)) {
        MUST_PUSH(&share->expiring, share_hold(operation));
    } else if (VT_UNLIKELY(is->kind == STF_PROBE ? share->follows
                                                 : is->undescribed && is->channel == 0)) {
        MUST_PUSH(&share->actions,
                  (struct action){ACTION_LOOK, rank->rank, .operation = share_hold(operation)});
    }
}

void messages_skip_receives(struct share_state *share, uint32_t rank, uint64_t key, uint64_t count)
{
    MUST_PUSH(&share->actions,
              (struct action){ACTION_SKIP, rank, {.channel = key}, (int64_t)count});
}

void messages_note_gap(struct share_state *share, uint32_t rank, int64_t time)
{
    MUST_PUSH(&share->actions, (struct action){ACTION_GAP, rank, .number = time});
    portion_note_gap(&share->numbers, rank);
}

void messages_post_sends(struct share_state *share)
{
    for (size_t i = 0; i < share->departures.count; i++) {
        struct shared_operation *send = share->departures.items[i];
        send->id = share_post_copy(share, NOTICE_SEND, share->common->shares[send->home], send, 0);
        send->silent = true;
        must(vt_map_put(&share->originals, send->id, send));
        share_drop(share, send);
    }
    share->departures.count = 0;
}

void messages_take_send(struct share_state *share, const struct operation_copy *copy)
{
    struct shared_operation *send = share_take_copy(share, copy);
    send->home = (uint32_t)send->is.peer;
    MUST_PUSH(&share->arrivals, send);
}

void messages_take_end(struct share_state *share, const struct operation_copy *copy)
{
    struct shared_operation *send = vt_map_get(&share->copies, copy->id);
    assert(send != NULL);
    send->is.outcome = copy->is.outcome;
    send->is.voided = copy->is.voided;
    send->is.finished = copy->is.finished;
    send->is.overhead = copy->is.overhead;
    send->is.end = copy->is.end;
    send->is.end.thread = &share->is.trace->threads.items[copy->end_thread];
    share_close_copy(share, send);
}

void messages_take_receive(struct share_state *share, const struct operation_copy *copy)
{
    struct shared_operation *receive = share_take_copy(share, copy);
    struct shared_operation *send = vt_map_get(&share->originals, copy->purpose);
    if (send != NULL && !send->followed && send->awaited == NULL)
        send->awaited = receive;
    else
        share_drop(share, receive);
}

/* The latest start of a send that can have been the message of a receive. */
VT_INLINE int64_t latest_send_for(const struct share_state *share, const struct operation *receive)
{
    if (receive->outcome != STF_COMPLETED || receive->logged)
        return INT64_MAX;
    const struct process *processes = share->is.trace->processes.items;
    if (!share->common->whole[receive->peer])
        return receive->finished;
    if (share->common->has_stale_times)
        return share->is.trace->duration;
    bool same_clock = processes[receive->rank].timebase == processes[receive->peer].timebase;
    return receive->finished + (same_clock ? 0 : LARGEST_SKEW_NS);
}

VT_INLINE bool is_in_time(const struct share_state *share, const struct operation *send,
                          const struct operation *receive)
{
    return send->started <= receive->finished || send->started <= latest_send_for(share, receive);
}

VT_INLINE void join(struct share_state *share, struct shared_operation *send,
                    struct shared_operation *receive)
{
    send->is.partner = &share_hold(receive)->is;
    receive->is.partner = &send->is;
    receive->silent = true;
    if (!receive->followed)
        receive->awaited = share_hold(send);
    struct share_rank *rank = share_rank(share, receive->home);
    if (VT_UNLIKELY(share->is.trace->processes.items[rank->rank].thread_count > 1) &&
        !receive->is.logged)
        MUST_PUSH(&rank->matched, share_hold(receive));
}

VT_INLINE void pair(struct share_state *share, struct shared_operation *send,
                    struct shared_operation *receive)
{
    assert(send->is.partner == NULL && receive->is.partner == NULL);
    join(share, send, receive);
    bool may_have_waited =
        (receive->is.started > send->is.started || share_send_needs_receive(&send->is)) &&
        !(send->is.flags & STF_BUFFERED) &&
        (!share_is_finished(send) || receive->is.started <= send->is.finished);
    if (!may_have_waited || !share->follows || send->is.logged)
        return;
    if (send->is_copy)
        share_post_copy(share, NOTICE_RECEIVE, share->common->shares[send->is.rank], receive,
                        send->id);
    else if (!send->followed && send->awaited == NULL)
        send->awaited = share_hold(receive);
}

/* Takes the operation after `before` out of the ring that `entry` holds, with the ring's hold. */
VT_INLINE struct shared_operation *unqueue(struct share_state *share, struct vt_map_entry *entry,
                                           struct operation *before)
{
    struct operation *taken = keys_unqueue(&share->channels, entry, before);
    share_rank(share, shared(taken)->home)->queued--;
    return shared(taken);
}

/* The ring takes over the caller's hold. */
VT_INLINE void enqueue(struct share_state *share, struct vt_map_entry *entry,
                       struct shared_operation *operation, bool in_front)
{
    struct operation *is = &operation->is;
    struct operation *last = entry ? entry->pointer : NULL;
    is->queued = true;
    share_rank(share, operation->home)->queued++;
    is->next = last ? last->next : is;
    if (last == NULL)
        must(vt_map_put(&share->channels, is->channel, is));
    else
        last->next = is;
    if (last != NULL && !in_front)
        entry->pointer = is;
    if (is->kind == STF_POST && is->outcome == STF_COMPLETED && !is->logged)
        MUST_PUSH(&share->expiring, share_hold(operation));
}

/* Threads that post at once may reach MPI in another order than their records. A receive that ends
 * with no send left for it then has the message that was given to one that was still under way.
 * Returns that one, with a hold, or NULL. */
static VT_COLD struct shared_operation *reclaim_message(struct share_state *share,
                                                        struct shared_operation *receive)
{
    const operation_list *matched = &share_rank(share, receive->home)->matched;
    if (!is_sure(share, (int32_t)receive->is.rank) || !is_sure(share, receive->is.peer))
        return NULL;
    for (size_t i = matched->count; i-- > 0;) {
        struct shared_operation *other = matched->items[i];
        struct shared_operation *send = other->awaited;
        if (send == NULL || other->is.channel != receive->is.channel ||
            (share_is_finished(other) && other->is.finished <= receive->is.finished) ||
            !is_in_time(share, &send->is, &receive->is))
            continue;
        other->awaited = NULL;
        other->is.partner = NULL;
        other->silent = false;
        join(share, send, receive);
        share_drop(share, send);
        return other;
    }
    return NULL;
}

/* Takes over the caller's hold of a receive that is too early for the sends that are left. */
static VT_COLD void give_up(struct share_state *share, struct shared_operation *receive)
{
    struct shared_operation *other = reclaim_message(share, receive);
    share_drop(share, receive);
    if (other == NULL)
        return;
    struct vt_map_entry *entry = vt_map_find(&share->channels, other->is.channel);
    struct operation *last = entry ? entry->pointer : NULL;
    if (last == NULL || last->kind == STF_POST) {
        enqueue(share, entry, other, true);
    } else if (is_in_time(share, last->next, &other->is)) {
        struct shared_operation *send = unqueue(share, entry, last);
        pair(share, send, other);
        share_drop(share, send);
        share_drop(share, other);
    } else {
        give_up(share, other);
    }
}

/* Whether the oldest of a channel will find no partner, now that `newest` has come. A send from
 * before a gap of the receiver was most likely received in that gap. */
VT_INLINE bool is_hopeless(const struct share_state *share, const struct share_rank *rank,
                           const struct operation *oldest, const struct operation *newest)
{
    if (oldest->kind == STF_SEND && oldest->started < rank->resumed)
        return true;
    if (oldest->kind != newest->kind)
        return oldest->ordinal < newest->ordinal;
    return VT_UNLIKELY(rank->is_crowded) && oldest->started < share->common->earlier_horizon &&
           !is_sure(share, newest->peer);
}

/* Takes over the caller's hold. */
VT_INLINE void offer(struct share_state *share, struct shared_operation *operation)
{
    const struct share_rank *rank = share_rank(share, operation->home);
    struct operation *is = &operation->is;
    for (;;) {
        struct vt_map_entry *entry = vt_map_find(&share->channels, is->channel);
        struct operation *last = entry ? entry->pointer : NULL;
        if (last != NULL && VT_UNLIKELY(is_hopeless(share, rank, last->next, is))) {
            share_drop(share, unqueue(share, entry, last));
        } else if (last == NULL || last->kind == is->kind) {
            enqueue(share, entry, operation, false);
            return;
        } else if (VT_UNLIKELY(last->next->ordinal > is->ordinal)) {
            share_drop(share, operation);
            return;
        } else if (is->kind == STF_SEND && !is_in_time(share, is, last->next)) {
            give_up(share, unqueue(share, entry, last));
        } else if (is->kind == STF_POST && !is_in_time(share, last->next, is)) {
            give_up(share, operation);
            return;
        } else {
            struct shared_operation *other = unqueue(share, entry, last);
            if (is->kind == STF_SEND)
                pair(share, operation, other);
            else
                pair(share, other, operation);
            share_drop(share, other);
            share_drop(share, operation);
            return;
        }
    }
}

static int compare_sends(const void *left, const void *right)
{
    const struct operation *a = &(*(struct shared_operation *const *)left)->is;
    const struct operation *b = &(*(struct shared_operation *const *)right)->is;
    return FIRST_DIFFERENCE(COMPARE(a->started, b->started),
                            COMPARE(a->begin.thread->index, b->begin.thread->index),
                            COMPARE(a->number, b->number));
}

/* A rank's unmatched sends are listed from its first probe on. */
static void list_sends(struct share_state *share)
{
    bool is_needed = false;
    for (size_t i = 0; i < share->actions.count; i++) {
        struct share_rank *rank = share_rank(share, share->actions.items[i].rank);
        if (VT_UNLIKELY(share->actions.items[i].kind == ACTION_LOOK) && !rank->lists_sends)
            is_needed = rank->lists_sends = rank->has_new_sends = true;
    }
    for (size_t i = 0; is_needed && i < share->channels.capacity; i++) {
        struct operation *last = share->channels.entries[i].pointer;
        struct share_rank *rank = last ? share_rank(share, shared(last)->home) : NULL;
        if (last == NULL || last->kind != STF_SEND || last->logged || !rank->has_new_sends)
            continue;
        struct operation *send = last;
        do {
            MUST_PUSH(&rank->sends, share_hold(shared(send)));
        } while ((send = send->next) != last);
    }
}

static bool fits(const struct operation *send, const struct operation *wanted)
{
    return send->queued && !(send->flags & STF_PARTITIONED) && send->comm == wanted->comm &&
           (wanted->peer < 0 || wanted->peer == (int32_t)send->rank) &&
           (wanted->tag == STF_ANY || wanted->tag == send->tag);
}

/* The earliest unmatched send that fits, of those that started from `from` on and before `wanted`
 * finished; or NULL. */
static struct shared_operation *earliest_fit(struct share_rank *rank,
                                             const struct operation *wanted, int64_t from)
{
    struct shared_operation **sends = rank->sends.items;
    size_t count = rank->sends.count;
    if (rank->sorted_sends < count)
        qsort(sends + rank->sorted_sends, count - rank->sorted_sends, sizeof(void *),
              compare_sends);
    rank->sorted_sends = count;
    while (rank->taken_sends < count && !sends[rank->taken_sends]->is.queued)
        rank->taken_sends++;
    size_t low = rank->taken_sends;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sends[middle]->is.started < from)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && sends[low]->is.started <= wanted->finished; low++) {
        if (fits(&sends[low]->is, wanted))
            return sends[low];
    }
    return NULL;
}

static VT_NOINLINE void look(struct share_state *share, struct share_rank *rank,
                             struct shared_operation *operation)
{
    struct operation *is = &operation->is;
    bool probes = is->kind == STF_PROBE;
    struct shared_operation *send = earliest_fit(rank, is, probes ? is->started : INT64_MIN);
    if (send != NULL && probes) {
        operation->awaited = share_hold(send);
    } else if (send != NULL) {
        struct vt_map_entry *entry = vt_map_find(&share->channels, send->is.channel);
        send = unqueue(share, entry, entry->pointer);
        is->peer = (int32_t)send->is.rank;
        is->tag = send->is.tag;
        is->channel = send->is.channel;
        take_ordinal(share, is);
        pair(share, send, operation);
        share_drop(share, send);
    }
    share_drop(share, operation);
}

static void act(struct share_state *share, const struct action *action)
{
    struct shared_operation *operation = action->operation;
    if (VT_LIKELY(action->kind == ACTION_POST)) {
        operation->is.ordinal = take_ordinal(share, &operation->is);
        if (VT_UNLIKELY(operation->is.flags & STF_HIDDEN))
            share_drop(share, operation);
        else
            offer(share, operation);
    } else if (action->kind == ACTION_LOOK) {
        look(share, share_rank(share, action->rank), operation);
    } else if (action->kind == ACTION_SKIP) {
        share_take_numbers(share, action->channel, (uint64_t)action->number);
    } else {
        share_rank(share, action->rank)->resumed = action->number;
    }
}

static int compare_expiring(const void *left, const void *right)
{
    const struct operation *a = &(*(struct shared_operation *const *)left)->is;
    const struct operation *b = &(*(struct shared_operation *const *)right)->is;
    return FIRST_DIFFERENCE(COMPARE(a->finished, b->finished),
                            COMPARE(a->begin.thread->index, b->begin.thread->index),
                            COMPARE(a->number, b->number));
}

/* A receive that has its message, though no send has started in time, will not find one later. */
static void expire(struct share_state *share)
{
    size_t kept = 0;
    for (size_t i = 0; i < share->expiring.count; i++) {
        struct shared_operation *receive = share->expiring.items[i];
        if (receive->is.queued)
            share->expiring.items[kept++] = receive;
        else
            share_drop(share, receive);
    }
    share->expiring.count = kept;
    if (kept > 1)
        qsort(share->expiring.items, kept, sizeof(void *), compare_expiring);
    kept = 0;
    for (size_t i = 0; i < share->expiring.count; i++) {
        struct shared_operation *receive = share->expiring.items[i];
        if (receive->is.queued && latest_send_for(share, &receive->is) >= share->common->horizon) {
            share->expiring.items[kept++] = receive;
            continue;
        }
        if (receive->is.queued) {
            struct vt_map_entry *entry = vt_map_find(&share->channels, receive->is.channel);
            struct operation *before = entry->pointer;
            while (before->next != &receive->is)
                before = before->next;
            give_up(share, unqueue(share, entry, before));
        }
        share_drop(share, receive);
    }
    share->expiring.count = kept;
}

/* Lets go of the sends that are matched, and of the receives that can trade no more. */
static void prune(struct share_state *share, struct share_rank *rank)
{
    size_t kept = 0;
    size_t sorted = 0;
    for (size_t i = 0; i < rank->sends.count; i++) {
        struct shared_operation *send = rank->sends.items[i];
        sorted += send->is.queued && i < rank->sorted_sends;
        if (send->is.queued)
            rank->sends.items[kept++] = send;
        else
            share_drop(share, send);
    }
    rank->sends.count = kept;
    rank->sorted_sends = sorted;
    rank->taken_sends = kept = 0;
    for (size_t i = 0; i < rank->matched.count; i++) {
        struct shared_operation *receive = rank->matched.items[i];
        if (!receive->followed && share->common->horizon < INT64_MAX)
            rank->matched.items[kept++] = receive;
        else
            share_drop(share, receive);
    }
    rank->matched.count = kept;
    rank->has_new_sends = false;
    rank->is_crowded = rank->queued > MAX(MOST_UNMATCHED / share->is.trace->processes.count,
                                          MOST_UNMATCHED_OF_A_RANK);
}

/* A receive, then the newest send of its channel, and then the oldest, which it will get. */
static void fetch_for(const struct share_state *share, const struct action *next)
{
    vt_prefetch(next[2 * FETCHED_AHEAD].operation, sizeof *next->operation);
    for (int stage = 2; stage > 0; stage--) {
        const struct action *action = &next[stage * 2 * FETCHED_AHEAD / 3];
        const struct operation *send =
            action->kind == ACTION_POST
                ? vt_map_get(&share->channels, action->operation->is.channel)
                : NULL;
        if (send != NULL)
            vt_prefetch(stage == 2 ? send : send->next, sizeof *action->operation);
    }
}

void messages_match(struct share_state *share)
{
    list_sends(share);
    for (size_t i = 0; i < share->arrivals.count; i++) {
        if (i + FETCHED_AHEAD < share->arrivals.count)
            vt_prefetch(share->arrivals.items[i + FETCHED_AHEAD], sizeof(struct shared_operation));
        struct shared_operation *send = share->arrivals.items[i];
        struct share_rank *rank = share_rank(share, send->home);
        if (VT_UNLIKELY(rank->lists_sends) && !send->is.logged)
            MUST_PUSH(&rank->sends, share_hold(send));
        offer(share, send);
    }
    for (size_t i = 0; i < share->actions.count; i++) {
        if (VT_UNLIKELY(share->channels.count >= MANY_CHANNELS) &&
            i + 2 * FETCHED_AHEAD < share->actions.count)
            fetch_for(share, &share->actions.items[i]);
        act(share, &share->actions.items[i]);
    }
    share->arrivals.count = share->actions.count = 0;
    expire(share);
    while (share->common->horizon == INT64_MAX && share->channels.count > 0) {
        for (size_t i = 0; i < share->channels.capacity; i++) {
            struct vt_map_entry *entry = &share->channels.entries[i];
            while (entry->pointer != NULL)
                share_drop(share, unqueue(share, entry, entry->pointer));
        }
    }
    for (uint32_t rank = share->is.ranks.first; rank < share->is.ranks.end; rank++)
        prune(share, share_rank(share, rank));
}
