#include "analyzer/summary/scaling.h"

#include "analyzer/model/site_text.h"
#include "util/must.h"

#include <math.h>

enum {
    ABSENT = -1,
    SMALLEST_PART = 100
};

struct adding {
    struct scaling *scaling;
    const struct trace *trace;
    struct vt_map positions; /* of the paths, by this trace's function and site */
};

/* The levels inside a library count: they are all that tells its work apart. */
static uint32_t level_of(const struct trace *trace, uint32_t site)
{
    const struct site *innermost = &trace->sites.items[site];
    return innermost->owner == SITE_LIBRARY ? site : innermost->own;
}

static size_t find_path(const struct adding *adding, uint32_t function, uint32_t site)
{
    struct scaling *scaling = adding->scaling;
    const struct trace *trace = adding->trace;
    const char *name = trace->functions.items[function].name;
    const struct site *own = &trace->sites.items[trace->sites.items[site].own];
    char *path = site_text_path(trace, level_of(trace, site), PATH_WHOLE);
    size_t position = must_index(&scaling->positions, vt_hash_text(vt_hash_text(0, name), path),
                                 scaling->paths.count);
    if (position < scaling->paths.count) {
        free(path);
        return position;
    }
    MUST_PUSH(&scaling->paths,
              (struct scaling_path){must_format("%s", name), must_format("%s", own->level),
                                    must_format("%s", own->short_level), path,
                                    site_text_path(trace, level_of(trace, site), PATH_BRIEF),
                                    .is_user_code = function == FUNCTION_USER_CODE});
    return position;
}

static void pad(struct scaling_path *path, size_t runs)
{
    while (path->times.count < runs)
        MUST_PUSH(&path->times, ABSENT);
}

static void add_time(struct adding *adding, uint32_t function, uint32_t site, int64_t time)
{
    uint64_t key = (uint64_t)function << 32 | site;
    if (vt_map_find(&adding->positions, key) == NULL)
        must_index(&adding->positions, key, find_path(adding, function, site));
    struct scaling_path *path =
        &adding->scaling->paths.items[must_index(&adding->positions, key, 0)];
    size_t run = adding->scaling->runs.count;
    pad(path, run + 1);
    path->times.items[run] = MAX(path->times.items[run], 0) + time;
}

/* The runtime leaves out MPI_Init and MPI_Finalize, and all before and after them. */
static bool is_in_runtime(const struct trace *trace, const struct place *place, const bool *starts)
{
    if (place->function == PLACE_OVERHEAD || starts[place->site])
        return false;
    return causality_role_of(&trace->functions.items[place->function]) != ROLE_FINALIZE;
}

void scaling_add(struct scaling *scaling, struct trace *trace, const struct selection *selection)
{
    struct waits waits = waits_compute(trace, selection, NULL);
    struct adding adding = {scaling, trace, {0}};
    bool *starts = must_allocate(trace->sites.count, sizeof *starts);
    for (size_t i = 1; i < waits.places.count; i++) {
        const struct place *place = &waits.places.items[i];
        starts[place->site] |=
            place->site != 0 && place->function != PLACE_OVERHEAD &&
            causality_role_of(&trace->functions.items[place->function]) == ROLE_INIT;
    }
    for (size_t i = 1; i < waits.places.count; i++) {
        const struct place *place = &waits.places.items[i];
        if (selection_has_rank(selection, place->rank) && is_in_runtime(trace, place, starts))
            add_time(&adding, place->function, place->site, place->time);
    }
    for (size_t i = 0; i < waits.rows.count; i++)
        add_time(&adding, waits.rows.items[i].function, waits.rows.items[i].site,
                 waits.rows.items[i].time);

    struct scaling_run run = {must_format("%s", trace->path), scaling->runs.count,
                              waits.efficiency.ranks.count, .efficiency = waits.efficiency};
    run.efficiency.ranks = (__typeof__(run.efficiency.ranks)){0};
    for (size_t i = 0; i < run.ranks; i++)
        run.computation += waits.efficiency.ranks.items[i].computation;
    MUST_PUSH(&scaling->runs, run);
    for (size_t i = 0; i < scaling->paths.count; i++) {
        struct scaling_path *path = &scaling->paths.items[i];
        pad(path, scaling->runs.count);
        if (path->times.items[run.added] > 0)
            path->times.items[run.added] /= (int64_t)MAX(run.ranks, 1);
    }
    free(starts);
    vt_map_clear(&adding.positions);
    waits_release(&waits);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* The factor by which a rank's time should shrink from one run to another. */
static double ideal_speedup(const struct scaling *scaling, const struct scaling_run *from,
                            const struct scaling_run *to)
{
    return scaling->is_weak ? 1 : (double)MAX(to->ranks, 1) / (double)MAX(from->ranks, 1);
}

/* Where a run lacks a call, the code before it counts for a later one. So that code is measured
 * against the first run that has it. */
static int64_t loss_of(const struct scaling *scaling, const struct scaling_path *path)
{
    const struct scaling_run *base = scaling->runs.items;
    const struct scaling_run *last = base + scaling->runs.count - 1;
    while (path->is_user_code && base < last && path->times.items[base->added] == ABSENT)
        base++;
    return path->times.items[last->added] - time_scale(MAX(path->times.items[base->added], 0),
                                                       1 / ideal_speedup(scaling, base, last));
}

static int compare_runs(const void *left, const void *right)
{
    const struct scaling_run *a = left;
    const struct scaling_run *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->ranks, b->ranks), COMPARE(a->added, b->added));
}

static int compare_paths(const void *left, const void *right)
{
    const struct scaling_path *a = left;
    const struct scaling_path *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->lost, a->lost), strcmp(a->path, b->path),
                            strcmp(a->function, b->function));
}

static void release_path(const struct scaling_path *path)
{
    void *parts[] = {path->function, path->routine,    path->short_routine,
                     path->path,     path->brief_path, path->times.items};
    for (size_t i = 0; i < VT_COUNT_OF(parts); i++)
        free(parts[i]);
}

void scaling_finish(struct scaling *scaling)
{
    SORT_ARRAY(&scaling->runs, compare_runs);
    const struct scaling_run *base = scaling->runs.items;
    int64_t runtime = 0;
    for (size_t i = 0; i < scaling->runs.count; i++) {
        struct scaling_run *run = &scaling->runs.items[i];
        double ideal = ideal_speedup(scaling, base, run);
        runtime = run->efficiency.runtime;
        run->speedup = ratio((double)base->efficiency.runtime, (double)runtime);
        run->scaling = run->speedup / ideal;
        run->computation_scaling =
            ratio(ratio((double)base->computation, (double)base->ranks) / ideal,
                  ratio((double)run->computation, (double)run->ranks));
    }
    size_t kept = 0;
    for (size_t i = 0; i < scaling->paths.count; i++) {
        struct scaling_path *path = &scaling->paths.items[i];
        path->lost = loss_of(scaling, path);
        if (path->lost > 0 && path->lost >= runtime / SMALLEST_PART)
            scaling->paths.items[kept++] = *path;
        else
            release_path(path);
    }
    scaling->paths.count = kept;
    SORT_ARRAY(&scaling->paths, compare_paths);
}

void scaling_release(struct scaling *scaling)
{
    for (size_t i = 0; i < scaling->runs.count; i++)
        free(scaling->runs.items[i].name);
    for (size_t i = 0; i < scaling->paths.count; i++)
        release_path(&scaling->paths.items[i]);
    free(scaling->runs.items);
    free(scaling->paths.items);
    vt_map_clear(&scaling->positions);
}
