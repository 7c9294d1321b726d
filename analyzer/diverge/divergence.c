#include "analyzer/diverge/divergence.h"

#include "analyzer/diverge/thread_pairs.h"
#include "analyzer/iterations/loop_finder.h"
#include "util/must.h"
#include "util/workers.h"

#include <inttypes.h>

enum {
    ROWS_WITH_STEPS = 8,     /* each takes a pass over its thread */
    CLOCK_ERROR_NS = 5000000 /* between hosts, at most */
};

struct comparison {
    struct trace *traces[2];
    struct path_keys keys;
    struct ignoring ignoring;
    bool only_global_results;
    thread_pairs pairs;
    bool expects_races; /* wildcards went another way in the baseline too */
    bool is_learning;   /* the pairs are read to match their paths, not yet to compare them */
};

bool divergence_has_fingerprints(const struct trace *trace, char **error)
{
    if (trace_property(trace, "fingerprints") == NULL)
        *error = must_format(
            "%s has no fingerprints; record it with --fingerprints, or with VT_FINGERPRINTS=on",
            trace->path);
    return trace_property(trace, "fingerprints") != NULL;
}

static void compare_pair(void *context, size_t task, size_t worker)
{
    (void)worker;
    struct comparison *comparison = context;
    struct thread_pair *pair = &comparison->pairs.items[task];
    struct stf_scratch scratch = {0};
    struct cursor cursors[2];
    struct fingerprints readers[2];
    bool is_cut[2];
    for (int side = 0; side < 2; side++) {
        const struct process *process = &comparison->traces[side]->processes.items[pair->rank];
        is_cut[side] = !process->finalized || !process->whole;
        if (pair->threads[side] != NULL)
            cursor_open(&cursors[side], comparison->traces[side], pair->threads[side], &scratch);
        readers[side] = (struct fingerprints){
            pair->threads[side] ? &cursors[side] : NULL, comparison->keys.of_sites[side],
            &comparison->ignoring, .only_global_results = comparison->only_global_results};
    }
    if (comparison->is_learning)
        path_keys_learn(&comparison->keys, readers);
    else
        pair->found = differences_find(readers, is_cut, pair->balance);
    for (int side = 0; side < 2; side++) {
        fingerprints_close(&readers[side]);
        if (pair->threads[side] != NULL)
            cursor_close(&cursors[side]);
    }
    stf_scratch_release(&scratch);
}

static void compare_pairs(struct comparison *comparison)
{
    struct vt_workers *workers =
        vt_workers_open(MIN(vt_workers_cores(0), MAX(comparison->pairs.count, 1)));
    vt_workers_run(workers,
                   (struct vt_job){compare_pair, comparison, .count = comparison->pairs.count});
    vt_workers_close(workers);
}

static bool has_its_start(const struct trace *trace, uint32_t rank)
{
    const struct process *process = &trace->processes.items[rank];
    return process->thread_count > 0 &&
           (process->threads->block_count == 0 || process->threads->blocks->header.id.number == 0);
}

static bool prepare_comparison(struct comparison *comparison, char **error)
{
    struct trace **traces = comparison->traces;
    if (!divergence_has_fingerprints(traces[0], error) ||
        !divergence_has_fingerprints(traces[1], error))
        return false;
    const char *hashes[2] = {trace_property(traces[0], "fingerprints"),
                             trace_property(traces[1], "fingerprints")};
    if (strcmp(hashes[0], hashes[1]) != 0) {
        *error = must_format(
            "%s was hashed with %s and %s with %s; record both with the same build of VeriTrace",
            traces[0]->path, hashes[0], traces[1]->path, hashes[1]);
        return false;
    }
    if (!path_keys_choose((const struct trace *const[]){traces[0], traces[1]}, &comparison->keys)) {
        *error = must_format("%s and %s are traces of different programs: they have no routine or "
                             "source file in common",
                             traces[0]->path, traces[1]->path);
        return false;
    }
    comparison->only_global_results = traces[0]->processes.count != traces[1]->processes.count;
    size_t ranks = comparison->only_global_results
                       ? MIN(1, MIN(traces[0]->processes.count, traces[1]->processes.count))
                       : traces[0]->processes.count;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (!has_its_start(traces[0], rank) || !has_its_start(traces[1], rank)) {
            trace_note(traces[0], NOTE_REMARK,
                       "ranks whose first calls are not in both traces were not compared");
            continue;
        }
        thread_pairs_add(&comparison->pairs, traces, rank, &comparison->keys,
                         &comparison->ignoring);
    }
    if (!comparison->keys.is_one_build) {
        comparison->is_learning = true;
        compare_pairs(comparison);
        comparison->is_learning = false;
        path_keys_merge(&comparison->keys, (const struct trace *const[]){traces[0], traces[1]});
    }
    return true;
}

static void release_comparison(struct comparison *comparison)
{
    thread_pairs_release(&comparison->pairs);
    path_keys_release(&comparison->keys);
    vt_map_clear(&comparison->ignoring.paths);
}

/* What differs between two good runs differs harmlessly. */
static bool ignore_baseline(struct comparison *comparison, struct trace *baseline, char **error)
{
    struct trace *good = comparison->traces[0];
    if (baseline->processes.count != good->processes.count) {
        *error = must_format(
            "the baseline %s has %zu ranks and %s has %zu; it must be a second run like that one",
            baseline->path, baseline->processes.count, good->path, good->processes.count);
        return false;
    }
    struct comparison own = {{good, baseline}, .ignoring.patterns = comparison->ignoring.patterns};
    bool is_compared = prepare_comparison(&own, error);
    if (is_compared)
        compare_pairs(&own);
    /* The baseline's paths are named as they would be in a comparison of the first two runs. */
    uint64_t *baseline_keys = path_keys_like(&comparison->keys, baseline);
    const uint64_t *keys[2] = {comparison->keys.of_sites[0], baseline_keys};
    bool has_other_flow = false;
    for (size_t i = 0; i < own.pairs.count; i++) {
        const struct differences *found = &own.pairs.items[i].found;
        comparison->expects_races |= found->wildcards.count > 0;
        for (size_t k = 0; k < found->firsts.count; k++) {
            const struct difference *first = &found->firsts.items[k];
            has_other_flow |= first->kind == DIFFERENT_FLOW;
            if (first->kind == DIFFERENT_DATA)
                must(vt_map_put_number(
                    &comparison->ignoring.paths,
                    fingerprints_path_key(good, comparison->keys.of_sites[0], first->seen[0].call),
                    1));
        }
        for (int side = 0; side < 2; side++) {
            for (size_t k = 0; k < found->unmatched[side].count; k++)
                must(vt_map_put_number(&comparison->ignoring.paths,
                                       fingerprints_path_key(own.traces[side], keys[side],
                                                             found->unmatched[side].items[k]),
                                       1));
        }
    }
    free(baseline_keys);
    if (is_compared)
        trace_note(
            good, NOTE_REMARK,
            "call paths passed over, as they differ between %s and the baseline %s too: %zu%s",
            good->path, baseline->path, comparison->ignoring.paths.count,
            has_other_flow ? "; those two runs also differ in their control flow" : "");
    release_comparison(&own);
    return is_compared;
}

static enum divergence_cause cause_of(const struct difference *difference,
                                      const struct fingerprint *seen,
                                      const struct fingerprint *other)
{
    if (difference->kind == DIFFERENT_ORDER)
        return (seen->flags | other->flags) & STF_BY_WILDCARD &&
                       seen->call.number == seen->where.number &&
                       seen->call.site == seen->where.site
                   ? CAUSE_WILDCARD
                   : CAUSE_COMPLETION;
    if (difference->kind == DIFFERENT_FLOW)
        return CAUSE_CONTROL_FLOW;
    if (seen->role != other->role)
        return CAUSE_COMPLETION;
    if (seen->role != STF_GAVE && seen->flags & STF_BY_WILDCARD &&
        (seen->peer != other->peer || seen->tag != other->tag))
        return CAUSE_WILDCARD;
    if (seen->peer != other->peer || seen->role > STF_GOT)
        return difference->reordered.function != 0 ? CAUSE_COMPLETION : CAUSE_CONTROL_FLOW;
    if (seen->role == STF_GOT)
        return CAUSE_RECEIVED;
    return difference->reordered.function != 0 && differences_is_rounding(seen, other)
               ? CAUSE_COMPLETION
               : CAUSE_COMPUTATION;
}

static struct divergence_row row_of(uint32_t rank, const struct difference *difference)
{
    struct divergence_row row = {rank, .difference = *difference, .step = -1};
    row.side = difference->seen[0].call.function == 0;
    const struct fingerprint *seen = &difference->seen[row.side];
    row.call = difference->kind == DIFFERENT_ORDER ? seen->where : seen->call;
    row.order = row.side == 0 ? seen->where.time : difference->agreed.time + 1;
    row.cause = cause_of(difference, seen, &difference->seen[1 - row.side]);
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct divergence_row *a = left;
    const struct divergence_row *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->order, b->order),
                            COMPARE(a->cause == CAUSE_RECEIVED, b->cause == CAUSE_RECEIVED),
                            COMPARE(a->rank, b->rank),
                            COMPARE(b->difference.kind, a->difference.kind));
}

/* What is known of a rank, by the times of the first run; INT64_MAX for never. */
struct rank_history {
    int64_t first_own; /* its first difference that it did not receive */
    int64_t first_row, first_put_to;
    unsigned ignored; /* as in struct fingerprints */
};

struct resolver {
    const struct trace *trace;
    struct rank_history *ranks;
    int64_t first_own, clock_error;
    unsigned ignored;
    const struct divergence_row *first; /* row so far */
};

/* Decides whether what a rank got differs because of another's difference. False if it is only what
 * an ignored path gave. */
static bool explain(const struct resolver *resolver, struct divergence_row *row)
{
    const struct fingerprint *seen = &row->difference.seen[0];
    const struct rank_history *sender =
        seen->record == STF_POST && seen->peer >= 0 ? &resolver->ranks[seen->peer] : NULL;
    const struct divergence_row *first = resolver->first;
    int64_t cause = sender ? MIN(sender->first_own, sender->first_row) : resolver->first_own;
    if (sender == NULL && first != NULL && first->difference.seen[0].id != seen->id)
        cause = MIN(cause, first->order);
    if (cause <= row->order + resolver->clock_error) {
        row->order = MAX(row->order, cause + 1);
        return true;
    }
    row->cause = seen->record == STF_IO      ? CAUSE_FILE
                 : seen->record == STF_RMA   ? CAUSE_ONE_SIDED
                 : seen->flags & STF_REDUCED ? CAUSE_REDUCTION
                                             : CAUSE_TRANSFER;
    return row->cause == CAUSE_REDUCTION ||
           !((sender ? sender->ignored : resolver->ignored) & fingerprints_channel(seen));
}

/* A partitioned send is read when it ends, which may be long after its data has arrived. So a send
 * is moved before an earlier receive of the same difference. The rows must be sorted. */
static void put_sends_first(struct divergence_row *rows, size_t count)
{
    struct vt_map earliest = {0};
    for (struct divergence_row *row = rows; row < rows + count; row++) {
        const struct fingerprint *seen = row->difference.seen;
        bool is_send = seen->record == STF_SEND;
        if (row->difference.kind != DIFFERENT_DATA || seen[0].hash == seen[1].hash ||
            !(is_send || seen->record == STF_POST))
            continue;
        uint64_t route = is_send ? (uint64_t)row->rank << 32 | (uint32_t)seen->peer
                                 : (uint64_t)(uint32_t)seen->peer << 32 | row->rank;
        uint64_t key = vt_hash_add(vt_hash_add(vt_hash_add(0, route), (uint64_t)seen[0].hash),
                                   (uint64_t)seen[1].hash);
        const struct divergence_row *before = vt_map_get(&earliest, key);
        if (before != NULL && is_send && before->difference.seen->record == STF_POST)
            row->order = before->order - 1;
        if (before == NULL || is_send)
            must(vt_map_put(&earliest, key, row));
    }
    vt_map_clear(&earliest);
}

static void resolve(const struct comparison *comparison, bool of_wildcards,
                    struct divergence *result)
{
    const struct trace *trace = comparison->traces[0];
    struct resolver resolver = {trace,
                                must_allocate(trace->processes.count, sizeof *resolver.ranks),
                                .first_own = INT64_MAX};
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        resolver.ranks[rank] = (struct rank_history){INT64_MAX, INT64_MAX, INT64_MAX, 0};
        resolver.clock_error =
            trace->processes.items[rank].timebase != trace->processes.items->timebase
                ? CLOCK_ERROR_NS
                : resolver.clock_error;
    }
    VT_ARRAY(struct divergence_row) candidates = {0};
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct thread_pair *pair = &comparison->pairs.items[i];
        struct rank_history *rank = &resolver.ranks[pair->rank];
        rank->ignored |= pair->found.ignored;
        resolver.ignored |= rank->ignored;
        const difference_list *list = of_wildcards ? &pair->found.wildcards : &pair->found.firsts;
        for (size_t k = 0; k < list->count; k++) {
            struct divergence_row row = row_of(pair->rank, &list->items[k]);
            row.difference.thread = pair->threads[row.side]->index;
            row.difference.counterpart = pair->threads[1 - row.side];
            MUST_PUSH(&candidates, row);
        }
        for (size_t k = 0; k < pair->found.puts.count; k++) {
            struct first_put put = pair->found.puts.items[k];
            if (put.target >= 0 && put.target != (int32_t)pair->rank)
                resolver.ranks[put.target].first_put_to =
                    MIN(resolver.ranks[put.target].first_put_to, put.time);
        }
    }
    SORT_ARRAY(&candidates, compare_rows);
    put_sends_first(candidates.items, candidates.count);
    SORT_ARRAY(&candidates, compare_rows);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct divergence_row *row = &candidates.items[i];
        if (row->cause == CAUSE_RECEIVED)
            continue;
        resolver.ranks[row->rank].first_own = MIN(resolver.ranks[row->rank].first_own, row->order);
        resolver.first_own = MIN(resolver.first_own, row->order);
    }
    for (struct divergence_row *row = candidates.items; row < candidates.items + candidates.count;
         row++) {
        struct rank_history *rank = &resolver.ranks[row->rank];
        if (rank->first_row != INT64_MAX)
            continue;
        if (comparison->only_global_results)
            row->cause = CAUSE_RESULT;
        else if (row->cause == CAUSE_RECEIVED && !explain(&resolver, row))
            continue;
        else if (row->cause == CAUSE_COMPUTATION && rank->first_put_to < row->order)
            row->cause = CAUSE_RECEIVED;
        rank->first_row = row->order;
        resolver.first = resolver.first ? resolver.first : row;
        MUST_PUSH(&result->rows, *row);
    }
    free(candidates.items);
    free(resolver.ranks);
}

/* A wildcard without an effect must not hide a later difference. It is the answer if there is no
 * other, as the program may have printed what it got. */
static void resolve_wildcards(const struct comparison *comparison, struct divergence *result)
{
    struct divergence races = {0};
    resolve(comparison, true, &races);
    const struct divergence_row *race = races.rows.items;
    struct trace *trace = comparison->traces[0];
    if (races.rows.count > 0 && result->rows.count == 0) {
        trace_note(trace, NOTE_REMARK,
                   "wildcards went another way, without an effect on what was sent");
        for (size_t i = 0; !comparison->expects_races && i < races.rows.count; i++)
            MUST_PUSH(&result->rows, race[i]);
    } else if (races.rows.count > 0 && race->order < result->rows.items->order) {
        trace_note(trace, NOTE_REMARK,
                   "wildcards had gone another way before, without an effect on what was sent "
                   "next, first on rank %u in %s at %s",
                   race->rank, trace->functions.items[race->call.function].name,
                   trace->sites.items[race->call.site].short_location);
    }
    free(races.rows.items);
}

void divergence_note_unread(struct trace *trace, uint64_t unread, uint64_t on_device)
{
    if (on_device > 0)
        trace_note(trace, NOTE_REMARK,
                   "payloads in a GPU's memory, which were left alone: %" PRIu64, on_device);
    if (unread > on_device)
        trace_note(trace, NOTE_REMARK,
                   "payloads that were not read, such as those of MPI_Isendrecv or of derived "
                   "types without MPI_Init: %" PRIu64,
                   unread - on_device);
}

void divergence_note_unused(struct trace *trace, const char *const *ignored)
{
    for (; ignored != NULL && *ignored != NULL; ignored++) {
        if (!fingerprints_match_any(trace, *ignored))
            trace_note(trace, NOTE_REMARK, "'%s' matches nothing on the paths of %s", *ignored,
                       trace->path);
    }
}

static void note_limits(const struct comparison *comparison, struct divergence *result)
{
    struct trace *first = comparison->traces[0];
    uint64_t unread = 0, on_device = 0;
    bool was_reordered = false;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct differences *found = &comparison->pairs.items[i].found;
        result->compared += found->compared;
        result->differing += found->differing;
        unread += found->unread;
        on_device += found->on_device;
        was_reordered |= found->was_reordered;
    }
    divergence_note_unread(first, unread, on_device);
    divergence_note_unused(first, comparison->ignoring.patterns);
    if (comparison->only_global_results)
        trace_note(first, NOTE_REMARK,
                   "the runs have %zu and %zu ranks, so only rank 0's results of reductions over "
                   "all ranks were compared, and rounding was allowed for",
                   first->processes.count, comparison->traces[1]->processes.count);
    else if (was_reordered && result->rows.count == 0)
        trace_note(first, NOTE_REMARK,
                   "some requests completed in another order, without an effect on what was sent");
    const struct divergence_row *row = result->rows.items;
    size_t callers = 0;
    for (size_t i = 0; result->rows.count > 0 && i < comparison->pairs.count; i++)
        callers += comparison->pairs.items[i].rank == row->rank;
    if (callers > 1)
        trace_note(first, NOTE_REMARK,
                   "several threads of rank %u call MPI; calls and steps are counted for each, and "
                   "the cause may lie in another",
                   row->rank);
    if (comparison->keys.basis != NULL)
        trace_note(first, NOTE_REMARK,
                   "the runs do not have the same call paths, so they were aligned by %s",
                   comparison->keys.basis);
    for (int side = 0; side < 2; side++) {
        const struct trace *trace = comparison->traces[side];
        for (size_t rank = 0; rank < trace->processes.count; rank++) {
            if (!trace->processes.items[rank].finalized || !trace->processes.items[rank].whole) {
                trace_note(first, NOTE_REMARK,
                           "%s is cut short, so the runs were compared as far as it goes",
                           trace->path);
                break;
            }
        }
    }
}

bool divergence_compare(struct trace *a, struct trace *b, struct trace *baseline,
                        const char *const *ignored, struct divergence *result, char **error)
{
    struct comparison comparison = {{a, b}, .ignoring.patterns = ignored};
    *result = (struct divergence){.traces = {a, b}};
    bool is_compared = prepare_comparison(&comparison, error) &&
                       (baseline == NULL || ignore_baseline(&comparison, baseline, error));
    if (is_compared) {
        compare_pairs(&comparison);
        result->only_global_results = comparison.only_global_results;
        resolve(&comparison, false, result);
        resolve_wildcards(&comparison, result);
        note_limits(&comparison, result);
        divergence_finish(result, comparison.traces);
    }
    release_comparison(&comparison);
    return is_compared;
}

step_spans divergence_steps_of(struct trace *trace, const struct thread *thread)
{
    struct loop_query query = {&SELECTION_ALL, .complete = true};
    struct stf_scratch scratch = {0};
    pass_groups groups = {0};
    for (int round = 0; round < 2; round++) {
        struct cursor cursor;
        cursor_open(&cursor, trace, thread, &scratch);
        groups.count = 0;
        struct thread_loop loop = loop_finder_run(&cursor, query, &groups);
        cursor_close(&cursor);
        query.complete_site = loop.marker_site;
        if (groups.count == (size_t)loop.passes)
            break;
    }
    step_spans steps = {0};
    for (size_t i = 0; i < groups.count; i++)
        MUST_PUSH(&steps, (struct step_span){groups.items[i].start, groups.items[i].end});
    free(groups.items);
    stf_scratch_release(&scratch);
    return steps;
}

int64_t divergence_step_at(const step_spans *steps, int64_t time)
{
    for (size_t i = 0; i < steps->count && steps->items[i].start <= time; i++) {
        if (time < steps->items[i].end)
            return (int64_t)i;
    }
    return -1;
}

void divergence_finish(struct divergence *result, struct trace *const traces[2])
{
    SORT_ARRAY(&result->rows, compare_rows);
    for (size_t i = 0; i < MIN(result->rows.count, ROWS_WITH_STEPS); i++) {
        struct divergence_row *row = &result->rows.items[i];
        struct trace *trace = traces[row->side];
        step_spans steps =
            divergence_steps_of(trace, &trace->threads.items[row->difference.thread]);
        row->step = divergence_step_at(&steps, row->call.time);
        free(steps.items);
    }
}
