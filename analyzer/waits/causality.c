#include "analyzer/waits/causality.h"

#include "analyzer/model/ending.h"
#include "analyzer/waits/digest.h"
#include "analyzer/waits/releases.h"
#include "util/must.h"

enum {
    /* On the ideal network, a standard send of this size still needs its receive. */
    RENDEZVOUS_BYTES = 32768,
    /* A loop that spends less than one part in this many in its polls is working, not waiting. */
    POLLING_SHARE = 10
};

const char *causality_wait_name(enum wait_kind kind)
{
#define AS_TEXT(name, text) text,
    static const char *const names[] = {WAIT_KINDS(AS_TEXT)};
    return names[kind];
}

enum call_role causality_role_of(const struct function *function)
{
    if (!function->is_mpi)
        return ROLE_OTHER;
    if (function->flags & (STF_INITIALISES | STF_FINALISES))
        return function->flags & STF_INITIALISES ? ROLE_INIT : ROLE_FINALIZE;
    return function->flags & STF_USES_FILE ? ROLE_IO : ROLE_NETWORK;
}

static void end_run(const struct causality *causality, struct timeline *timeline)
{
    if (timeline->ended)
        return;
    timeline->ended = true;
    timeline->end = selection_clamp(causality->selection, timeline->time);
    timeline->ideal_end = timeline->end - (timeline->time - timeline->ideal);
}

static void advance_slowly(const struct causality *causality, struct timeline *timeline,
                           int64_t time)
{
    const struct selection *selection = causality->selection;
    int64_t elapsed = time - timeline->time;
    int64_t inside = selection_clamp(selection, time) - selection_clamp(selection, timeline->time);
    int64_t overhead = MIN(elapsed, timeline->overhead_due);
    timeline->overhead_due -= overhead;
    overhead = selection_share(selection, overhead, timeline->time, overhead);
    int64_t counted = timeline->ended ? 0 : inside - overhead;
    timeline->overhead += timeline->ended ? 0 : overhead;
    timeline->time = time;
    if (timeline->depth > 0 && timeline->role == ROLE_NETWORK) {
        timeline->ideal += elapsed - inside;
        timeline->late_overhead += overhead;
        return;
    }
    if (timeline->depth > 0) {
        timeline->ideal += elapsed;
        timeline->io += timeline->role == ROLE_IO ? counted : 0;
        return;
    }
    int64_t polls = MIN(inside - overhead, timeline->polls_due);
    timeline->polls_due -= polls;
    timeline->computation += MAX(counted - polls, 0);
    const struct timeline *leader = timeline->leader;
    if (leader != NULL)
        timeline->ideal = MAX(timeline->ideal, time - (leader->time - leader->ideal));
    else
        timeline->ideal += elapsed - polls;
}

VT_INLINE void advance(const struct causality *causality, struct timeline *timeline, int64_t time)
{
    const struct selection *selection = causality->selection;
    bool inside = timeline->time >= selection->start && time <= selection->end;
    if (inside && timeline->depth > 0 && timeline->role == ROLE_NETWORK &&
        timeline->overhead_due == 0) {
        timeline->time = time;
    } else if (inside && timeline->depth == 0 && timeline->leader == NULL && !timeline->ended &&
               (timeline->overhead_due | timeline->polls_due) == 0) {
        timeline->computation += time - timeline->time;
        timeline->ideal += time - timeline->time;
        timeline->time = time;
    } else {
        advance_slowly(causality, timeline, time);
    }
}

VT_INLINE void enter_call(const struct causality *causality, struct timeline *timeline,
                          const struct thread *thread, const struct item *item, enum call_role role)
{
    if (timeline->depth++ == 0)
        timeline->role = role;
    timeline->since = timeline->time;
    timeline->uses_mpi = true;
    timeline->leader = NULL;
    if (causality->feed != NULL)
        digest_enter(causality, timeline, thread->index, item);
    if (VT_UNLIKELY(role == ROLE_FINALIZE)) {
        timeline->last_work = timeline->time;
        end_run(causality, timeline);
        digest_signal(causality, FEED_RUN_END, thread, 0, 0);
    }
}

static bool was_polling(const struct timeline *timeline, int64_t until)
{
    int64_t span = timeline->polls.to - timeline->polls.from;
    return timeline->polls.busy > 0 && timeline->polls.busy >= span / POLLING_SHARE &&
           until - timeline->polls.to <= span;
}

/* In a polling loop, only the time inside the polls counts. */
static void report_wait(const struct causality *causality, const struct timeline *timeline,
                        const struct thread *thread)
{
    const struct selection *selection = causality->selection;
    int64_t from = selection_clamp(selection, timeline->since);
    int64_t to = selection_clamp(selection, MIN(timeline->candidate.cause.time, timeline->time));
    int64_t amount = MAX(to - from, 0);
    if (VT_UNLIKELY(was_polling(timeline, timeline->since))) {
        int64_t span = MAX(timeline->polls.to - timeline->polls.from, 1);
        from = selection_clamp(selection, timeline->polls.from);
        int64_t polled = MIN(to, selection_clamp(selection, timeline->polls.to)) - from;
        amount += time_scale(MAX(polled, 0), (double)timeline->polls.busy / (double)span);
        amount = MIN(amount, to - from);
    }
    if (amount > 0)
        digest_wait(causality, timeline, thread->index, from, to, amount);
}

/* The time in a call of MPI-IO stays on the ideal network, but for its wait. */
static VT_NOINLINE void take_wait_from_io(const struct causality *causality,
                                          struct timeline *timeline)
{
    const struct selection *selection = causality->selection;
    int64_t to = MIN(timeline->candidate.cause.time, timeline->time);
    int64_t from = timeline->overhead_end <= to ? MAX(timeline->since, timeline->overhead_end)
                                                : timeline->since;
    if (to <= from)
        return;
    int64_t waited = selection_clamp(selection, to) - selection_clamp(selection, from);
    int64_t rest = timeline->time - to;
    timeline->io -= timeline->ended ? 0 : MIN(waited, timeline->io);
    timeline->ideal = MAX(timeline->ideal - rest - waited, timeline->needed) + rest;
}

VT_INLINE void leave_call(const struct causality *causality, struct timeline *timeline,
                          const struct cursor *cursor, const struct event *event,
                          enum call_role role)
{
    timeline->depth--;
    if (causality->feed != NULL) {
        if (timeline->candidate.cause.thread != NULL)
            report_wait(causality, timeline, cursor->thread);
        digest_leave(causality, timeline, cursor, event);
    }
    if (VT_UNLIKELY(timeline->role == ROLE_IO) && timeline->candidate.cause.thread != NULL)
        take_wait_from_io(causality, timeline);
    timeline->candidate.cause.thread = NULL;
    timeline->bytes = 0;
    /* No network would have ended a call that never returned. */
    if (VT_UNLIKELY(event->end == ITEM_UNFINISHED) && timeline->role == ROLE_NETWORK)
        timeline->ideal += selection_clamp(causality->selection, timeline->time) -
                           selection_clamp(causality->selection, timeline->since) -
                           timeline->late_overhead;
    timeline->ideal = MAX(timeline->ideal, timeline->needed) + timeline->late_overhead;
    timeline->late_overhead = 0;
    timeline->since = timeline->time;
    /* A probe that ends a polling loop leaves it to the receive to say who was late. */
    if (timeline->finished_some || event->item->function != timeline->polls.function)
        timeline->polls.busy = 0;
    timeline->finished_some = false;
    if (VT_UNLIKELY(role == ROLE_INIT) && !timeline->initialises) {
        timeline->initialises = true;
        timeline->begin = selection_clamp(causality->selection, timeline->time);
        timeline->computation = timeline->io = timeline->overhead = 0;
        digest_signal(causality, FEED_RUN_START, cursor->thread, 0, 0);
    }
}

static void note_polls(const struct causality *causality, struct timeline *timeline,
                       const struct event *event)
{
    timeline->polls_due += selection_share(causality->selection, event->values[POLLS_BUSY],
                                           event->time, event->values[POLLS_SPAN]);
    if (function_reads_clock(&causality->trace->functions.items[event->keys->item.function]))
        return;
    if (timeline->polls.busy == 0 || event->time > timeline->polls.to) {
        timeline->polls.from = timeline->polls.to = event->time;
        timeline->polls.busy = 0;
    }
    timeline->polls.function = (uint32_t)event->keys->item.function;
    timeline->polls.to = MAX(timeline->polls.to, event->time + event->values[POLLS_SPAN]);
    timeline->polls.busy += event->values[POLLS_BUSY];
    timeline->uses_mpi = true;
    timeline->leader = NULL;
}

static VT_NOINLINE void follow_other(const struct causality *causality, struct timeline *timeline,
                                     const struct cursor *cursor, const struct event *event)
{
    if (event->kind == EVENT_GAP) {
        timeline->ideal += event->time - timeline->time;
        timeline->time = event->time;
    }
    advance(causality, timeline, event->time);
    if (event->kind == STF_POLLS && timeline->depth == 0) {
        note_polls(causality, timeline, event);
    } else if (event->kind == STF_OVERHEAD) {
        timeline->overhead_due += event->values[0];
        timeline->overhead_end = event->time + timeline->overhead_due;
    }
    if (causality->feed != NULL)
        digest_other(causality, cursor, event);
}

static void finish_message(const struct causality *causality, struct timeline *timeline,
                           const struct operation *operation);

/* MPI_Mprobe waits for the send, although only a later call ends the receive. */
static VT_NOINLINE void finish_matching(const struct causality *causality,
                                        struct timeline *timeline)
{
    struct operation receive = *timeline->matching;
    timeline->matching = NULL;
    if (receive.partner == NULL)
        return;
    receive.end = receive.begin;
    receive.finished = timeline->time;
    receive.received = receive.partner->sent;
    finish_message(causality, timeline, &receive);
}

static void follow_event(void *context, const struct cursor *cursor, const struct event *event)
{
    const struct causality *causality = context;
    struct timeline *timeline = &causality->timelines[cursor->thread->index];
    bool is_call = event->kind == STF_ENTER || event->kind == STF_LEAVE;
    enum call_role role = is_call ? causality->roles[event->item->function] : ROLE_OTHER;
    if (role == ROLE_OTHER) {
        follow_other(causality, timeline, cursor, event);
    } else {
        advance(causality, timeline, event->time);
        if (VT_UNLIKELY(timeline->matching != NULL) && event->kind == STF_LEAVE)
            finish_matching(causality, timeline);
        if (event->kind == STF_ENTER)
            enter_call(causality, timeline, cursor->thread, event->item, role);
        else
            leave_call(causality, timeline, cursor, event, role);
    }
    if (VT_UNLIKELY(event->time >= causality->selection->end) && timeline->depth == 0)
        end_run(causality, timeline);
}

static void follow_started(void *context, struct operation *operation)
{
    struct causality *causality = context;
    const struct thread *thread = operation->begin.thread;
    struct timeline *timeline = &causality->timelines[thread->index];
    if (VT_UNLIKELY(operation->begin.function == causality->mprobe) && operation->kind == STF_POST)
        timeline->matching = operation;
    if (VT_UNLIKELY((timeline->overhead_due | timeline->late_overhead) != 0) &&
        !operation->logged) {
        advance(causality, timeline, MAX(timeline->time, operation->started));
        timeline->ideal += timeline->late_overhead;
        timeline->late_overhead = 0;
    }
    if (VT_UNLIKELY(causality->free_marks.count == 0)) {
        MUST_PUSH(&causality->free_marks, (uint32_t)causality->marks.count);
        MUST_PUSH(&causality->marks, (struct mark){0});
    }
    uint32_t tag = causality->free_marks.items[--causality->free_marks.count];
    operation->user_number = tag;
    struct mark *mark = &causality->marks.items[tag];
    *mark = (struct mark){thread,          operation->begin.site, tag, operation->started,
                          timeline->ideal, timeline->synced};
    digest_signal(causality, FEED_MARK, thread, tag, 0);
    if (operation->collective != NULL)
        operation->collective->user_number = MAX(operation->collective->user_number, mark->ideal);
    else if (causality->probes > 0 || operation->kind > STF_POST)
        releases_start(causality, operation, mark);
}

VT_INLINE const struct mark *mark_of(const struct causality *causality,
                                     const struct operation *operation)
{
    return &causality->marks.items[operation->user_number];
}

/* A call that ends several operations waited for the last of their causes. */
VT_INLINE void offer(const struct causality *causality, struct timeline *timeline,
                     const struct operation *operation, enum wait_kind kind,
                     const struct mark *cause)
{
    struct candidate *best = &timeline->candidate;
    if ((cause->time <= timeline->since && timeline->polls.busy == 0) ||
        cause->thread == operation->end.thread || timeline->depth == 0 ||
        (best->cause.thread != NULL && cause->time <= best->cause.time))
        return;
    const struct selection *selection = causality->selection;
    best->kind = kind;
    best->cause = *cause;
    best->shown = selection->filter == NULL ||
                  (selection_shows_operation(selection, causality->trace, operation) &&
                   selection_shows_call(selection, causality->trace, operation->rank,
                                        operation->end.function, operation->end.entered));
}

static enum wait_kind kind_of_wait_for_all(const struct operation *member)
{
    if (member->kind == STF_RMA_SYNC)
        return member->type == STF_WIN_FENCE ? WAIT_AT_FENCE : WAIT_AT_FREE;
    if (member->kind == STF_IO)
        return WAIT_AT_IO;
    if (member->peer >= 0)
        return EARLY_REDUCE;
    if (member->type == STF_CREATE)
        return WAIT_AT_CREATE;
    return member->type == STF_BARRIER ? WAIT_AT_BARRIER : WAIT_AT_NXN;
}

enum wait_kind causality_wait_for(const struct operation *operation)
{
    if (operation->kind == STF_POST || operation->kind == STF_PROBE)
        return LATE_SENDER;
    if (operation->collective == NULL)
        return operation->kind == STF_SEND ? LATE_RECEIVER : NEVER_RETURNED;
    switch (operation_collective_need(operation)) {
    case NEEDS_ROOT:
        return LATE_BROADCAST;
    case NEEDS_LOWER_RANKS:
        return EARLY_SCAN;
    case NEEDS_ALL:
        return kind_of_wait_for_all(operation);
    default:
        return NEVER_RETURNED;
    }
}

static void finish_scan(const struct causality *causality, struct timeline *timeline,
                        const struct operation *operation)
{
    const struct member *self = trace_member(causality->trace, operation->comm, operation->rank);
    for (const struct operation *other = operation->collective->latest; self != NULL && other;
         other = other->next) {
        const struct member *member = trace_member(causality->trace, other->comm, other->rank);
        if (member == NULL || member->rank >= self->rank)
            continue;
        timeline->needed = MAX(timeline->needed, mark_of(causality, other)->ideal);
        offer(causality, timeline, operation, EARLY_SCAN, mark_of(causality, other));
    }
}

static VT_NOINLINE void finish_collective(const struct causality *causality,
                                          struct timeline *timeline,
                                          const struct operation *operation)
{
    const struct collective *collective = operation->collective;
    enum collective_need need = operation_collective_need(operation);
    if (need == NEEDS_ROOT && collective->root != NULL) {
        const struct mark *root = mark_of(causality, collective->root);
        timeline->needed = MAX(timeline->needed, root->ideal);
        offer(causality, timeline, operation, LATE_BROADCAST, root);
    } else if (need == NEEDS_LOWER_RANKS) {
        finish_scan(causality, timeline, operation);
    } else if (need == NEEDS_ALL && collective->started > 1) {
        /* Collective I/O need not synchronise. If it ends before all have come, it did not. */
        if (operation->kind == STF_IO && collective->started < collective->expected)
            return;
        const struct mark *last = mark_of(causality, collective->latest);
        enum wait_kind kind = kind_of_wait_for_all(operation);
        timeline->needed = MAX(timeline->needed, collective->user_number);
        offer(causality, timeline, operation, kind, last);
        if (kind != EARLY_REDUCE && !(operation->flags & STF_NONBLOCKING)) {
            timeline->synced_before = timeline->synced;
            timeline->synced = last->time;
            digest_signal(causality, FEED_SYNCED, operation->end.thread, 0,
                          timeline->synced_before);
        }
    }
}

static void finish_message(const struct causality *causality, struct timeline *timeline,
                           const struct operation *operation)
{
    const struct mark *other = mark_of(causality, operation->partner);
    bool receives = operation->kind == STF_POST;
    if (!receives && operation->flags & STF_BUFFERED)
        return;
    if (receives || operation->flags & STF_SYNCHRONOUS || operation->sent >= RENDEZVOUS_BYTES)
        timeline->needed = MAX(timeline->needed, other->ideal);
    offer(causality, timeline, operation, receives ? LATE_SENDER : LATE_RECEIVER, other);
}

static VT_NOINLINE void finish_released(struct causality *causality, struct timeline *timeline,
                                        const struct operation *operation)
{
    for (int kind = 0; kind < RELEASE_KINDS; kind++) {
        struct mark mark = releases_take(causality, operation, kind);
        if (mark.thread == NULL || operation->outcome != STF_COMPLETED)
            continue;
        timeline->needed = MAX(timeline->needed, mark.ideal);
        offer(causality, timeline, operation, kind, &mark);
    }
}

static void follow_finished(void *context, struct operation *operation)
{
    struct causality *causality = context;
    struct timeline *timeline = &causality->timelines[operation->end.thread->index];
    enum stf_kind kind = operation->kind;
    if (VT_UNLIKELY(operation->begin.function == causality->mprobe)) {
        struct timeline *prober = &causality->timelines[operation->begin.thread->index];
        prober->matching = prober->matching == operation ? NULL : prober->matching;
    }
    if (kind == STF_PROBE || kind == STF_RMA || kind == STF_RMA_SYNC) {
        finish_released(causality, timeline, operation);
        releases_finish(causality, operation);
    }
    if (operation->outcome != STF_COMPLETED)
        return;
    timeline->finished_some = true;
    if (timeline->depth > 0 && selection_has_time(causality->selection, operation->finished))
        timeline->bytes += MAX(operation->sent, operation->received);
    timeline->needed = MAX(timeline->needed, mark_of(causality, operation)->ideal);
    if (operation->partner != NULL)
        finish_message(causality, timeline, operation);
    else if (operation->collective != NULL)
        finish_collective(causality, timeline, operation);
    if (VT_UNLIKELY(timeline->depth == 0))
        timeline->ideal = MAX(timeline->ideal, timeline->needed);
}

static void follow_retired(void *context, struct operation *operation)
{
    struct causality *causality = context;
    MUST_PUSH(&causality->free_marks, (uint32_t)operation->user_number);
}

struct replay_visitor causality_begin(struct causality *causality, const struct trace *trace,
                                      const struct selection *selection)
{
    *causality = (struct causality){
        .trace = trace,
        .selection = selection,
        .mprobe = UINT32_MAX,
        .timelines = must_allocate(trace->threads.count, sizeof *causality->timelines),
        .roles = must_allocate(trace->functions.count, sizeof *causality->roles),
        .epochs = must_allocate(trace->windows.count, sizeof *causality->epochs)};
    for (size_t i = 0; i < trace->functions.count; i++) {
        const struct function *function = &trace->functions.items[i];
        causality->roles[i] = (uint8_t)causality_role_of(function);
        if (function->is_mpi && function->flags & STF_TAKES_MESSAGE)
            causality->mprobe = (uint32_t)i;
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        const struct thread *first = trace->processes.items[thread->rank].threads;
        struct timeline *timeline = &causality->timelines[i];
        timeline->time = thread->first;
        timeline->ideal = thread == first ? thread->first : 0;
        timeline->begin = selection_clamp(selection, thread->first);
        timeline->leader = thread == first ? NULL : &causality->timelines[first->index];
    }
    causality->marks.count = trace->threads.count * RELEASE_KINDS;
    MUST_RESERVE(&causality->marks, causality->marks.count);
    return (struct replay_visitor){causality, follow_event, follow_started, follow_finished,
                                   follow_retired};
}

void causality_finish(struct causality *causality)
{
    for (size_t i = 0; i < causality->trace->threads.count; i++) {
        struct timeline *timeline = &causality->timelines[i];
        const struct thread *thread = &causality->trace->threads.items[i];
        const struct process *process = &causality->trace->processes.items[thread->rank];
        advance(causality, timeline, MAX(timeline->time, thread->last));
        timeline->polling_since = -1;
        if (!timeline->ended && !ending_is_normal(causality->trace, process) &&
            was_polling(timeline, process->last)) {
            timeline->polling_since = timeline->polls.from;
            timeline->ideal +=
                selection_share(causality->selection, timeline->polls.busy, timeline->polls.from,
                                timeline->polls.to - timeline->polls.from);
        }
        if (timeline->last_work == 0)
            timeline->last_work = timeline->time;
        end_run(causality, timeline);
    }
}

void causality_release(struct causality *causality)
{
    for (size_t i = 0; i < causality->trace->windows.count; i++)
        free(causality->epochs[i].items);
    free(causality->epochs);
    free(causality->marks.items);
    free(causality->free_marks.items);
    free(causality->roles);
    free(causality->timelines);
}
