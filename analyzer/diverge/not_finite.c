/* Programs send NaNs and infinities on purpose: as fill values, or to start a minimum. So what a
 * path carries in its first call, or before the end of the first step, sets its measure, and what
 * exceeds that later is new. The measure falls as they are filled in, so that they leave no room
 * for a new one to hide in, unless they come and go. An early one counts only if it does not come
 * again in the same place, and if nothing new appears, or does so at once. */
#include "analyzer/diverge/not_finite.h"

#include "util/must.h"

enum {
    STEPS_OF_SPREADING = 2,
    MOST_RISES = 2,      /* the sentinels' own at the start, and that of a new one */
    CALLS_PER_PERIOD = 8 /* of a path, in a program without steps */
};

struct sighting {
    bool exists;
    struct difference difference;
    int64_t element;
    int64_t calls; /* of its path before it */
};

struct path_history {
    int64_t calls;
    struct not_finite measure; /* the most in its last period, which is a step if there are any */
    struct not_finite most;    /* in this one */
    struct not_finite ceiling; /* the most that it had early */
    int64_t period;
    int64_t totals[2]; /* the most of both kinds, in the last period and in this one */
    int64_t rises;     /* of those after a fall, before it grew */
    bool is_rising;
    struct sighting early;
    struct sighting returned; /* the first above the measure, but not above the ceiling */
    int64_t repeats;          /* of what it had early, before it grew */
    bool has_grown;
};

/* Each by role: what the thread gave, and what it got. */
struct thread_result {
    struct sighting fresh[2], early[2];
    int64_t spreading_end; /* until then, a fresh one may be the offspring of its early one */
    struct sighting sentinel;
    uint64_t searched, unread, on_device;
};

struct search {
    struct ignoring ignoring;
    struct thread_result *threads;
};

/* Of the one that was not there before. */
static int64_t new_element(const struct not_finite *now, const struct not_finite *before)
{
    bool of_nans = now->nans > 0;
    int64_t earlier = of_nans ? before->nans : before->infinities;
    if (earlier == 0 || (of_nans && now->nans == earlier))
        return earlier == 0 ? now->first : -1;
    if ((of_nans ? now->nans : now->infinities) == earlier + 1 &&
        now->positions >= before->positions)
        return now->positions - before->positions;
    return now->first != before->first ? now->first : now->last != before->last ? now->last : -1;
}

static struct sighting sighting_of(const struct cursor *cursor, const struct fingerprint *seen,
                                   const struct path_history *path, struct counted_call clean)
{
    struct sighting sighting = {true,
                                {.thread = cursor->thread->index, .seen = {*seen}, .agreed = clean},
                                new_element(&seen->not_finite, &path->measure),
                                path->calls};
    sighting.difference.seen[0].not_finite.nans -= MIN(seen->not_finite.nans, path->measure.nans);
    return sighting;
}

static void keep_earlier(struct sighting *kept, const struct sighting *other)
{
    if (other->exists && (!kept->exists || other->difference.seen[0].where.time <
                                               kept->difference.seen[0].where.time))
        *kept = *other;
}

static void note_early(struct thread_result *result, const struct path_history *path)
{
    const struct fingerprint *seen = &path->early.difference.seen[0];
    bool starts_extreme =
        seen->not_finite.nans == 0 && seen->flags & STF_REDUCED && !(seen->flags & STF_SUMMED);
    bool is_steady = path->repeats >= (path->has_grown ? STEPS_OF_SPREADING : 1);
    if (!is_steady && !starts_extreme) {
        keep_earlier(&result->early[seen->role], &path->early);
    } else if (seen->role == STF_GAVE) {
        keep_earlier(&result->sentinel, &path->early);
    }
}

static void raise_to(struct not_finite *most, const struct not_finite *now)
{
    if (now->nans > most->nans || now->infinities > most->infinities)
        *most = (struct not_finite){MAX(now->nans, most->nans),
                                    MAX(now->infinities, most->infinities),
                                    now->first,
                                    now->last,
                                    now->positions,
                                    0,
                                    0};
}

/* The same for the same sentinels on the same path. */
static uint64_t pattern_of(const struct fingerprint *seen)
{
    const struct not_finite *found = &seen->not_finite;
    uint64_t counts =
        vt_hash_add(vt_hash_add(seen->key, (uint64_t)found->nans), (uint64_t)found->infinities);
    return vt_hash_add(counts, (uint64_t)found->positions);
}

static bool exceeds(const struct not_finite *now, const struct not_finite *limit)
{
    return now->nans > limit->nans || now->infinities > limit->infinities;
}

static void end_period(struct path_history *path)
{
    if (path->totals[1] != path->totals[0]) {
        bool is_rising = path->totals[1] > path->totals[0];
        path->rises += is_rising && !path->is_rising && !path->has_grown;
        path->is_rising = is_rising;
    }
    path->totals[0] = path->totals[1];
    path->totals[1] = 0;
    path->measure = path->most;
    path->most = (struct not_finite){0};
}

static void judge_thread(const struct search *search, struct trace *trace,
                         const struct thread *thread, struct stf_scratch *scratch)
{
    struct thread_result *result = &search->threads[thread->index];
    step_spans steps = divergence_steps_of(trace, thread);
    int64_t early_end = steps.count > 0 ? steps.items[0].end : INT64_MIN;
    VT_ARRAY(struct path_history) paths = {0};
    struct vt_map positions = {0}, early_patterns = {0};
    size_t ended_steps = 0;
    struct cursor cursor;
    cursor_open(&cursor, trace, thread, scratch);
    struct fingerprints reader = {&cursor, .ignoring = &search->ignoring};
    struct counted_call clean = {0};
    for (const struct fingerprint *seen; (seen = fingerprints_next(&reader)) != NULL;) {
        if (seen->role > STF_GOT)
            continue;
        const struct not_finite *now = &seen->not_finite;
        struct path_history *path =
            MUST_FIND(&paths, &positions, vt_hash_add(seen->key, (uint64_t)seen->peer),
                      (struct path_history){0});
        while (ended_steps < steps.count && steps.items[ended_steps].end <= seen->where.time)
            ended_steps++;
        int64_t period = steps.count > 0 ? (int64_t)ended_steps : path->calls / CALLS_PER_PERIOD;
        if (period != path->period)
            end_period(path);
        path->period = period;
        path->totals[1] = MAX(path->totals[1], now->nans + now->infinities);
        bool is_early = path->calls == 0 || seen->call.time < early_end;
        bool is_new = exceeds(now, &path->measure) &&
                      (is_early || vt_map_find(&early_patterns, pattern_of(seen)) == NULL);
        if (is_early && now->nans + now->infinities > 0)
            must(vt_map_put_number(&early_patterns, pattern_of(seen), 1));
        if (is_early || !is_new)
            raise_to(&path->most, now);
        if (is_new && is_early) {
            if (!path->early.exists)
                path->early = sighting_of(&cursor, seen, path, clean);
            raise_to(&path->measure, now);
            raise_to(&path->ceiling, now);
        } else if (is_new && !exceeds(now, &path->ceiling)) {
            if (!path->returned.exists)
                path->returned = sighting_of(&cursor, seen, path, clean);
        } else if (is_new) {
            path->has_grown = true;
            if (!result->fresh[seen->role].exists)
                result->fresh[seen->role] = sighting_of(&cursor, seen, path, clean);
        } else {
            path->repeats +=
                !path->has_grown && now->nans + now->infinities > 0 && seen->call.time >= early_end;
            clean = seen->where;
        }
        path->calls++;
    }
    for (struct path_history *path = paths.items; path < paths.items + paths.count; path++) {
        end_period(path);
        if (path->early.exists)
            note_early(result, path);
        if (path->returned.exists && path->rises <= MOST_RISES)
            keep_earlier(&result->fresh[path->returned.difference.seen[0].role], &path->returned);
    }
    int64_t step = divergence_step_at(&steps, result->early[STF_GAVE].difference.seen[0].call.time);
    result->spreading_end =
        steps.count == 0 ? INT64_MAX
        : step < 0       ? INT64_MIN
                         : steps.items[MIN((size_t)step + STEPS_OF_SPREADING, steps.count - 1)].end;
    fingerprints_close(&reader);
    cursor_close(&cursor);
    free(paths.items);
    free(steps.items);
    vt_map_clear(&positions);
    vt_map_clear(&early_patterns);
}

static void search_thread(struct cursor *cursor, void *context)
{
    const struct search *search = context;
    struct thread_result *result = &search->threads[cursor->thread->index];
    struct fingerprints reader = {cursor, .ignoring = &search->ignoring};
    bool has_any = false;
    for (const struct fingerprint *seen; (seen = fingerprints_next(&reader)) != NULL;) {
        result->searched += (seen->flags & (STF_HAS_DOUBLES | STF_HAS_FLOATS)) != 0;
        result->unread += seen->role <= STF_GOT && seen->flags & STF_NOT_READ;
        result->on_device += (seen->flags & STF_ON_DEVICE) != 0;
        has_any |= seen->not_finite.nans + seen->not_finite.infinities > 0;
    }
    fingerprints_close(&reader);
    if (has_any)
        judge_thread(search, cursor->trace, cursor->thread, cursor->reader.scratch);
}

static int64_t time_of(const struct sighting *sighting)
{
    return sighting->exists ? sighting->difference.seen[0].where.time : INT64_MAX;
}

static bool counts_early_ones(const struct trace *trace, const struct thread_result *threads)
{
    struct sighting fresh = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        keep_earlier(&fresh, &threads[i].fresh[STF_GAVE]);
        keep_earlier(&fresh, &threads[i].fresh[STF_GOT]);
    }
    bool counts = !fresh.exists;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct sighting *early = &threads[i].early[STF_GAVE];
        bool is_soon =
            threads[i].spreading_end == INT64_MAX
                ? fresh.calls <= STEPS_OF_SPREADING &&
                      early->difference.seen[0].call.site == fresh.difference.seen[0].call.site
                : time_of(&fresh) < threads[i].spreading_end;
        counts |= time_of(early) < time_of(&fresh) && is_soon;
    }
    return counts;
}

static void add_rows(const struct trace *trace, const struct thread_result *threads,
                     struct divergence *result)
{
    bool with_early = counts_early_ones(trace, threads);
    int64_t first_given = INT64_MAX;
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        struct sighting first = {0};
        for (uint32_t i = 0; i < process->thread_count; i++) {
            for (int role = STF_GAVE; role <= STF_GOT; role++) {
                keep_earlier(&first, &threads[process->threads[i].index].fresh[role]);
                if (with_early)
                    keep_earlier(&first, &threads[process->threads[i].index].early[role]);
            }
        }
        const struct fingerprint *seen = &first.difference.seen[0];
        if (!first.exists)
            continue;
        enum divergence_cause own = seen->not_finite.nans > 0 ? CAUSE_NAN : CAUSE_INFINITY;
        MUST_PUSH(&result->rows,
                  (struct divergence_row){rank, seen->role == STF_GAVE ? own : CAUSE_RECEIVED,
                                          first.difference, 0, seen->call, time_of(&first), -1,
                                          first.element, first.calls == 0});
        if (seen->role == STF_GAVE)
            first_given = MIN(first_given, time_of(&first));
    }
    /* A file can hold one, and a sum can overflow. Else one that is got early shows only a clock's
     * error. */
    for (struct divergence_row *row = result->rows.items;
         row < result->rows.items + result->rows.count; row++) {
        const struct fingerprint *seen = &row->difference.seen[0];
        if (row->cause != CAUSE_RECEIVED || row->order > first_given)
            continue;
        if (seen->record == STF_IO)
            row->cause = CAUSE_FILE;
        else if (first_given != INT64_MAX)
            row->order = first_given + 1;
        else if (seen->flags & STF_REDUCED)
            row->cause = CAUSE_REDUCTION;
    }
}

bool not_finite_find(struct trace *trace, const char *const *ignored, struct divergence *result,
                     char **error)
{
    *result = (struct divergence){.traces = {trace}};
    if (!divergence_has_fingerprints(trace, error))
        return false;
    struct search search = {{ignored, {0}},
                            must_allocate(trace->threads.count, sizeof *search.threads)};
    cursors_run(trace, "searching", search_thread, &search);
    add_rows(trace, search.threads, result);
    divergence_finish(result, (struct trace *const[]){trace, NULL});
    struct sighting sentinel = {0};
    uint64_t unread = 0, on_device = 0;
    for (size_t i = 0; i < trace->threads.count; i++) {
        result->compared += search.threads[i].searched;
        unread += search.threads[i].unread;
        on_device += search.threads[i].on_device;
        keep_earlier(&sentinel, &search.threads[i].sentinel);
        if (result->rows.count > 0 &&
            time_of(&search.threads[i].early[STF_GAVE]) < result->rows.items->order)
            keep_earlier(&sentinel, &search.threads[i].early[STF_GAVE]);
    }
    const struct counted_call *call = &sentinel.difference.seen[0].call;
    if (sentinel.exists)
        trace_note(trace, NOTE_REMARK,
                   "NaNs or infinities that were there from a path's start were taken for "
                   "sentinels, first on rank %u in %s at %s",
                   trace->threads.items[sentinel.difference.thread].rank,
                   trace->functions.items[call->function].name,
                   trace->sites.items[call->site].short_location);
    divergence_note_unread(trace, unread, on_device);
    divergence_note_unused(trace, ignored);
    free(search.threads);
    return true;
}
