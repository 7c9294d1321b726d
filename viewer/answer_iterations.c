/* The steps of the main loop. They are always found in the whole run, so that they keep their
 * numbers; the interval only chooses among them. */
#include "analyzer/iterations/iterations.h"
#include "viewer/answers.h"

enum {
    MOST_COLUMNS = 512,
    MOST_MAP_ROWS = 64,
    CELLS_PER_ROW_ALLOWED = 2, /* of question->most_rows */
    MOST_RANK_STEPS = 1 << 22, /* which bounds the memory */
    UNKNOWN = -1
};

/* What some ranks did in a step, or in the mean of several. */
struct tally {
    size_t cell; /* of the map, row by row */
    int64_t mpi, outside;
    struct longest {
        int64_t time, rank;
    } longest_outside, longest_wait;
};

static const struct tally no_ranks = {.longest_outside.time = INT64_MIN,
                                      .longest_wait.time = INT64_MIN};

struct map {
    const struct question *question;
    const struct iterations *exact; /* or NULL */
    int64_t total;                  /* steps in the interval */
    pass_groups columns;
    id_list ranks;
    size_t stride; /* ranks in a row */
    size_t rows;
    struct tally *cells;
};

/* From the thread's bins, each of which counts as far as it lies in the interval. */
static int64_t estimate_mpi(struct model *model, size_t thread, int64_t start, int64_t end)
{
    const struct trace *trace = model->trace;
    const struct strip *strip = &model->pyramid.threads[thread].base.strip;
    unsigned shift = strip->grid.shift;
    const struct selection interval = {.start = start, .end = end};
    int64_t time = 0;
    pthread_mutex_lock(&model->states.lock);
    for (int64_t bin = start >> shift; bin <= end >> shift && (size_t)bin < strip->ends.count;
         bin++) {
        for (size_t i = strip_bin_start(strip, (size_t)bin); i < strip->ends.items[bin]; i++) {
            const struct part *part = &strip->parts.items[i];
            uint32_t function = model->states.all.items[part->state].function;
            if (function < trace->functions.count && trace->functions.items[function].is_mpi)
                time += selection_share(&interval, (int64_t)part->time, bin << shift,
                                        (int64_t)1 << shift);
        }
    }
    pthread_mutex_unlock(&model->states.lock);
    return time;
}

static struct rank_step part_of(const struct map *map, uint32_t rank,
                                const struct pass_group *passes)
{
    if (map->exact != NULL)
        return map->exact->ranks[rank][passes->first];
    struct model *model = map->question->model;
    int64_t mpi = estimate_mpi(model, model->trace->processes.items[rank].threads->index,
                               passes->start, passes->end);
    return (struct rank_step){.mpi = mpi / passes->count,
                              .wait = UNKNOWN,
                              .outside = MAX(passes->end - passes->start - mpi, 0) / passes->count};
}

static void add_tally(struct tally *sum, const struct tally *later)
{
    sum->mpi += later->mpi;
    sum->outside += later->outside;
    if (later->longest_outside.time > sum->longest_outside.time)
        sum->longest_outside = later->longest_outside;
    if (later->longest_wait.time > sum->longest_wait.time)
        sum->longest_wait = later->longest_wait;
}

/* Process 0 has the exact figures of all ranks, but each process the bins of its own. */
static void fill_cells(struct map *map)
{
    const struct trace *trace = map->question->model->trace;
    size_t columns = map->columns.count;
    VT_ARRAY(struct tally) tallies = {0};
    for (size_t i = 0; i < map->ranks.count && columns > 0; i++) {
        uint32_t rank = map->ranks.items[i];
        size_t first = i / map->stride * columns;
        if (map->exact != NULL ? trace->team->index > 0 : !trace_reads_rank(trace, rank))
            continue;
        bool begins_row = tallies.count == 0 || tallies.items[tallies.count - 1].cell < first;
        for (size_t column = 0; column < columns; column++) {
            struct rank_step part = part_of(map, rank, &map->columns.items[column]);
            struct tally tally = {
                first + column, part.mpi, part.outside, {part.outside, rank}, {part.wait, rank}};
            if (begins_row)
                MUST_PUSH(&tallies, tally);
            else
                add_tally(&tallies.items[tallies.count - columns + column], &tally);
        }
    }
    VT_TEAM_GATHER(trace->team, &tallies);
    map->cells = must_allocate(map->rows * columns, sizeof *map->cells);
    for (size_t i = 0; i < map->rows * columns; i++)
        map->cells[i] = no_ranks;
    for (size_t i = 0; i < tallies.count; i++)
        add_tally(&map->cells[tallies.items[i].cell], &tallies.items[i]);
    free(tallies.items);
}

static int64_t mean_length(const struct pass_group *passes)
{
    return (passes->end - passes->start) / passes->count;
}

/* Of too many, each column is the longest of its neighbours. */
static void choose_columns(struct map *map, const pass_groups *groups)
{
    const struct selection *selection = &map->question->selection;
    size_t first = 0;
    size_t end = groups->count;
    while (first < end && groups->items[first].end <= selection->start)
        first++;
    while (first < end && groups->items[end - 1].start >= selection->end)
        end--;
    size_t stride = (end - first + MOST_COLUMNS - 1) / MOST_COLUMNS;
    for (; first < end; first += stride) {
        const struct pass_group *longest = &groups->items[first];
        for (size_t i = first; i < MIN(first + stride, end); i++) {
            map->total += groups->items[i].count;
            if (mean_length(&groups->items[i]) > mean_length(longest))
                longest = &groups->items[i];
        }
        MUST_PUSH(&map->columns, *longest);
    }
}

static void choose_rows(struct map *map)
{
    size_t cells = CELLS_PER_ROW_ALLOWED * map->question->most_rows;
    size_t most = MIN(cells / MAX(map->columns.count, 1) + 1, MOST_MAP_ROWS);
    map->stride = MAX(howmany(map->ranks.count, most), 1);
    map->rows = howmany(map->ranks.count, map->stride);
}

static void put_step(struct vt_json *json, const struct map *map, size_t column)
{
    const struct pass_group *passes = &map->columns.items[column];
    struct tally all = no_ranks;
    for (size_t row = 0; row < map->rows; row++)
        add_tally(&all, &map->cells[row * map->columns.count + column]);
    VT_JSON_ROW(json, passes->first, passes->count, passes->start, passes->end, all.mpi,
                map->exact ? map->exact->steps[passes->first].wait : UNKNOWN, all.outside,
                all.longest_outside.rank);
}

/* Each cell has the longest time outside MPI and its rank, then the longest wait and its rank. */
static void put_row(struct vt_json *json, const struct map *map, size_t row)
{
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "first", map->ranks.items[row * map->stride]);
    vt_json_integer(json, "last",
                    map->ranks.items[MIN((row + 1) * map->stride, map->ranks.count) - 1]);
    vt_json_open(json, "cells", '[');
    for (size_t column = 0; column < map->columns.count; column++) {
        const struct tally *cell = &map->cells[row * map->columns.count + column];
        VT_JSON_ROW(json, cell->longest_outside.time, cell->longest_outside.rank,
                    cell->longest_wait.time, cell->longest_wait.rank);
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

static void put_map(struct vt_json *json, const struct map *map)
{
    vt_json_integer(json, "total", map->total);
    vt_json_flag(json, "estimated", map->exact == NULL);
    vt_json_open(json, "steps", '[');
    for (size_t column = 0; column < map->columns.count; column++)
        put_step(json, map, column);
    vt_json_close(json, ']');
    vt_json_open(json, "rows", '[');
    for (size_t row = 0; row < map->rows; row++)
        put_row(json, map, row);
    vt_json_close(json, ']');
}

void answer_iterations(struct vt_json *json, const char *key, const struct question *question)
{
    struct model *model = question->model;
    struct trace *trace = model->trace;
    model_await(model);
    struct map map = {.question = question};
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        if (selection_has_rank(&question->selection, rank) &&
            trace->processes.items[rank].thread_count > 0)
            MUST_PUSH(&map.ranks, rank);
    }
    struct iterations exact = {0};
    uint64_t own_records = 0;
    for (size_t i = trace->own_threads.first; i < trace->own_threads.end; i++)
        own_records +=
            pyramid_weight(trace->threads.items[i].blocks, trace->threads.items[i].block_count);
    int64_t passes = vt_team_max(trace->team, model->loop.found.passes);
    int64_t records = vt_team_sum(trace->team, (int64_t)own_records);
    if (passes * (int64_t)map.ranks.count <= MOST_RANK_STEPS &&
        (uint64_t)records <= question->most_records) {
        struct selection selection = model->whole;
        selection.ranks = question->selection.ranks;
        exact = iterations_compute(trace, &selection);
        map.exact = &exact;
    }
    const struct main_loop *loop = map.exact != NULL ? &exact.loop : &model->loop;
    if (trace->team->index == 0)
        choose_columns(&map, &loop->groups);
    VT_TEAM_GATHER_ALL(trace->team, &map.columns);
    choose_rows(&map);
    fill_cells(&map);

    char *description = main_loop_describe(trace, loop);
    vt_json_open(json, key, '{');
    vt_json_text(json, "description", description);
    if (trace->team->index == 0)
        put_map(json, &map);
    vt_json_close(json, '}');
    free(description);
    iterations_release(&exact);
    free(map.cells);
    free(map.columns.items);
    free(map.ranks.items);
}

void answer_steps(struct vt_json *json, const char *key, const struct question *question)
{
    model_await(question->model);
    const pass_groups *groups = &question->model->loop.groups;
    vt_json_open(json, key, '[');
    for (size_t i = 0; i < groups->count; i++)
        VT_JSON_ROW(json, groups->items[i].first, groups->items[i].count, groups->items[i].start,
                    groups->items[i].end);
    vt_json_close(json, ']');
}
