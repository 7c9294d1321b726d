#include "analyzer/waits/causality.h"

#include "analyzer/model/ending.h"
#include "analyzer/waits/causes.h"
#include "analyzer/waits/spending.h"
#include "util/must.h"

#include <assert.h>

enum {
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
    timeline->run.end = selection_clamp(causality->selection, timeline->time);
    timeline->run.ideal_end = timeline->run.end - (timeline->time - timeline->ideal);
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
    timeline->run.overhead += timeline->ended ? 0 : overhead;
    timeline->time = time;
    if (timeline->depth > 0 && timeline->role == ROLE_NETWORK) {
        timeline->ideal += elapsed - inside;
        timeline->late_overhead += overhead;
        return;
    }
    if (timeline->depth > 0) {
        timeline->ideal += elapsed;
        timeline->run.io += timeline->role == ROLE_IO ? counted : 0;
        return;
    }
    int64_t polls = MIN(inside - overhead, timeline->polls_due);
    timeline->polls_due -= polls;
    timeline->run.computation += MAX(counted - polls, 0);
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
        timeline->run.computation += time - timeline->time;
        timeline->ideal += time - timeline->time;
        timeline->time = time;
    } else {
        advance_slowly(causality, timeline, time);
    }
}

/* After the step of a timed event, unless that was taken plainly. */
static void conclude(struct causality *causality, struct timeline *timeline,
                     const struct step *step)
{
    const struct selection *selection = causality->selection;
    if (step->time >= selection->end && timeline->depth == 0)
        end_run(causality, timeline);
    if (causality->observe != NULL)
        causality->observe(causality, step->thread);
    bool is_plain =
        causality->attribution != NULL && causality->observe == NULL &&
        timeline->since >= selection->start && timeline->run.uses_mpi && !timeline->ended &&
        (timeline->overhead_due | timeline->late_overhead | timeline->polls_due) == 0 &&
        timeline->polls.busy == 0 &&
        (timeline->depth == 0 || (timeline->depth == 1 && timeline->role == ROLE_NETWORK));
    timeline->plain_until = is_plain ? selection->end : INT64_MIN;
}

static VT_NOINLINE void enter_slowly(struct causality *causality, struct timeline *timeline,
                                     const struct step *step)
{
    const struct selection *selection = causality->selection;
    enum call_role role = causality->roles[step->function];
    advance(causality, timeline, step->time);
    if (timeline->depth++ == 0)
        timeline->role = role;
    timeline->since = timeline->time;
    timeline->run.uses_mpi = true;
    timeline->leader = NULL;
    struct runner *runner = timeline->runner;
    if (runner != NULL)
        spending_enter(causality->attribution, runner, step, selection_clamp(selection, step->time),
                       timeline->depth > 1, selection_has_time(selection, step->time));
    if (role == ROLE_FINALIZE) {
        timeline->run.last_work = timeline->time;
        end_run(causality, timeline);
    }
    if (role == ROLE_FINALIZE && runner != NULL) {
        runner->finalized = true;
        runner->final_path = runner->path;
        runner->final_stay = runner->stay;
    }
    conclude(causality, timeline, step);
}

VT_INLINE void enter_call(struct causality *causality, struct timeline *timeline,
                          const struct step *step)
{
    if (VT_UNLIKELY(step->time >= timeline->plain_until || timeline->depth > 0 ||
                    causality->roles[step->function] != ROLE_NETWORK)) {
        enter_slowly(causality, timeline, step);
        return;
    }
    timeline->run.computation += step->time - timeline->time;
    timeline->ideal += step->time - timeline->time;
    timeline->since = timeline->time = step->time;
    timeline->depth = 1;
    timeline->role = ROLE_NETWORK;
    spending_enter_plainly(causality->attribution, timeline->runner, step);
}

static bool was_polling(const struct timeline *timeline, int64_t until)
{
    int64_t span = timeline->polls.to - timeline->polls.from;
    return timeline->polls.busy > 0 && timeline->polls.busy >= span / POLLING_SHARE &&
           until - timeline->polls.to <= span;
}

VT_INLINE struct wait wait_of(const struct timeline *timeline, int64_t from, int64_t to,
                              int64_t amount)
{
    int64_t synced = timeline->synced > from ? timeline->synced_before : timeline->synced;
    return (struct wait){.met = MIN(synced, timeline->candidate.mark.synced),
                         .from = from,
                         .to = to,
                         .amount = amount};
}

/* In a polling loop, only the time inside the polls counts. */
static struct wait measure_wait(const struct causality *causality, const struct timeline *timeline)
{
    const struct selection *selection = causality->selection;
    const struct wait_cause *cause = &timeline->candidate;
    int64_t from = selection_clamp(selection, timeline->since);
    int64_t to = selection_clamp(selection, MIN(cause->time, timeline->time));
    int64_t amount = MAX(to - from, 0);
    if (VT_UNLIKELY(timeline->polls.busy > 0) && was_polling(timeline, timeline->since)) {
        int64_t span = MAX(timeline->polls.to - timeline->polls.from, 1);
        from = selection_clamp(selection, timeline->polls.from);
        int64_t polled = MIN(to, selection_clamp(selection, timeline->polls.to)) - from;
        amount += time_scale(MAX(polled, 0), (double)timeline->polls.busy / (double)span);
        amount = MIN(amount, to - from);
    }
    return wait_of(timeline, from, to, amount);
}

/* The time in a call of MPI-IO stays on the ideal network, but for its wait. */
static VT_NOINLINE void take_wait_from_io(const struct causality *causality,
                                          struct timeline *timeline)
{
    const struct selection *selection = causality->selection;
    int64_t to = MIN(timeline->candidate.time, timeline->time);
    int64_t from = timeline->overhead_end <= to ? MAX(timeline->since, timeline->overhead_end)
                                                : timeline->since;
    if (to <= from)
        return;
    int64_t waited = selection_clamp(selection, to) - selection_clamp(selection, from);
    int64_t rest = timeline->time - to;
    timeline->run.io -= timeline->ended ? 0 : MIN(waited, timeline->run.io);
    timeline->ideal = MAX(timeline->ideal - rest - waited, timeline->needed) + rest;
}

static bool attribute_call(const struct causality *causality, const struct timeline *timeline,
                           const struct step *step)
{
    int64_t time = selection_clamp(causality->selection, step->time);
    if (timeline->candidate.thread != NULL) {
        struct wait wait = measure_wait(causality, timeline);
        if (wait.amount > 0)
            return attribution_leave_wait(causality->attribution, timeline->runner, step, time,
                                          timeline->bytes, &timeline->candidate, &wait,
                                          timeline->polls.function);
    }
    spending_leave(causality->attribution, timeline->runner, step, time, timeline->bytes);
    return true;
}

static VT_COLD void start_run(const struct causality *causality, struct timeline *timeline,
                              uint32_t thread)
{
    timeline->run.initialises = true;
    timeline->run.begin = selection_clamp(causality->selection, timeline->time);
    timeline->run.computation = timeline->run.io = timeline->run.overhead = 0;
    if (causality->attribution != NULL)
        spending_start_run(causality->attribution, thread);
}

static VT_NOINLINE bool leave_slowly(struct causality *causality, struct timeline *timeline,
                                     const struct step *step)
{
    assert(timeline->depth > 0);
    advance(causality, timeline, step->time);
    if (causality->attribution != NULL && !attribute_call(causality, timeline, step))
        return false;
    timeline->depth--;
    if (VT_UNLIKELY(timeline->role == ROLE_IO) && timeline->candidate.thread != NULL)
        take_wait_from_io(causality, timeline);
    timeline->candidate.thread = NULL;
    timeline->bytes = 0;
    /* No network would have ended a call that never returned. */
    if (VT_UNLIKELY(step->detail == ITEM_UNFINISHED) && timeline->role == ROLE_NETWORK)
        timeline->ideal += selection_clamp(causality->selection, timeline->time) -
                           selection_clamp(causality->selection, timeline->since) -
                           timeline->late_overhead;
    timeline->ideal = MAX(timeline->ideal, timeline->needed) + timeline->late_overhead;
    timeline->late_overhead = 0;
    timeline->since = timeline->time;
    /* A probe that ends a polling loop leaves it to the receive to say who was late. */
    if (timeline->finished_some || step->function != timeline->polls.function)
        timeline->polls.busy = 0;
    timeline->finished_some = false;
    if (VT_UNLIKELY(causality->roles[step->function] == ROLE_INIT) && !timeline->run.initialises)
        start_run(causality, timeline, step->thread);
    conclude(causality, timeline, step);
    return true;
}

/* False if the step must be taken again later. */
VT_INLINE bool leave_call(struct causality *causality, struct timeline *timeline,
                          const struct step *step)
{
    if (VT_UNLIKELY(step->time >= timeline->plain_until || step->detail != ITEM_RETURNED))
        return leave_slowly(causality, timeline, step);
    struct wait_cause *cause = &timeline->candidate;
    timeline->time = step->time;
    if (cause->thread != NULL && MIN(cause->time, step->time) > timeline->since) {
        int64_t to = MIN(cause->time, step->time);
        struct wait wait = wait_of(timeline, timeline->since, to, to - timeline->since);
        if (!attribution_leave_wait(causality->attribution, timeline->runner, step, step->time,
                                    timeline->bytes, cause, &wait, timeline->polls.function))
            return false;
    } else {
        spending_leave(causality->attribution, timeline->runner, step, step->time, timeline->bytes);
    }
    cause->thread = NULL;
    timeline->depth = 0;
    timeline->bytes = 0;
    timeline->ideal = MAX(timeline->ideal, timeline->needed);
    timeline->since = step->time;
    timeline->finished_some = false;
    return true;
}

/* Returns whether they begin a polling loop. */
static bool note_polls(const struct causality *causality, struct timeline *timeline,
                       const struct step *step)
{
    int64_t busy = step->words[POLLS_BUSY].number;
    int64_t span = step->words[POLLS_SPAN].number;
    timeline->polls_due += selection_share(causality->selection, busy, step->time, span);
    if (function_reads_clock(&causality->trace->functions.items[step->function]))
        return false;
    bool begins = timeline->polls.busy == 0 || step->time > timeline->polls.to;
    if (begins) {
        timeline->polls.from = timeline->polls.to = step->time;
        timeline->polls.busy = 0;
    }
    timeline->polls.function = step->function;
    timeline->polls.to = MAX(timeline->polls.to, step->time + span);
    timeline->polls.busy += busy;
    timeline->run.uses_mpi = true;
    timeline->leader = NULL;
    return begins;
}

static VT_NOINLINE void follow_other(struct causality *causality, struct timeline *timeline,
                                     const struct step *step)
{
    if (step->kind == STEP_GAP) {
        timeline->ideal += step->time - timeline->time;
        timeline->time = step->time;
    }
    advance(causality, timeline, step->time);
    bool begins_loop =
        step->kind == STEP_POLLS && timeline->depth == 0 && note_polls(causality, timeline, step);
    if (step->kind == STEP_OVERHEAD) {
        timeline->overhead_due += step->words->number;
        timeline->overhead_end = step->time + timeline->overhead_due;
    }
    if (causality->attribution != NULL)
        spending_take(causality->attribution, step, timeline->depth > 0, begins_loop);
    conclude(causality, timeline, step);
}

VT_INLINE void start_operation(const struct causality *causality, struct share *share,
                               struct timeline *timeline, const struct step *step)
{
    struct shared_operation *operation = step->words->operation;
    if (VT_UNLIKELY((timeline->overhead_due | timeline->late_overhead) != 0)) {
        advance(causality, timeline, MAX(timeline->time, operation->is.started));
        timeline->ideal += timeline->late_overhead;
        timeline->late_overhead = 0;
    }
    operation->mark.ideal = timeline->ideal;
    operation->mark.synced = timeline->synced;
    const struct runner *runner = timeline->runner;
    if (VT_LIKELY(runner != NULL)) {
        operation->mark.history = blame_position(&runner->history);
        operation->mark.path = runner->path;
        operation->mark.stay = runner->stay;
    }
    share_mark(share, operation);
}

/* MPI_Mprobe waits for the send, although only a later call ends the receive. */
VT_INLINE bool finish_operation(const struct causality *causality, struct share *share,
                                struct timeline *timeline, const struct step *step)
{
    const struct shared_operation *operation = step->words->operation;
    if (!share_is_plain_message(step)) {
        if (!causes_take_all(causality, share, timeline, step))
            return false;
        if (VT_UNLIKELY(step->kind == STEP_TAKE))
            return true;
    } else if (operation->awaited != NULL) {
        struct cause cause = share_cause_of_message(operation);
        causes_take(causality, timeline, step, &cause);
    }
    if (VT_LIKELY(operation->is.outcome == STF_COMPLETED)) {
        timeline->finished_some = true;
        timeline->needed = MAX(timeline->needed, operation->mark.ideal);
        if (VT_UNLIKELY(timeline->depth == 0))
            timeline->ideal = MAX(timeline->ideal, timeline->needed);
        else if (VT_LIKELY(step->time < timeline->plain_until) ||
                 selection_has_time(causality->selection, operation->is.finished))
            timeline->bytes += MAX(operation->is.sent, operation->is.received);
    }
    share_pass(share, step);
    return true;
}

const struct step *causality_follow(struct share *share, const struct step *step,
                                    const struct step *end)
{
    struct causality *causality = share->state;
    uint32_t thread = step->thread;
    struct timeline *timeline = causality_timeline(causality, thread);
    if (VT_UNLIKELY(timeline->only_leaves)) {
        if (!leave_slowly(causality, timeline, step))
            return step;
        timeline->only_leaves = false;
        step = step_after(step);
    }
    for (; step < end; step = step_after(step)) {
        if (VT_UNLIKELY(step->thread != thread))
            timeline = causality_timeline(causality, thread = step->thread);
        if (step->edge == EDGE_ENTER) {
            enter_call(causality, timeline, step);
            if (step->kind == STEP_START)
                start_operation(causality, share, timeline, step);
            continue;
        }
        if (step->kind > STEP_START) {
            if (!finish_operation(causality, share, timeline, step))
                break;
        } else if (VT_UNLIKELY(step->kind == STEP_START)) {
            start_operation(causality, share, timeline, step);
        } else if (VT_UNLIKELY(step->kind != STEP_LEAVE)) {
            follow_other(causality, timeline, step);
        }
        if (step->edge == EDGE_LEAVE && VT_UNLIKELY(!leave_call(causality, timeline, step))) {
            timeline->only_leaves = true;
            break;
        }
    }
    return step;
}

bool causality_is_done(struct share *share)
{
    const struct causality *causality = share->state;
    int64_t end = causality->selection->end;
    for (uint32_t i = share->threads.first; i < share->threads.end; i++) {
        const struct timeline *timeline = causality_timeline(causality, i);
        if ((timeline->depth > 0 && !timeline->ended) ||
            (timeline->polls.busy > 0 && timeline->polls.from < end))
            return false;
    }
    return true;
}

void causality_begin(struct causality *causality, const struct share *share,
                     const struct selection *selection, struct attribution *attribution)
{
    const struct trace *trace = share->trace;
    *causality = (struct causality){
        .trace = trace,
        .selection = selection,
        .threads = share->threads,
        .attribution = attribution,
        .timelines =
            must_allocate(share->threads.end - share->threads.first, sizeof(struct timeline)),
        .roles = must_allocate(trace->functions.count, sizeof *causality->roles)};
    for (size_t i = 0; i < trace->functions.count; i++)
        causality->roles[i] = (uint8_t)causality_role_of(&trace->functions.items[i]);
    for (uint32_t i = share->threads.first; i < share->threads.end; i++) {
        const struct thread *thread = &trace->threads.items[i];
        const struct thread *first = trace->processes.items[thread->rank].threads;
        struct timeline *timeline = causality_timeline(causality, i);
        timeline->thread = thread;
        timeline->runner = attribution ? attribution_runner(attribution, i) : NULL;
        timeline->plain_until = INT64_MIN;
        timeline->time = MIN(thread->first, LATEST_TIME);
        timeline->ideal = thread == first ? thread->first : 0;
        timeline->run.begin = selection_clamp(selection, thread->first);
        timeline->leader = thread == first ? NULL : causality_timeline(causality, first->index);
    }
}

void causality_finish(struct causality *causality, thread_runs *runs)
{
    for (uint32_t i = causality->threads.first; i < causality->threads.end; i++) {
        struct timeline *timeline = causality_timeline(causality, i);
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
        if (timeline->run.last_work == 0)
            timeline->run.last_work = timeline->time;
        end_run(causality, timeline);
        MUST_PUSH(runs, timeline->run);
    }
}

void causality_release(struct causality *causality)
{
    free(causality->roles);
    free(causality->timelines);
}
