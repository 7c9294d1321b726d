#include "analyzer/waits.h"

#include "analyzer/blame.h"
#include "analyzer/paths.h"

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
    int64_t bytes;
    bool finalized;
    uint32_t final_step;
};

struct analysis {
    const struct trace *trace;
    const struct selection *selection;
    struct waits result;
    struct causality causality;
    struct blamer blamer;
    struct paths paths;
    struct runner *runners;
    VT_ARRAY(uint32_t) activities; /* by place */
    struct vt_map places, rows;
};

const char *place_name(const struct trace *trace, const struct place *place)
{
    return place->function == PLACE_OVERHEAD ? "Overhead"
                                             : trace->functions.items[place->function].name;
}

const char *place_class(const struct trace *trace, const struct place *place)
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

VT_INLINE uint32_t *last_step(struct analysis *analysis, const struct runner *runner)
{
    return &analysis->causality.timelines[runner->thread->index].tag;
}

VT_INLINE void spend(struct analysis *analysis, struct runner *runner, uint32_t place, int64_t from,
                     int64_t time)
{
    if (time <= 0)
        return;
    uint32_t *step = last_step(analysis, runner);
    *step = paths_extend(&analysis->paths, *step, place, time);
    analysis->result.places.items[place].time += time;
    blamer_record(
        &analysis->blamer, runner->thread,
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

/* The place of the innermost open item that is, or is not, an MPI call; 0 if there is none. */
static uint32_t innermost(struct analysis *analysis, struct runner *runner,
                          const struct cursor *cursor, bool in_mpi)
{
    for (size_t i = cursor->open.count; i > 0; i--) {
        const struct item *item = &cursor->open.items[i - 1];
        if ((!item->is_range && analysis->causality.roles[item->function] != ROLE_OTHER) == in_mpi)
            return find_place(analysis, runner, item->function, item->site);
    }
    return 0;
}

/* Keeps the largest causes: a newcomer takes over the smallest one's time. */
static void add_root(struct wait_row *row, const struct share *share)
{
    struct root_cause *roots = row->roots;
    size_t i = 0;
    while (i + 1 < ROOT_CAUSES && roots[i].place != share->place && roots[i].place != 0)
        i++;
    struct root_cause root = {share->place, roots[i].time + share->time};
    for (; i > 0 && roots[i - 1].time < root.time; i--)
        roots[i] = roots[i - 1];
    roots[i] = root;
}

static struct wait_row *find_row(struct analysis *analysis, uint32_t call, const struct wait *wait)
{
    const struct place *place = &analysis->result.places.items[call];
    uint64_t key = vt_hash_add((uint64_t)call << 8 | wait->kind,
                               (uint64_t)wait->cause.thread->rank << 32 | wait->cause.site);
    uint64_t found = vt_map_get_number(&analysis->rows, key);
    if (VT_LIKELY(found != 0))
        return &analysis->result.rows.items[found - 1];
    struct wait_row fresh = {.kind = wait->kind,
                             .rank = place->rank,
                             .function = place->function,
                             .site = place->site,
                             .cause_rank = (int32_t)wait->cause.thread->rank,
                             .cause_site = wait->cause.site};
    if (analysis->result.rows.count >= MOST_ROWS) {
        key = vt_hash_add((uint64_t)call << 8 | wait->kind, UINT64_MAX);
        fresh.cause_rank = SEVERAL_RANKS;
        fresh.cause_site = 0;
    }
    return MUST_FIND(&analysis->result.rows, &analysis->rows, key, fresh);
}

static void count_wait(struct analysis *analysis, struct runner *runner,
                       const struct timeline *timeline)
{
    const struct wait *wait = &timeline->wait;
    uint32_t fallback = find_place(analysis, &analysis->runners[wait->cause.thread->index],
                                   FUNCTION_USER_CODE, wait->cause.site);
    blamer_explain(&analysis->blamer, runner->thread, wait,
                   activity_of(analysis->trace, timeline->polls.function, 0), fallback);
    if (!wait->shown || !selection_has_rank(analysis->selection, runner->thread->rank))
        return;
    struct wait_row *row = find_row(analysis, runner->call, wait);
    row->count++;
    row->time += wait->amount;
    row->longest = MAX(row->longest, wait->amount);
    for (size_t i = 0; i < analysis->blamer.shares.count; i++) {
        const struct share *share = &analysis->blamer.shares.items[i];
        struct place *place = &analysis->result.places.items[share->place];
        *(share->passed_on ? &place->indirect : &place->direct) += share->time;
        add_root(row, share);
    }
}

static void visit_steps(void *holders, void (*visit)(void *context, uint32_t *step), void *context)
{
    struct analysis *analysis = holders;
    causality_visit_tags(&analysis->causality, visit, context);
    for (size_t i = 0; i < analysis->trace->threads.count; i++)
        visit(context, &analysis->runners[i].final_step);
}

VT_INLINE void enter_call(struct analysis *analysis, struct runner *runner, const struct item *item,
                          int64_t time, bool nested)
{
    if (VT_LIKELY(!nested)) {
        advance(runner, time);
        end_phase(analysis, runner, item->site);
    } else {
        int64_t from = runner->time;
        runner->time = time;
        spend(analysis, runner, runner->call, from, time - from);
    }
    runner->call = find_place(analysis, runner, item->function, item->site);
    if (VT_UNLIKELY(analysis->causality.roles[item->function] == ROLE_FINALIZE)) {
        runner->finalized = true;
        runner->final_step = *last_step(analysis, runner);
    }
}

/* A wait that began in a polling loop may have ended before the call began. */
VT_INLINE void leave_call(struct analysis *analysis, struct runner *runner,
                          struct timeline *timeline, int64_t time)
{
    int64_t from = runner->time;
    runner->time = runner->phase_start = time;
    if (timeline->wait.amount > 0) {
        count_wait(analysis, runner, timeline);
        timeline->tag = timeline->wait.cause.tag;
        if (VT_UNLIKELY(timeline->wait.to < from))
            timeline->tag = paths_extend(&analysis->paths, timeline->tag, runner->call,
                                         from - timeline->wait.to);
        from = MAX(from, timeline->wait.to);
    }
    spend(analysis, runner, runner->call, from, time - from);
    struct place *place = &analysis->result.places.items[runner->call];
    place->bytes += runner->bytes;
    runner->bytes = 0;
    if (VT_UNLIKELY(analysis->causality.roles[place->function] == ROLE_INIT) &&
        timeline->begin == time)
        timeline->tag = 0;
    if (VT_UNLIKELY(analysis->paths.steps.count > analysis->paths.limit))
        paths_compact(&analysis->paths, analysis->result.places.count, visit_steps, analysis);
}

/* For POLLS and OVERHEAD, which take `amount` of the `span` that follows them. */
static void set_aside(struct analysis *analysis, struct runner *runner, const struct event *event,
                      uint32_t place, int64_t amount, int64_t span)
{
    advance(runner, selection_clamp(analysis->selection, event->time));
    amount = selection_share(analysis->selection, amount, event->time, span);
    add_piece(runner, place, amount);
    runner->due += amount;
}

static void follow_other(struct analysis *analysis, struct runner *runner,
                         const struct cursor *cursor, const struct event *event)
{
    int64_t time = selection_clamp(analysis->selection, event->time);
    bool in_mpi = analysis->causality.timelines[cursor->thread->index].depth > 0;
    if (event->kind == EVENT_GAP) {
        end_phase(analysis, runner, 0);
        runner->time = runner->phase_start = time;
    } else if (event->kind == STF_POLLS && !in_mpi) {
        uint32_t place = find_place(analysis, runner, (uint32_t)event->keys->item.function,
                                    (uint32_t)event->keys->item.site);
        set_aside(analysis, runner, event, place, event->values[POLLS_BUSY],
                  event->values[POLLS_SPAN]);
        analysis->result.places.items[place].calls +=
            selection_share(analysis->selection, event->values[POLLS_COUNT], event->time,
                            event->values[POLLS_SPAN]);
    } else if (event->kind == STF_OVERHEAD && !in_mpi) {
        set_aside(analysis, runner, event, find_place(analysis, runner, PLACE_OVERHEAD, 0),
                  event->values[0], event->values[0]);
    } else if (event->kind != STF_POLLS && event->kind != STF_OVERHEAD) {
        if (!in_mpi)
            advance(runner, time);
        runner->region = innermost(analysis, runner, cursor, false);
    }
}

static void follow_event(void *context, const struct cursor *cursor, const struct event *event)
{
    if (event->kind > STF_POP && event->kind != EVENT_GAP)
        return;
    struct analysis *analysis = context;
    struct runner *runner = &analysis->runners[cursor->thread->index];
    struct timeline *timeline = &analysis->causality.timelines[cursor->thread->index];
    int64_t time = selection_clamp(analysis->selection, event->time);
    if ((event->kind != STF_ENTER && event->kind != STF_LEAVE) ||
        analysis->causality.roles[event->item->function] == ROLE_OTHER) {
        follow_other(analysis, runner, cursor, event);
    } else if (event->kind == STF_ENTER) {
        enter_call(analysis, runner, event->item, time, timeline->depth > 1);
        analysis->result.places.items[runner->call].calls +=
            selection_has_time(analysis->selection, event->time);
    } else {
        if (VT_UNLIKELY(event->end != ITEM_RETURNED))
            analysis->result.places.items[runner->call].unfinished += time - runner->time;
        leave_call(analysis, runner, timeline, time);
        if (VT_UNLIKELY(timeline->depth > 0))
            runner->call = innermost(analysis, runner, cursor, true);
    }
}

static void follow_finished(void *context, struct operation *operation)
{
    struct analysis *analysis = context;
    if (selection_has_time(analysis->selection, operation->finished))
        analysis->runners[operation->end.thread->index].bytes +=
            MAX(operation->sent, operation->received);
}

/* The path ends in the thread that is the last to be done, of those that use MPI if any does. */
static void trace_critical_path(struct analysis *analysis)
{
    const struct timeline *timelines = analysis->causality.timelines;
    uint32_t step = 0;
    int64_t latest = INT64_MIN;
    for (size_t i = 0; i < analysis->trace->threads.count; i++) {
        struct runner *runner = &analysis->runners[i];
        advance(runner, selection_clamp(analysis->selection, timelines[i].time));
        end_phase(analysis, runner, 0);
        int64_t end = timelines[i].last_work - (timelines[i].uses_mpi ? 0 : INT64_MAX / 2);
        if (end > latest && runner->thread->role == STF_ROLE_THREAD) {
            latest = end;
            step = runner->finalized ? runner->final_step : timelines[i].tag;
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
    size_t threads = trace->threads.count;
    struct analysis analysis = {.trace = trace,
                                .selection = selection,
                                .runners = must_allocate(threads, sizeof *analysis.runners)};
    struct replay_visitor visitors[3] = {
        causality_begin(&analysis.causality, trace, selection),
        {.context = &analysis, .event = follow_event, .finished = follow_finished}};
    if (companion != NULL)
        visitors[2] = *companion;
    blamer_begin(&analysis.blamer, &analysis.causality,
                 FIRST_ACTIVITY + trace->functions.count + trace->sites.count);
    paths_begin(&analysis.paths);
    MUST_PUSH(&analysis.result.places, (struct place){0});
    for (size_t i = 0; i < threads; i++) {
        struct runner *runner = &analysis.runners[i];
        runner->thread = &trace->threads.items[i];
        runner->time = runner->phase_start = selection_clamp(selection, runner->thread->first);
    }

    replay_run(trace, "replaying", visitors, companion != NULL ? 3 : 2);
    causality_finish(&analysis.causality);
    trace_critical_path(&analysis);
    analysis.result.efficiency = efficiency_of(&analysis.causality);
    SORT_ARRAY(&analysis.result.rows, compare_rows);

    for (size_t i = 0; i < threads; i++) {
        vt_map_clear(&analysis.runners[i].places);
        vt_map_clear(&analysis.runners[i].piece_positions);
        free(analysis.runners[i].pieces.items);
    }
    free(analysis.runners);
    free(analysis.activities.items);
    free(analysis.paths.steps.items);
    vt_map_clear(&analysis.places);
    vt_map_clear(&analysis.rows);
    blamer_release(&analysis.blamer);
    causality_release(&analysis.causality);
    return analysis.result;
}

void waits_release(struct waits *waits)
{
    free(waits->rows.items);
    free(waits->places.items);
    free(waits->efficiency.ranks.items);
}
