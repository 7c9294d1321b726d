/* The replay and analyzer/waits/causality.c run on one core, and the consumer of their feed here on
 * another. The two share nothing else until the feed is closed. */
#include "analyzer/waits/waits.h"

#include "analyzer/model/ending.h"
#include "analyzer/waits/blame.h"
#include "analyzer/waits/critical_path.h"

enum {
    MOST_ROWS = 1 << 19,
    ACTIVITY_OVERHEAD = 1,
    FIRST_ACTIVITY = 2
};

/* Time that a thread has spent in one place since its last MPI call. */
struct piece {
    uint32_t place;
    int64_t time;
};

struct interval {
    int64_t from, to;
};

/* Times are within the selection's interval. */
struct runner {
    const struct thread *thread;
    struct vt_map places; /* of its rank, as far as this thread has been there */
    int64_t time;         /* up to which everything is accounted for */
    int64_t phase_start;  /* the end of the last MPI call */
    int64_t due;          /* polls and overhead, which are part of the time that follows */
    int64_t user_time;
    uint32_t region; /* the place that gets the time outside MPI; 0 for User_Code */
    uint32_t call;   /* the place of the innermost MPI call */
    VT_ARRAY(struct piece) pieces;
    struct vt_map piece_positions;
    VT_ARRAY(struct piece) polls;        /* of its latest polling loop */
    VT_ARRAY(struct interval) overheads; /* in the open MPI call */
    uint32_t step;                       /* the end of its path */
    uint32_t final_step;                 /* at MPI_Finalize */
    bool finalized, in_call;
    uint32_t regions; /* the parallel ones that it is in */
    uint64_t barrier; /* the number of the last that it arrived at */
    /* Its wait at the end of the trace, until that is counted. */
    struct wait last_wait;
    uint32_t last_place; /* 0 if there is none */
    bool on_chain;
};

/* The outermost OpenMP team of a process. */
struct team {
    struct runner *primary;
    uint64_t barrier; /* the number of the first that nobody has left */
    /* The last arrival at that one, and at the one before. */
    struct arrival {
        uint32_t step;
        int64_t time;
    } arrival, release;
};

struct analysis {
    const struct trace *trace;
    const struct selection *selection;
    const struct waits_observer *observer;
    struct waits result;
    struct blamer blamer;
    struct paths paths;
    struct runner *runners;
    struct team *teams;              /* by rank */
    VT_ARRAY(uint32_t) activities;   /* by place */
    VT_ARRAY(uint32_t) marked_steps; /* by tag */
    struct vt_map places, rows;
    struct feed_item cause; /* `flag` if it is not known */
    struct wait wait;       /* of the call that is about to end; `amount` is 0 for none */
};

const char *waits_place_name(const struct trace *trace, const struct place *place)
{
    return place->function == PLACE_OVERHEAD ? "Overhead"
                                             : trace->functions.items[place->function].name;
}

const char *waits_place_class(const struct trace *trace, const struct place *place)
{
    return place->function == PLACE_OVERHEAD ? "VeriTrace"
                                             : trace->functions.items[place->function].class_name;
}

/* A function is the same activity from wherever it is called. Pieces of User_Code have nothing but
 * the call after them to tell them apart. */
static uint32_t activity_of(const struct trace *trace, uint32_t function, uint32_t site)
{
    if (function == PLACE_OVERHEAD)
        return ACTIVITY_OVERHEAD;
    return FIRST_ACTIVITY +
           (function == FUNCTION_USER_CODE ? (uint32_t)trace->functions.count + site : function);
}

static VT_COLD uint32_t add_place(struct analysis *analysis, struct runner *runner, uint64_t key)
{
    struct place fresh = {
        .rank = runner->thread->rank, .function = (uint32_t)(key >> 32), .site = (uint32_t)key};
    const struct place *place =
        MUST_FIND(&analysis->result.places, &analysis->places, vt_hash_add(key, fresh.rank), fresh);
    uint32_t index = (uint32_t)(place - analysis->result.places.items);
    MUST_RESERVE(&analysis->activities, index + 1);
    analysis->activities.items[index] = activity_of(analysis->trace, fresh.function, fresh.site);
    must(vt_map_put_number(&runner->places, key, index));
    return index;
}

VT_INLINE uint32_t find_place(struct analysis *analysis, struct runner *runner, uint32_t function,
                              uint32_t site)
{
    uint64_t key = (uint64_t)function << 32 | site;
    uint32_t found = (uint32_t)vt_map_get_number(&runner->places, key);
    return VT_LIKELY(found != 0) ? found : add_place(analysis, runner, key);
}

VT_INLINE void spend(struct analysis *analysis, struct runner *runner, uint32_t place, int64_t from,
                     int64_t time)
{
    if (time <= 0)
        return;
    runner->step = critical_path_extend(&analysis->paths, runner->step, place, time);
    analysis->result.places.items[place].time += time;
    blamer_record(
        &analysis->blamer, runner->thread->index,
        (struct stretch){from, runner->time, time, analysis->activities.items[place], place});
}

static void add_piece(struct runner *runner, uint32_t place, int64_t time)
{
    MUST_FIND(&runner->pieces, &runner->piece_positions, place, (struct piece){place, 0})->time +=
        time;
}

VT_INLINE void advance(struct runner *runner, int64_t time)
{
    int64_t taken = MIN(time - runner->time, runner->due);
    int64_t elapsed = time - runner->time - taken;
    runner->due -= taken;
    runner->time = time;
    if (VT_LIKELY(runner->region == 0))
        runner->user_time += elapsed;
    else
        add_piece(runner, runner->region, elapsed);
}

/* Ends the time outside MPI, at the call at `site`. */
VT_INLINE void end_phase(struct analysis *analysis, struct runner *runner, uint32_t site)
{
    if (runner->user_time > 0)
        spend(analysis, runner, find_place(analysis, runner, FUNCTION_USER_CODE, site),
              runner->phase_start, runner->user_time);
    runner->user_time = 0;
    for (size_t i = 0; VT_UNLIKELY(i < runner->pieces.count); i++) {
        const struct piece *piece = &runner->pieces.items[i];
        spend(analysis, runner, piece->place, runner->phase_start, piece->time);
        vt_map_remove(&runner->piece_positions, piece->place);
    }
    runner->pieces.count = 0;
}

/* Keeps the largest causes: a newcomer takes over the smallest one's time. */
static void add_root(struct wait_row *row, uint32_t place, int64_t time)
{
    struct root_cause *roots = row->roots;
    size_t i = 0;
    while (i + 1 < ROOT_CAUSES && roots[i].place != place && roots[i].place != 0)
        i++;
    struct root_cause root = {place, roots[i].time + time};
    for (; i > 0 && roots[i - 1].time < root.time; i--)
        roots[i] = roots[i - 1];
    roots[i] = root;
}

static struct wait_row *find_row(struct analysis *analysis, uint32_t call, enum wait_kind kind)
{
    const struct place *place = &analysis->result.places.items[call];
    uint32_t cause_rank = analysis->cause.flag
                              ? (uint32_t)SEVERAL_RANKS
                              : analysis->trace->threads.items[analysis->cause.thread].rank;
    uint32_t cause_site = analysis->trace->sites.items[analysis->cause.site].place;
    uint64_t key = vt_hash_add((uint64_t)call << 8 | kind, (uint64_t)cause_rank << 32 | cause_site);
    uint64_t found = vt_map_get_number(&analysis->rows, key);
    if (VT_LIKELY(found != 0))
        return &analysis->result.rows.items[found - 1];
    struct wait_row fresh = {.kind = kind,
                             .rank = place->rank,
                             .function = place->function,
                             .site = place->site,
                             .cause_rank = (int32_t)cause_rank,
                             .cause_site = cause_site};
    if (analysis->result.rows.count >= MOST_ROWS) {
        key = vt_hash_add((uint64_t)call << 8 | kind, UINT64_MAX);
        fresh.cause_rank = SEVERAL_RANKS;
        fresh.cause_site = 0;
    }
    return MUST_FIND(&analysis->result.rows, &analysis->rows, key, fresh);
}

/* Whether the time around it is a wait is known only when the call returns. */
static void spend_overhead_in_call(struct analysis *analysis, struct runner *runner, uint32_t place,
                                   struct interval overhead)
{
    int64_t since = runner->time;
    runner->time = overhead.to;
    spend(analysis, runner, place, overhead.from, overhead.to - overhead.from);
    runner->time = since;
    runner->due += overhead.to - overhead.from;
    MUST_PUSH(&runner->overheads, overhead);
}

/* The overhead in the open call before `time`. */
static int64_t overhead_before(const struct runner *runner, int64_t time)
{
    int64_t sum = 0;
    for (size_t i = 0; i < runner->overheads.count; i++)
        sum += MAX(MIN(runner->overheads.items[i].to, time) - runner->overheads.items[i].from, 0);
    return sum;
}

/* The time in the open call from `from` on, without the overhead that is left. */
VT_INLINE int64_t time_in_call(struct runner *runner, int64_t from)
{
    int64_t overhead = MIN(runner->time - from, runner->due);
    runner->due -= overhead;
    runner->overheads.count = 0;
    return runner->time - from - overhead;
}

static void add_polls(struct runner *runner, uint32_t place, const struct feed_item *item)
{
    if (item->kind == ASIDE_FIRST_POLLS)
        runner->polls.count = 0;
    size_t i = 0;
    while (i < runner->polls.count && runner->polls.items[i].place != place)
        i++;
    if (i == runner->polls.count)
        MUST_PUSH(&runner->polls, (struct piece){place, 0});
    runner->polls.items[i].time += item->amount;
}

/* Up to `wanted` of the time in the latest polls was waiting. Takes that from their places, leaves
 * each one's part in runner->polls, and returns the sum. */
static int64_t claim_polls(struct analysis *analysis, struct runner *runner, int64_t wanted)
{
    int64_t all = 0;
    for (size_t i = 0; i < runner->polls.count; i++)
        all += runner->polls.items[i].time;
    int64_t claimed = 0;
    for (size_t i = 0; i < runner->polls.count; i++) {
        struct piece *polls = &runner->polls.items[i];
        if (wanted < all)
            polls->time = time_scale(polls->time, (double)wanted / (double)all);
        analysis->result.places.items[polls->place].time -= polls->time;
        claimed += polls->time;
    }
    return claimed;
}

/* Adds the part of the explained wait that was spent at `place` to its row. */
static void add_to_row(struct analysis *analysis, uint32_t place, enum wait_kind kind, int64_t time)
{
    const struct wait *wait = &analysis->wait;
    if (time <= 0)
        return;
    struct wait_row *row = find_row(analysis, place, kind);
    row->count++;
    row->time += time;
    if (time > row->longest) {
        row->longest = time;
        row->longest_thread = wait->thread;
        row->longest_from = wait->from;
        row->longest_to = wait->to;
    }
    for (size_t i = 0; i < analysis->blamer.shares.count; i++) {
        const struct share *share = &analysis->blamer.shares.items[i];
        add_root(row, share->place,
                 time == wait->amount
                     ? share->time
                     : time_scale(share->time, (double)time / (double)wait->amount));
    }
}

/* Enters analysis->wait, which the blamer has explained, in the results. A wait that began in a
 * polling loop belongs to the polls as far as it was spent in them. */
static void publish_wait(struct analysis *analysis, struct runner *runner, enum wait_kind kind,
                         bool shown)
{
    analysis->wait.kind = kind;
    analysis->wait.function = analysis->result.places.items[runner->call].function;
    analysis->wait.site = analysis->result.places.items[runner->call].site;
    analysis->wait.cause_site = analysis->cause.site;
    if (analysis->observer != NULL)
        analysis->observer->wait(analysis->observer->visitor.context, &analysis->wait);
    if (shown && selection_has_rank(analysis->selection, runner->thread->rank)) {
        int64_t in_call = analysis->wait.amount;
        for (size_t i = 0; i < runner->polls.count; i++) {
            const struct piece *polls = &runner->polls.items[i];
            if (polls->place == runner->call)
                continue;
            add_to_row(analysis, polls->place, kind, polls->time);
            in_call -= polls->time;
        }
        add_to_row(analysis, runner->call, kind, in_call);
        for (size_t i = 0; i < analysis->blamer.shares.count; i++) {
            const struct share *share = &analysis->blamer.shares.items[i];
            struct place *place = &analysis->result.places.items[share->place];
            *(share->passed_on ? &place->indirect : &place->direct) += share->time;
        }
    }
    runner->polls.count = 0;
}

static VT_NOINLINE void count_wait(struct analysis *analysis, struct runner *runner,
                                   const struct feed_item *item)
{
    const struct feed_item *cause = &analysis->cause;
    int64_t in_call = MAX(cause->amount - runner->time, 0);
    int64_t overhead = overhead_before(runner, cause->amount);
    int64_t amount =
        in_call - overhead + claim_polls(analysis, runner, MAX(item->amount - in_call, 0));
    if (amount <= 0)
        return;
    runner->due -= MIN(overhead, runner->due);
    const struct thread *late = analysis->runners[cause->thread].thread;
    int64_t unseen = late->number > 0 ? MAX(MIN(late->first - item->time, amount), 0) : 0;
    analysis->wait = (struct wait){item->thread,  cause->thread, cause->time,     item->time,
                                   cause->amount, amount,        .unseen = unseen};
    uint32_t fallback =
        find_place(analysis, &analysis->runners[cause->thread], FUNCTION_USER_CODE, cause->site);
    blamer_explain(&analysis->blamer, &analysis->wait,
                   activity_of(analysis->trace, item->function, 0), fallback);
    publish_wait(analysis, runner, item->kind, item->flag);
}

static void visit_steps(void *holders, void (*visit)(void *context, uint32_t *step), void *context)
{
    struct analysis *analysis = holders;
    for (size_t i = 0; i < analysis->marked_steps.capacity; i++)
        visit(context, &analysis->marked_steps.items[i]);
    for (size_t i = 0; i < analysis->trace->threads.count; i++) {
        visit(context, &analysis->runners[i].step);
        visit(context, &analysis->runners[i].final_step);
    }
    for (size_t rank = 0; rank < analysis->trace->processes.count; rank++) {
        visit(context, &analysis->teams[rank].arrival.step);
        visit(context, &analysis->teams[rank].release.step);
    }
}

VT_INLINE void enter_call(struct analysis *analysis, struct runner *runner,
                          const struct feed_item *item)
{
    if (VT_LIKELY(!item->flag)) {
        advance(runner, item->time);
        end_phase(analysis, runner, item->site);
    } else {
        int64_t from = runner->time;
        runner->time = item->time;
        spend(analysis, runner, runner->call, from, time_in_call(runner, from));
    }
    runner->in_call = true;
    runner->call = find_place(analysis, runner, item->function, item->site);
    analysis->result.places.items[runner->call].calls += item->amount;
}

/* A wait that began in a polling loop may have ended before the call began. */
VT_INLINE void leave_call(struct analysis *analysis, struct runner *runner,
                          const struct feed_item *item)
{
    int64_t from = runner->time;
    runner->time = runner->phase_start = item->time;
    if (analysis->wait.amount > 0) {
        int64_t to = analysis->wait.to;
        analysis->wait.amount = 0;
        runner->step = analysis->marked_steps.items[analysis->cause.function];
        if (VT_UNLIKELY(to < from))
            runner->step =
                critical_path_extend(&analysis->paths, runner->step, runner->call, from - to);
        from = MAX(from, to);
        if (VT_UNLIKELY(runner->overheads.count > 0))
            runner->step = critical_path_extend(&analysis->paths, runner->step,
                                                find_place(analysis, runner, PLACE_OVERHEAD, 0),
                                                MIN(runner->due, item->time - from));
    }
    int64_t time = time_in_call(runner, from);
    if (VT_LIKELY(!item->flag)) {
        spend(analysis, runner, runner->call, from, time);
    } else if (runner->last_place == 0) {
        runner->last_place = runner->call;
        runner->last_wait = (struct wait){.from = from, .amount = time};
    }
    analysis->result.places.items[runner->call].bytes += item->amount;
    runner->in_call = item->function != 0;
    if (VT_UNLIKELY(runner->in_call))
        runner->call = find_place(analysis, runner, item->function, item->site);
}

/* MPI_Init holds up the ranks that start early, so the time before a rank's first event counts as
 * part of that call. Otherwise the wrong rank would seem to have spent longer in it. */
static void record_launch(struct analysis *analysis, const struct runner *runner)
{
    int64_t from = selection_clamp(analysis->selection, 0);
    int64_t time = selection_clamp(analysis->selection, runner->thread->first) - from;
    if (time > 0)
        blamer_record(&analysis->blamer, runner->thread->index,
                      (struct stretch){from, runner->time, time,
                                       analysis->activities.items[runner->call], runner->call});
}

/* Brings the runner's path up to `time`. */
static void catch_up(struct analysis *analysis, struct runner *runner, int64_t time, uint32_t site)
{
    if (runner->in_call || time < runner->time)
        return;
    advance(runner, time);
    end_phase(analysis, runner, site);
    runner->phase_start = time;
}

/* A worker continues the path of the thread that began the region, and all who leave a barrier that
 * of the last to arrive. One thread may be at the next barrier before another has left this one. */
static void follow_team(struct analysis *analysis, struct runner *runner,
                        const struct feed_item *item)
{
    const struct thread *thread = runner->thread;
    struct team *team = &analysis->teams[thread->rank];
    runner->regions += item->kind == TEAM_BEGIN;
    if (item->kind == TEAM_END && runner->regions > 0)
        runner->regions--;
    if (item->kind == TEAM_END || runner->regions != 1 ||
        strcmp(thread->name, STF_OPENMP_NESTED_WORKER) == 0)
        return;
    bool joins = item->kind == TEAM_BEGIN && thread_is_openmp_worker(thread);
    if (joins)
        runner->user_time = 0;
    catch_up(analysis, runner, item->time, item->site);
    if (joins) {
        if (team->primary == NULL)
            team->primary =
                runner - (thread - analysis->trace->processes.items[thread->rank].threads);
        catch_up(analysis, team->primary, item->time, item->site);
        runner->step = team->primary->step;
    } else if (item->kind == TEAM_BEGIN) {
        team->primary = runner;
    } else if (item->kind == TEAM_ARRIVAL) {
        team->arrival = (struct arrival){runner->step, item->time};
        runner->barrier = team->barrier;
    } else {
        if (runner->barrier == team->barrier) {
            team->release = team->arrival;
            team->barrier++;
        }
        runner->step =
            critical_path_extend(&analysis->paths, team->release.step,
                                 find_place(analysis, runner, item->function, item->site),
                                 MAX(item->time - team->release.time, 0));
    }
}

static VT_NOINLINE void take_rare(struct analysis *analysis, struct runner *runner,
                                  const struct feed_item *item)
{
    uint32_t place = item->function != 0 || item->type == FEED_ASIDE
                         ? find_place(analysis, runner, item->function, item->site)
                         : 0;
    switch (item->type) {
    case FEED_REGION:
        if (!item->flag)
            advance(runner, item->time);
        runner->region = place;
        break;
    case FEED_ASIDE:
        advance(runner, item->time);
        add_piece(runner, place, item->amount);
        runner->due += item->amount;
        if (item->kind != ASIDE_OTHER)
            add_polls(runner, place, item);
        break;
    case FEED_OVERHEAD:
        spend_overhead_in_call(analysis, runner, place,
                               (struct interval){item->time, item->time + item->amount});
        break;
    case FEED_CALLS:
        analysis->result.places.items[place].calls += item->amount;
        break;
    case FEED_GAP:
        end_phase(analysis, runner, 0);
        runner->time = runner->phase_start = item->time;
        break;
    case FEED_TEAM:
        follow_team(analysis, runner, item);
        break;
    case FEED_SYNCED:
        analysis->blamer.histories[item->thread].horizon = item->time;
        break;
    case FEED_RUN_START:
        runner->step = 0;
        record_launch(analysis, runner);
        break;
    default:
        runner->finalized = true;
        runner->final_step = runner->step;
    }
}

static void consume(void *context, const struct feed_item *items, size_t count)
{
    struct analysis *analysis = context;
    for (const struct feed_item *item = items; item < items + count; item++) {
        struct runner *runner = &analysis->runners[item->thread];
        if (item->type == FEED_ENTER) {
            enter_call(analysis, runner, item);
        } else if (item->type == FEED_LEAVE) {
            leave_call(analysis, runner, item);
        } else if (item->type == FEED_MARK) {
            MUST_RESERVE(&analysis->marked_steps, (size_t)item->site + 1);
            analysis->marked_steps.items[item->site] = runner->step;
        } else if (item->type == FEED_CAUSE) {
            analysis->cause = *item;
        } else if (item->type == FEED_WAIT) {
            count_wait(analysis, runner, item);
        } else {
            take_rare(analysis, runner, item);
        }
    }
    if (analysis->paths.steps.count > analysis->paths.limit)
        critical_path_compact(&analysis->paths, analysis->result.places.count, visit_steps,
                              analysis);
}

/* A call that never returned waits to the end, and so does a polling loop. */
static void end_runner(struct analysis *analysis, struct runner *runner,
                       const struct timeline *timeline)
{
    const struct trace *trace = analysis->trace;
    const struct last_call *last_calls = analysis->result.last_calls.threads;
    struct wait *wait = &runner->last_wait;
    advance(runner, selection_clamp(analysis->selection, timeline->time));
    end_phase(analysis, runner, 0);
    wait->thread = wait->cause = runner->thread->index;
    wait->to = runner->time;
    int32_t cause = last_calls ? last_call_cause(trace, &last_calls[wait->thread]) : -1;
    if (cause >= 0 && trace->processes.items[cause].thread_count > 0)
        wait->cause = trace->processes.items[cause].threads->index;
    if (runner->last_place != 0) {
        uint32_t function = analysis->result.places.items[runner->last_place].function;
        enum call_role role = causality_role_of(&trace->functions.items[function]);
        if (role != ROLE_NETWORK && (role != ROLE_IO || cause < 0)) {
            spend(analysis, runner, runner->last_place, wait->from, wait->amount);
            runner->last_place = 0;
            return;
        }
    }
    bool polled = timeline->polling_since >= 0 && runner->polls.count > 0;
    wait->amount += claim_polls(analysis, runner, polled ? INT64_MAX : 0);
    if (polled) {
        wait->from = selection_clamp(analysis->selection, timeline->polling_since);
        runner->last_place = runner->last_place ? runner->last_place : runner->polls.items[0].place;
    }
    if (wait->amount <= 0)
        runner->last_place = 0;
}

static bool shows_last_wait(const struct analysis *analysis, const struct last_call *last_call,
                            const struct runner *runner)
{
    const struct selection *selection = analysis->selection;
    return !filter_restricts(selection->filter, last_call->kind == STF_COLLECTIVE
                                                    ? FILTER_COLLECTIVES
                                                    : FILTER_MESSAGES) &&
           selection_shows_call(selection, analysis->trace, runner->thread->rank,
                                analysis->result.places.items[runner->last_place].function,
                                runner->last_wait.from);
}

/* Where threads wait for each other, or for nobody known, the late one's call takes the blame. */
static void count_last_wait(struct analysis *analysis, struct runner *runner,
                            const struct timeline *timelines, bool in_circle)
{
    static const struct last_call unknown = {0};
    const struct last_call *all = analysis->result.last_calls.threads;
    struct wait *wait = &analysis->wait;
    *wait = runner->last_wait;
    wait->met = MIN(timelines[wait->thread].synced, timelines[wait->cause].synced);
    const struct last_call *own = all ? &all[wait->thread] : &unknown;
    struct runner *late = &analysis->runners[wait->cause];
    analysis->cause =
        (struct feed_item){.thread = wait->cause,
                           .flag = late == runner && last_call_cause(analysis->trace, own) !=
                                                         (int32_t)runner->thread->rank};
    if (!analysis->cause.flag && all != NULL && all[wait->cause].where >= LAST_CALL_POLLING)
        analysis->cause.site = all[wait->cause].call.site;
    runner->call = runner->last_place;
    analysis->result.places.items[runner->call].never_returned = true;
    if (in_circle) {
        blamer_assign(&analysis->blamer, wait, late->last_place);
        if (timelines[wait->thread].polling_since < 0)
            runner->step =
                critical_path_extend(&analysis->paths, runner->step, runner->call, wait->amount);
    } else {
        uint32_t polling = activity_of(analysis->trace, timelines[wait->thread].polls.function, 0);
        blamer_explain(&analysis->blamer, wait, polling,
                       find_place(analysis, late, FUNCTION_USER_CODE, 0));
        runner->step = critical_path_extend(&analysis->paths, late->step, runner->call,
                                            MAX(wait->to - late->time, 0));
    }
    publish_wait(analysis, runner,
                 last_call_is_held_up(analysis->trace, own) ? own->wait : NEVER_RETURNED,
                 shows_last_wait(analysis, own, runner));
}

/* Each chain of last waits is counted from its far end, so that blame can pass along it. */
static void count_last_waits(struct analysis *analysis, const struct timeline *timelines)
{
    for (size_t i = 0; i < analysis->trace->threads.count; i++)
        end_runner(analysis, &analysis->runners[i], &timelines[i]);
    VT_ARRAY(struct runner *) chain = {0};
    for (size_t i = 0; i < analysis->trace->threads.count; i++) {
        struct runner *next = &analysis->runners[i];
        for (; next->last_place != 0 && !next->on_chain;
             next = &analysis->runners[next->last_wait.cause]) {
            next->on_chain = true;
            MUST_PUSH(&chain, next);
        }
        size_t circle = 0;
        while (circle < chain.count && chain.items[circle] != next)
            circle++;
        for (; chain.count > 0; chain.count--)
            count_last_wait(analysis, chain.items[chain.count - 1], timelines,
                            chain.count > circle);
    }
    free(chain.items);
}

/* The path ends in the thread that is the last to be done, of those that use MPI if any does. */
static void trace_critical_path(struct analysis *analysis, const struct timeline *timelines)
{
    uint32_t step = 0;
    int64_t latest = INT64_MIN;
    for (size_t i = 0; i < analysis->trace->threads.count; i++) {
        struct runner *runner = &analysis->runners[i];
        int64_t end = timelines[i].last_work - (timelines[i].uses_mpi ? 0 : INT64_MAX / 2);
        if (end > latest && runner->thread->role == STF_ROLE_THREAD) {
            latest = end;
            analysis->result.critical_thread = (uint32_t)i;
            analysis->result.critical_end = timelines[i].last_work;
            step = runner->finalized ? runner->final_step : runner->step;
        }
    }
    for (const struct step *steps = analysis->paths.steps.items; step != 0;
         step = steps[step].before) {
        analysis->result.places.items[steps[step].place].critical += steps[step].time;
        analysis->result.critical_time += steps[step].time;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct wait_row *a = left;
    const struct wait_row *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->time, a->time), COMPARE(a->rank, b->rank),
                            COMPARE(a->site, b->site), COMPARE(a->kind, b->kind),
                            COMPARE(a->cause_rank, b->cause_rank));
}

struct waits waits_compute(struct trace *trace, const struct selection *selection,
                           const struct replay_visitor *companion)
{
    return waits_observe(trace, selection, companion, NULL);
}

struct waits waits_observe(struct trace *trace, const struct selection *selection,
                           const struct replay_visitor *companion,
                           const struct waits_observer *observer)
{
    size_t threads = trace->threads.count;
    struct analysis analysis = {.trace = trace,
                                .selection = selection,
                                .observer = observer,
                                .runners = must_allocate(threads, sizeof *analysis.runners),
                                .teams =
                                    must_allocate(trace->processes.count, sizeof *analysis.teams)};
    blamer_begin(&analysis.blamer, threads,
                 FIRST_ACTIVITY + trace->functions.count + trace->sites.count);
    critical_path_begin(&analysis.paths);
    MUST_PUSH(&analysis.result.places, (struct place){0});
    for (size_t i = 0; i < threads; i++) {
        struct runner *runner = &analysis.runners[i];
        runner->thread = &trace->threads.items[i];
        runner->time = runner->phase_start = selection_clamp(selection, runner->thread->first);
    }

    /* Kept apart from `analysis`, so that the two cores do not write to one cache line. */
    struct causality *causality = must_allocate(1, sizeof *causality);
    struct replay_visitor visitors[4] = {causality_begin(causality, trace, selection)};
    size_t count = 1;
    if (!ending_all_normal(trace))
        visitors[count++] = last_calls_visitor(&analysis.result.last_calls, trace);
    if (companion != NULL)
        visitors[count++] = *companion;
    if (observer != NULL)
        visitors[count++] = observer->visitor;
    causality->feed = feed_open(consume, &analysis);
    replay_run_timed(trace, "replaying", visitors, count);
    feed_close(causality->feed);
    causality_finish(causality);
    count_last_waits(&analysis, causality->timelines);
    trace_critical_path(&analysis, causality->timelines);
    analysis.result.efficiency = efficiency_of(causality);
    SORT_ARRAY(&analysis.result.rows, compare_rows);

    for (size_t i = 0; i < threads; i++) {
        vt_map_clear(&analysis.runners[i].places);
        vt_map_clear(&analysis.runners[i].piece_positions);
        free(analysis.runners[i].pieces.items);
        free(analysis.runners[i].polls.items);
        free(analysis.runners[i].overheads.items);
    }
    free(analysis.runners);
    free(analysis.teams);
    free(analysis.activities.items);
    free(analysis.paths.steps.items);
    vt_map_clear(&analysis.places);
    vt_map_clear(&analysis.rows);
    blamer_release(&analysis.blamer);
    causality_release(causality);
    free(causality);
    free(analysis.marked_steps.items);
    return analysis.result;
}

void waits_release(struct waits *waits)
{
    free(waits->rows.items);
    free(waits->places.items);
    free(waits->last_calls.threads);
    free(waits->efficiency.ranks.items);
}
