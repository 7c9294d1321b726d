#include "analyzer/replay/replay.h"

#include "analyzer/replay/describe.h"
#include "analyzer/replay/logged.h"
#include "analyzer/replay/lookahead.h"
#include "analyzer/replay/matcher.h"
#include "util/must.h"

/* An operation that ends with the call that is open. */
struct ending {
    struct operation *operation; /* NULL until `ref` has been looked up */
    struct operation_ref ref;
    int outcome;
    int64_t bytes; /* -1 unless a record gave them */
    size_t depth;  /* 1 + the position of the call among the open calls, or 0 */
    /* Of a RECV, in case its POST was not recorded. */
    bool is_receive, undescribed;
    uint32_t comm;
    struct envelope envelope;
};

/* The state of one thread. */
struct track {
    struct cursor cursor;
    const struct event *event; /* the next to replay */
    int64_t due;               /* its time, or later while it waits for another thread */
    size_t place;              /* in the heap */
    bool waited;
    int64_t time;                         /* of the last event replayed */
    size_t depth;                         /* of calls */
    int64_t overhead_start, overhead_end; /* of its latest OVERHEAD */
    struct vt_map requests;
    VT_ARRAY(struct ending) endings;
    const struct fates *fates;
    size_t wildcards;
};

struct replay {
    struct trace *trace;
    struct matcher matcher;
    struct track *tracks;
    VT_ARRAY(struct track *) heap;
    struct replay_totals totals;
    bool has_stale_times; /* TIMER-SKIP: a receive may be stamped long before its send */
    bool has_all_sends;   /* to wait for a send that is not there would hold up the thread's own */
    struct operation blank; /* to copy it is much faster than to clear one */
};

static void put_at(struct replay *replay, struct track *track, size_t place)
{
    replay->heap.items[place] = track;
    track->place = place;
}

static bool is_before(const struct track *a, const struct track *b)
{
    return a->due < b->due || (a->due == b->due && a < b);
}

static void sift_up(struct replay *replay, struct track *track)
{
    size_t place = track->place;
    for (; place > 0 && is_before(track, replay->heap.items[(place - 1) / 2]);
         place = (place - 1) / 2)
        put_at(replay, replay->heap.items[(place - 1) / 2], place);
    put_at(replay, track, place);
}

VT_INLINE void sift_down(struct replay *replay, struct track *track)
{
    struct track **heap = replay->heap.items;
    size_t place = track->place;
    for (size_t child; (child = 2 * place + 1) < replay->heap.count; place = child) {
        child += child + 1 < replay->heap.count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], track))
            break;
        put_at(replay, heap[child], place);
    }
    put_at(replay, track, place);
}

/* Lets the thread that waits to finish `operation` try again. */
static void wake(struct replay *replay, const struct operation *operation)
{
    if (operation->end.thread == NULL || operation->outcome != OPERATION_UNDER_WAY)
        return;
    struct track *track = &replay->tracks[operation->end.thread->index];
    if (!track->waited)
        return;
    track->waited = false;
    track->due = 2 * track->event->time + 1;
    sift_up(replay, track);
}

static struct call call_of(const struct track *track, const struct item *item, int64_t time)
{
    if (item == NULL)
        return (struct call){track->cursor.thread, 0, 0, time};
    return (struct call){track->cursor.thread, item->function, item->site, item->start};
}

VT_INLINE struct operation *new_operation(struct replay *replay, const struct track *track,
                                          enum stf_kind kind)
{
    struct operation *operation = matcher_allocate(&replay->matcher);
    *operation = replay->blank;
    operation->kind = kind;
    operation->rank = track->cursor.thread->rank;
    operation->begin = call_of(track, track->event->item, track->time);
    operation->started = track->time;
    return operation;
}

static void resolve_wildcard(struct track *track, struct operation *operation)
{
    if (track->wildcards == track->fates->wildcards.count)
        return;
    uint32_t fate = track->fates->wildcards.items[track->wildcards++];
    if (fate > 0) {
        operation->peer = (int32_t)track->fates->envelopes.items[fate - 1].peer;
        operation->tag = track->fates->envelopes.items[fate - 1].tag;
    }
}

static void finish(struct replay *replay, struct operation *operation, int outcome, int64_t time)
{
    operation->outcome = outcome;
    operation->finished = MAX(time, operation->started);
    matcher_finish(&replay->matcher, operation);
}

static void abandon(struct replay *replay, struct operation *operation, int64_t time)
{
    operation->end = (struct call){operation->begin.thread, 0, 0, time};
    finish(replay, operation, OPERATION_ABANDONED, time);
}

static void start_operation(struct replay *replay, struct track *track)
{
    const struct event *event = track->event;
    struct operation *operation = new_operation(replay, track, event->kind);
    describe(replay->trace, event->keys, event->values, operation);
    if (event->kind == STF_POST && lookahead_is_wildcard(event->keys))
        resolve_wildcard(track, operation);
    if (event->shape->traits & STF_OPERATION) {
        operation->number = event->operation;
        operation->voided = vt_map_find(&track->fates->voided, operation->number) != NULL;
    }
    if (operation->flags & STF_NONBLOCKING) {
        struct operation *same_number = vt_map_get(&track->requests, operation->number);
        if (same_number != NULL)
            abandon(replay, same_number, event->time);
        must(vt_map_put(&track->requests, operation->number, operation));
    } else {
        MUST_PUSH(&track->endings,
                  (struct ending){.operation = operation, .bytes = -1, .depth = track->depth});
    }
    matcher_start(&replay->matcher, operation,
                  event->kind == STF_COLLECTIVE ? event->keys->collective.persistent : 0);

    const struct collective *collective = operation->collective;
    if (operation->partner != NULL)
        wake(replay, operation->partner);
    if (collective != NULL && collective->started == collective->expected) {
        for (const struct operation *member = operation->next; member; member = member->next)
            wake(replay, member);
    }
}

/* The entry of a blocking operation of the open call, or the entry just made for `ref`. */
static struct ending *find_ending(struct track *track, struct operation_ref ref)
{
    enum {
        MOST_BLOCKING = 4 /* in one call */
    };
    size_t count = ref.thread != NULL ? track->endings.count : 0;
    for (size_t i = count; i > 0 && i + MOST_BLOCKING > count; i--) {
        struct ending *ending = &track->endings.items[i - 1];
        if (ending->operation != NULL
                ? ref.thread == track->cursor.thread && ending->operation->number == ref.number
                : ending->ref.thread == ref.thread && ending->ref.number == ref.number)
            return ending;
    }
    MUST_PUSH(&track->endings, (struct ending){.ref = ref, .bytes = -1, .depth = track->depth});
    return &track->endings.items[track->endings.count - 1];
}

static void note_ending(struct replay *replay, struct track *track)
{
    const struct event *event = track->event;
    struct ending *ending =
        find_ending(track, event_ref(replay->trace, track->cursor.thread, event));
    if (event->kind == STF_RECV) {
        ending->is_receive = true;
        ending->undescribed = event->keys->recv.bytes < 0;
        ending->comm = (uint32_t)event->keys->recv.comm;
        ending->envelope = (struct envelope){event->keys->recv.peer, event->keys->recv.tag};
        ending->bytes = MAX(event->keys->recv.bytes, 0);
    } else if (event->kind == STF_IO_SHORT) {
        ending->bytes = MAX(event->keys->done.result, 0);
    } else if (event->keys->done.result >= 0 && event->keys->done.result <= STF_FREED) {
        ending->outcome = (int)event->keys->done.result;
    }
}

/* Looked up only now: another thread may have started the operation during this call. */
static void look_up(struct replay *replay, struct track *track, struct ending *ending)
{
    if (ending->ref.thread != NULL)
        ending->operation =
            vt_map_remove(&replay->tracks[ending->ref.thread->index].requests, ending->ref.number);
    if (ending->operation == NULL && ending->is_receive) {
        struct operation *operation = ending->operation = new_operation(replay, track, STF_POST);
        operation->comm = ending->comm;
        operation->peer = (int32_t)ending->envelope.peer;
        operation->tag = ending->envelope.tag;
        matcher_start(&replay->matcher, operation, 0);
    }
    ending->ref.thread = NULL;
}

/* How long the thread should let others run before it finishes `operation`; 0 for not at all. */
static int64_t patience_for(const struct replay *replay, const struct operation *operation)
{
    if (operation->collective != NULL)
        return operation->collective->started < operation->collective->expected;
    if (!operation->queued)
        return 0;
    const struct process *own = &replay->trace->processes.items[operation->rank];
    const struct process *peer = &replay->trace->processes.items[operation->peer];
    if (replay->has_stale_times && operation->kind == STF_POST && peer->whole)
        return 2 * replay->trace->duration + 2;
    bool may_be_skew = operation->kind == STF_POST && own->timebase != peer->timebase &&
                       peer->whole && replay->has_all_sends;
    if (may_be_skew)
        return 2 * LARGEST_SKEW_NS;
    /* Longer than a member of a collective, which may send at the very time that it leaves. */
    return operation->kind == STF_POST ? 2 : 0;
}

static void move_after_send(struct replay *replay, struct track *track,
                            const struct operation *operation)
{
    if (operation->kind != STF_POST || operation->partner == NULL)
        return;
    int64_t distance = operation->partner->started - track->cursor.event.time;
    if (distance <= 0)
        return;
    track->cursor.event.time += distance;
    replay->totals.moved_receives++;
    replay->totals.furthest_move = MAX(replay->totals.furthest_move, distance);
}

/* Threads that post at once may reach MPI in another order than their records. A receive that ends
 * with no send left for it then has the message that was given to one that is still under way. */
static VT_COLD void reclaim_message(struct replay *replay, struct operation *receive)
{
    const struct process *own = &replay->trace->processes.items[receive->rank];
    if (own->thread_count == 1 || replay->trace->filtered || !own->whole ||
        !replay->trace->processes.items[receive->peer].whole)
        return;
    for (uint32_t thread = 0; thread < own->thread_count; thread++) {
        const struct track *track = &replay->tracks[own->threads[thread].index];
        for (size_t i = 0; i < track->endings.count; i++) {
            if (matcher_trade(&replay->matcher, receive, track->endings.items[i].operation))
                return;
        }
        for (size_t i = 0; i < track->requests.capacity; i++) {
            if (matcher_trade(&replay->matcher, receive, track->requests.entries[i].pointer))
                return;
        }
    }
}

/* Finishes the operations of the innermost call, `item`. Where the call has `returned` but a
 * partner is still to come, this puts the thread off, once, and returns false. */
static bool settle(struct replay *replay, struct track *track, const struct item *item,
                   bool returned)
{
    const struct event *event = track->event;
    size_t first = track->endings.count;
    while (first > 0 && track->endings.items[first - 1].depth >= track->depth)
        first--;
    int64_t patience = 0;
    for (size_t i = first; i < track->endings.count; i++) {
        struct ending *ending = &track->endings.items[i];
        if (ending->operation == NULL)
            look_up(replay, track, ending);
        if (ending->operation == NULL)
            continue;
        ending->operation->end = call_of(track, item, track->time);
        if (returned && ending->outcome == STF_COMPLETED) {
            int64_t wanted = patience_for(replay, ending->operation);
            patience = MAX(patience, wanted);
            move_after_send(replay, track, ending->operation);
        }
    }
    if (patience > 0 && !track->waited) {
        track->waited = true;
        track->due = 2 * event->time + 1 + patience;
        return false;
    }
    track->waited = false;

    bool leaving = event != NULL && event->kind == STF_LEAVE;
    for (size_t i = first; i < track->endings.count; i++) {
        struct ending *ending = &track->endings.items[i];
        struct operation *operation = ending->operation;
        if (operation == NULL)
            continue;
        ending->operation = NULL;
        if (VT_UNLIKELY(operation->queued) && ending->is_receive && operation->kind == STF_POST)
            reclaim_message(replay, operation);
        bool writes = operation->kind == STF_IO && operation->type == STF_WRITE;
        if (ending->bytes >= 0)
            *(writes ? &operation->sent : &operation->received) = ending->bytes;
        operation->undescribed = ending->undescribed && operation->kind == STF_POST;
        if (VT_UNLIKELY(track->overhead_start >= MAX(operation->started, operation->end.entered)) &&
            leaving)
            operation->overhead = MIN(track->overhead_end, event->time) - track->overhead_start;
        int outcome = ending->outcome;
        if (leaving && !returned && outcome == STF_COMPLETED && !ending->is_receive)
            outcome = event->end == ITEM_UNFINISHED ? OPERATION_STUCK : OPERATION_ABANDONED;
        finish(replay, operation, outcome, leaving ? event->time : track->time);
    }
    track->endings.count = first;
    return true;
}

/* Operations that were recorded outside an MPI call do not wait for the region around them. */
static void settle_loose(struct replay *replay, struct track *track)
{
    const struct ending *last = &track->endings.items[track->endings.count - 1];
    if (last->depth < track->depth)
        return;
    const struct item *item = track->event->item;
    if (track->event->kind == STF_ENTER || track->event->kind == STF_PUSH ||
        track->event->kind == STF_POP)
        item = item->outer_call > 0 ? &track->cursor.open.items[item->outer_call - 1] : NULL;
    if (item == NULL || !replay->trace->functions.items[item->function].is_mpi)
        settle(replay, track, item, false);
}

static VT_NOINLINE void replay_rare(struct replay *replay, struct track *track)
{
    const struct event *event = track->event;
    switch (event->kind) {
    case STF_PROBE:
    case STF_COLLECTIVE:
    case STF_RMA:
    case STF_RMA_SYNC:
    case STF_IO:
        start_operation(replay, track);
        break;
    case STF_IO_SHORT:
        note_ending(replay, track);
        break;
    case STF_LOGGED:
        logged_replay(&replay->matcher, track->cursor.thread, event);
        break;
    case STF_COLLECTIVE_NUMBER:
        matcher_set_number(&replay->matcher, track->cursor.thread->rank,
                           (uint32_t)event->keys->collective.comm, event->values[0]);
        break;
    case STF_SKIPPED:
        matcher_skip(&replay->matcher, track->cursor.thread->rank, event->keys->at,
                     event->values[0]);
        break;
    case STF_OVERHEAD:
        track->overhead_start = event->time;
        track->overhead_end = event->time + event->values[0];
        break;
    case EVENT_GAP:
        matcher_note_gap(&replay->matcher, track->cursor.thread->rank, event->time);
        break;
    default:
        break;
    }
}

/* False if the thread was put off. */
VT_INLINE bool replay_event(struct replay *replay, struct track *track, bool timed)
{
    const struct event *event = track->event;
    if (event->kind == STF_LEAVE) {
        if (track->endings.count > 0 &&
            !settle(replay, track, event->item, event->end == ITEM_RETURNED))
            return false;
        track->depth--;
    } else if (timed && track->endings.count > 0) {
        settle_loose(replay, track);
    }
    track->time = event->time;

    if (event->kind == STF_ENTER)
        track->depth++;
    else if (event->kind == STF_SEND || event->kind == STF_POST)
        start_operation(replay, track);
    else if (event->kind == STF_RECV || event->kind == STF_DONE)
        note_ending(replay, track);
    else if (event->kind != STF_LEAVE)
        replay_rare(replay, track);
    replay->totals.events += event->shape != NULL;
    MATCHER_TELL(&replay->matcher, event, &track->cursor, event);
    return true;
}

/* At equal times a LEAVE comes last, after whatever it may have waited for. */
VT_INLINE bool advance(struct track *track)
{
    track->event = cursor_next(&track->cursor);
    if (track->event != NULL)
        track->due = 2 * track->event->time + (track->event->kind == STF_LEAVE);
    return track->event != NULL;
}

/* Replays a record and the untimed ones after it. Those that follow a flush were written at its
 * end, and get a turn of their own at that time. False if the thread has no more. */
VT_INLINE bool take_turn(struct replay *replay, struct track *track)
{
    if (!replay_event(replay, track, true))
        return true;
    while (advance(track)) {
        const struct stf_shape *shape = track->event->shape;
        if (shape == NULL || shape->traits & STF_TIMED)
            return true;
        if (VT_UNLIKELY(track->overhead_end > track->time)) {
            track->cursor.event.time = track->overhead_end;
            track->due = 2 * track->overhead_end;
            return true;
        }
        if (!replay_event(replay, track, false))
            return true;
    }
    return false;
}

static void end_track(struct replay *replay, struct track *track)
{
    static const struct event nothing = {0};
    track->event = &nothing;
    settle(replay, track, NULL, false);
    if (replay->totals.stray_ends == 0)
        replay->totals.stray_rank = track->cursor.thread->rank;
    replay->totals.stray_ends += track->cursor.stray_ends;
    cursor_close(&track->cursor);
    free(track->endings.items);
    track->endings.count = 0;
}

static void remove_track(struct replay *replay, struct track *track)
{
    struct track *last = replay->heap.items[--replay->heap.count];
    if (last != track) {
        last->place = track->place;
        sift_down(replay, last);
        sift_up(replay, last);
    }
    end_track(replay, track);
}

static void abandon_requests(struct replay *replay, struct track *track)
{
    int64_t time = replay->trace->processes.items[track->cursor.thread->rank].last;
    for (size_t i = 0; i < track->requests.capacity; i++) {
        if (track->requests.entries[i].pointer != NULL)
            abandon(replay, track->requests.entries[i].pointer, time);
    }
    vt_map_clear(&track->requests);
}

static struct replay_totals run(struct trace *trace, const char *pass,
                                const struct replay_visitor *visitors, size_t count,
                                const struct portion *portion, replay_has_enough *has_enough)
{
    size_t threads = trace->threads.count;
    struct fates *fates = lookahead_run(trace, portion);
    struct stf_scratch scratch = {0};
    struct replay replay = {.trace = trace,
                            .matcher = {trace, portion, visitors, .visitor_count = count},
                            .tracks = must_allocate(threads, sizeof *replay.tracks)};
    replay.has_stale_times = trace_property(trace, "timer-skip") != NULL;
    replay.has_all_sends = !trace->filtered || trace_property(trace, "all-sends") != NULL;
    replay.blank = (struct operation){.outcome = OPERATION_UNDER_WAY, .peer = STF_NONE};
    size_t window = cursor_window(trace);
    cursors_begin_pass(trace, pass);
    for (size_t i = 0; i < threads; i++) {
        struct track *track = &replay.tracks[i];
        cursor_open(&track->cursor, trace, &trace->threads.items[i], &scratch);
        portion_narrow(portion, &track->cursor);
        track->cursor.reader.window = window;
        track->fates = &fates[i];
        track->place = replay.heap.count;
        if (advance(track)) {
            MUST_PUSH(&replay.heap, track);
            sift_up(&replay, track);
        } else {
            end_track(&replay, track);
        }
    }

    while (replay.heap.count > 0) {
        struct track *track = replay.heap.items[0];
        if (has_enough != NULL && has_enough(visitors->context, track->event->time)) {
            for (size_t i = 0; i < replay.heap.count; i++)
                cursor_stop(&replay.heap.items[i]->cursor);
            has_enough = NULL;
        }
        if (take_turn(&replay, track))
            sift_down(&replay, track);
        else
            remove_track(&replay, track);
    }

    for (size_t i = 0; i < threads; i++)
        abandon_requests(&replay, &replay.tracks[i]);
    matcher_release(&replay.matcher);
    stf_scratch_release(&scratch);
    lookahead_release(trace, fates);
    free(replay.heap.items);
    free(replay.tracks);
    return replay.totals;
}

struct replay_totals replay_run(struct trace *trace, const char *pass,
                                const struct replay_visitor *visitors, size_t count)
{
    return run(trace, pass, visitors, count, &(struct portion){.trace = trace}, NULL);
}

void replay_run_portion(struct trace *trace, const char *pass, const struct replay_visitor *visitor,
                        const struct portion *portion, replay_has_enough *has_enough)
{
    run(trace, pass, visitor, 1, portion, has_enough);
}
