/* Runs the causality and the attribution of each share, and merges what they find on process 0. */
#include "analyzer/waits/waits.h"

#include "analyzer/model/ending.h"
#include "analyzer/waits/last_waits.h"

enum {
    FETCHED_STRETCHES = 8, /* on either side of a history's end */
    FETCHED_PLACES = 16
};

struct share_analysis {
    struct causality causality;
    struct attribution attribution;
    struct analysis *whole;
    struct open_operations open;
};

/* A row that means something in any share. */
struct keyed_row {
    struct wait_row row;
    struct place_key roots[ROOT_CAUSES];
};

struct analysis {
    struct trace *trace;
    const struct selection *selection;
    struct waits_extras extras;
    struct waits result;
    VT_ARRAY(struct share_analysis *) shares; /* of this process */
    uint32_t share_count;                     /* of the team; known where there is one */
    struct path_tree tree;
    struct attribution all;
    struct last_waits last_waits;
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

static void *begin_share(void *context, struct share *share)
{
    struct analysis *analysis = context;
    const struct waits_observer *observer = &analysis->extras.observer;
    struct share_analysis *own = must_allocate(1, sizeof *own);
    MUST_PUSH(&analysis->shares, own);
    own->whole = analysis;
    own->attribution = (struct attribution){
        analysis->trace,
        analysis->selection,
        share,
        share->ranks,
        share->threads,
        observer->wait,
        .observer_state =
            observer->begin ? observer->begin(observer->context, share) : observer->context};
    places_begin(&own->attribution.places);
    attribution_begin(&own->attribution);
    causality_begin(&own->causality, share, analysis->selection, &own->attribution);
    if (!analysis->extras.critical_path)
        return own;
    critical_path_begin(&own->attribution.paths, &own->attribution.places, share->index,
                        analysis->extras.steps);
    if (analysis->tree.processes == NULL) {
        analysis->share_count = share->count;
        analysis->tree.processes = must_allocate(share->count + 1, sizeof(uint32_t));
        for (uint32_t i = 0; i < share->count; i++)
            analysis->tree.processes[i] = share_process(share, i);
    }
    return own;
}

static void retire(struct share *share, struct operation *operation)
{
    struct share_analysis *own = share->state;
    const struct analysis *analysis = own->whole;
    if (analysis->result.last_calls.threads != NULL)
        last_calls_note(&own->open, share->trace, operation);
    if (analysis->extras.observer.retired != NULL)
        analysis->extras.observer.retired(own->attribution.observer_state, operation);
}

static void take_notice(struct share *share, uint32_t from, const void *data, size_t size)
{
    (void)size;
    histories_take_notice(&((struct share_analysis *)share->state)->attribution, from, data);
}

static void expect(struct share *share, uint32_t thread, int turns)
{
    const struct share_analysis *own = share->state;
    const struct runner *runner = attribution_runner(&own->attribution, thread);
    const struct history *history = &runner->history;
    if (turns == EXPECTED_TURNS) {
        vt_prefetch(runner, sizeof *runner);
        vt_prefetch(causality_timeline(&own->causality, thread), sizeof(struct timeline));
        vt_prefetch(&share->trace->threads.items[thread], 1);
    } else if (turns > 1) {
        vt_prefetch(runner->places.entries, FETCHED_PLACES * sizeof *runner->places.entries);
        if (history->stretches.count >= FETCHED_STRETCHES)
            vt_prefetch(history->stretches.items + history->stretches.count - FETCHED_STRETCHES,
                        2 * FETCHED_STRETCHES * sizeof(struct stretch));
    } else {
        const struct place *places = own->attribution.places.all.items;
        for (size_t i = 0; i < MIN(runner->places.capacity, FETCHED_PLACES); i++) {
            uint64_t pair = runner->places.entries[i].number;
            vt_prefetch(&places[(uint32_t)pair].calls, 1);
            vt_prefetch(&places[pair >> 32].time, 1);
        }
    }
}

static bool tidy(struct share *share)
{
    struct attribution *attribution = &((struct share_analysis *)share->state)->attribution;
    histories_forget(attribution);
    for (uint32_t i = share->threads.first; i < share->threads.end; i++)
        blame_compact(&attribution->blamer, &attribution_runner(attribution, i)->history);
    return attribution->paths.pieces.count > attribution->paths.limit;
}

/* `last`, unless NULL, has the pieces of the last waits. */
static void move_paths(struct analysis *analysis, struct paths *last)
{
    size_t count = analysis->shares.count;
    struct paths **paths = must_allocate(count + 1, sizeof(struct paths *));
    for (size_t i = 0; i < count; i++)
        paths[i] = &analysis->shares.items[i]->attribution.paths;
    paths[count] = last;
    critical_path_move(&analysis->tree, paths, count + (last != NULL));
    free(paths);
}

static void hold_mark(void *paths, const struct mark *mark)
{
    MUST_PUSH(&((struct paths *)paths)->held, mark->path);
}

static void pause_for_paths(void *context)
{
    struct analysis *analysis = context;
    for (size_t i = 0; i < analysis->shares.count; i++) {
        struct share_analysis *own = analysis->shares.items[i];
        struct attribution *attribution = &own->attribution;
        attribution_hold_paths(attribution);
        share_visit_marks(attribution->share, hold_mark, &attribution->paths);
        for (uint32_t thread = attribution->threads.first; thread < attribution->threads.end;
             thread++) {
            const struct wait_cause *cause =
                &causality_timeline(&own->causality, thread)->candidate;
            if (cause->thread != NULL)
                hold_mark(&attribution->paths, &cause->mark);
        }
    }
    move_paths(analysis, NULL);
}

static void replay(struct analysis *analysis)
{
    const struct waits_extras *extras = &analysis->extras;
    const struct waits_observer *observer = &extras->observer;
    bool ended_normally = ending_all_normal(analysis->trace);
    size_t count = extras->visitor_count;
    struct thread_visitor *visitors = must_allocate(count + 1, sizeof *visitors);
    for (size_t i = 0; i < count; i++)
        visitors[i] = extras->visitors[i];
    if (!ended_normally)
        visitors[count++] = last_calls_begin(&analysis->result.last_calls, analysis->trace);
    bool needs_all =
        !ended_normally || extras->critical_path || analysis->selection->end == INT64_MAX;
    shares_run(
        analysis->trace,
        &(struct share_plan){
            "replaying",
            {analysis, begin_share, !ended_normally || observer->retired ? retire : NULL,
             causality_follow, take_notice, tidy, pause_for_paths, causality_is_done, expect},
            visitors,
            count,
            .start = ended_normally ? analysis->selection->start : 0,
            .end = needs_all ? 0 : analysis->selection->end,
            .is_serial = observer->begin == NULL && (observer->wait || observer->retired)});
    free(visitors);
    if (ended_normally)
        return;
    struct open_operations open = {0};
    for (size_t i = 0; i < analysis->shares.count; i++)
        last_calls_move(&open, &analysis->shares.items[i]->open);
    last_calls_end(&analysis->result.last_calls, &open);
}

/* Only where there are last waits does the merged attribution need runners. */
static void merge_places(struct analysis *analysis, bool has_last_waits)
{
    const struct trace *trace = analysis->trace;
    place_list own = {0};
    place_list others = {0};
    for (size_t i = 0; i < analysis->shares.count; i++) {
        const struct attribution *part = &analysis->shares.items[i]->attribution;
        places_split(&part->places, part->ranks, &own, &others);
    }
    bool is_first = trace->team->index == 0;
    analysis->all = (struct attribution){
        .trace = trace,
        .selection = analysis->selection,
        .ranks.end = is_first && has_last_waits ? (uint32_t)trace->processes.count : 0,
        .threads.end = is_first && has_last_waits ? (uint32_t)trace->threads.count : 0,
        .observe = analysis->extras.observer.wait,
        .observer_state = is_first ? analysis->shares.items[0]->attribution.observer_state : NULL,
        .places = places_merge(trace->team, own, others)};
    attribution_begin(&analysis->all);
    if (analysis->extras.critical_path && is_first)
        critical_path_begin(&analysis->all.paths, &analysis->all.places, analysis->share_count,
                            analysis->extras.steps);
}

static void merge_rows(struct analysis *analysis, bool has_last_waits)
{
    VT_ARRAY(struct keyed_row) rows = {0};
    for (size_t i = 0; i < analysis->shares.count; i++) {
        const struct attribution *part = &analysis->shares.items[i]->attribution;
        for (size_t j = 0; j < part->rows.count; j++) {
            struct keyed_row keyed = {.row = part->rows.items[j]};
            for (size_t k = 0; k < ROOT_CAUSES; k++)
                keyed.roots[k] = places_key(&part->places, keyed.row.roots[k].place);
            MUST_PUSH(&rows, keyed);
        }
    }
    VT_TEAM_GATHER(analysis->trace->team, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        struct wait_row *row = &rows.items[i].row;
        for (size_t k = 0; k < ROOT_CAUSES && row->roots[k].place != 0; k++)
            row->roots[k].place = places_find(&analysis->all.places, rows.items[i].roots[k]);
        if (has_last_waits)
            attribution_add_row(&analysis->all, row);
        else
            MUST_PUSH(&analysis->all.rows, *row);
    }
    free(rows.items);
}

/* The path ends in the thread that is the last to be done, of those that use MPI if any does. */
static void trace_critical_path(struct analysis *analysis, const thread_runs *runs)
{
    uint64_t last = 0;
    struct stay stay = {INT64_MAX, -1};
    int64_t latest = INT64_MIN;
    for (size_t i = 0; i < runs->count; i++) {
        const struct thread_run *run = &runs->items[i];
        const struct thread_end *ending = &analysis->last_waits.ends.items[i];
        int64_t end = run->last_work - (run->uses_mpi ? 0 : INT64_MAX / 2);
        if (end > latest && analysis->trace->threads.items[i].role == STF_ROLE_THREAD) {
            latest = end;
            analysis->result.critical_thread = (uint32_t)i;
            analysis->result.critical_end = run->last_work;
            last = ending->finalized ? ending->final_path : ending->path;
            stay = ending->finalized ? ending->final_stay : ending->stay;
        }
    }
    if (!analysis->extras.critical_path)
        return;
    last = critical_path_end_stay(&analysis->all.paths, last, stay,
                                  analysis->trace->threads.items + analysis->result.critical_thread,
                                  analysis->result.critical_end);
    MUST_PUSH(&analysis->all.paths.held, last);
    move_paths(analysis, analysis->trace->team->index == 0 ? &analysis->all.paths : NULL);
    analysis->result.critical_time =
        critical_path_end(&analysis->tree, last, &analysis->all.places, &analysis->result.steps);
    free(analysis->tree.processes);
}

static int compare_rows(const void *left, const void *right)
{
    const struct wait_row *a = left;
    const struct wait_row *b = right;
    if (a->time != b->time || a->rank != b->rank)
        return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->rank, b->rank);
    return FIRST_DIFFERENCE(
        COMPARE(a->site, b->site), COMPARE(a->kind, b->kind), COMPARE(a->cause_rank, b->cause_rank),
        COMPARE(a->function, b->function), COMPARE(a->cause_site, b->cause_site));
}

struct waits waits_compute(struct trace *trace, const struct selection *selection,
                           const struct waits_extras *extras)
{
    struct analysis analysis = {trace, selection, extras ? *extras : (struct waits_extras){0},
                                .tree.team = trace->team};
    analysis.tree.query = analysis.extras.steps;
    struct waits *result = &analysis.result;
    replay(&analysis);
    thread_runs runs = {0};
    for (size_t i = 0; i < analysis.shares.count; i++) {
        struct causality *causality = &analysis.shares.items[i]->causality;
        causality_finish(causality, &runs);
        last_waits_add_ends(&analysis.last_waits, causality, &result->last_calls);
        causality_release(causality);
    }
    VT_TEAM_GATHER(trace->team, &runs);
    result->efficiency = efficiency_of(trace, selection, &runs);
    bool has_last_waits = last_waits_share_ends(&analysis.last_waits, trace->team);
    for (size_t i = 0; i < analysis.shares.count; i++) {
        struct attribution *part = &analysis.shares.items[i]->attribution;
        if (has_last_waits)
            last_waits_add_histories(&analysis.last_waits, part);
        attribution_release_runners(part);
    }
    merge_places(&analysis, has_last_waits);
    merge_rows(&analysis, has_last_waits);
    if (has_last_waits)
        last_waits_count(&analysis.last_waits, &analysis.all, &result->last_calls);
    trace_critical_path(&analysis, &runs);

    result->rows = analysis.all.rows;
    result->places = analysis.all.places.all;
    SORT_ARRAY(&result->rows, compare_rows);
    analysis.all.rows.items = NULL;
    analysis.all.places.all.items = NULL;
    attribution_release(&analysis.all);
    for (size_t i = 0; i < analysis.shares.count; i++) {
        attribution_release(&analysis.shares.items[i]->attribution);
        free(analysis.shares.items[i]);
    }
    free(analysis.shares.items);
    last_waits_release(&analysis.last_waits);
    free(runs.items);
    return *result;
}

void waits_release(struct waits *waits)
{
    free(waits->rows.items);
    free(waits->places.items);
    free(waits->steps.all.items);
    free(waits->last_calls.threads);
    free(waits->efficiency.ranks.items);
}
