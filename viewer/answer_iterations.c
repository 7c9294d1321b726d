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

/* A step, or the mean of several. */
struct column {
    struct pass_group passes;
    int64_t mpi, wait, outside; /* summed over ranks */
    int64_t most_outside;
    uint32_t slowest_rank;
};

struct map {
    const struct question *question;
    const struct iterations *exact; /* or NULL */
    int64_t total;                  /* steps in the interval */
    VT_ARRAY(struct column) columns;
    id_list ranks;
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

/* Rank by rank, whose bins then stay in the cache. */
static void sum_columns(struct map *map)
{
    for (size_t i = 0; i < map->ranks.count; i++) {
        for (size_t j = 0; j < map->columns.count; j++) {
            struct column *column = &map->columns.items[j];
            struct rank_step part = part_of(map, map->ranks.items[i], &column->passes);
            column->mpi += part.mpi;
            column->outside += part.outside;
            if (part.outside > column->most_outside)
                column->slowest_rank = map->ranks.items[i];
            column->most_outside = MAX(column->most_outside, part.outside);
        }
    }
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
        MUST_PUSH(
            &map->columns,
            (struct column){*longest,
                            .wait = map->exact ? map->exact->steps[longest->first].wait : UNKNOWN,
                            .most_outside = -1});
    }
    sum_columns(map);
}

/* Each cell has the longest time outside MPI and its rank, then the longest wait and its rank. */
static void put_row(struct vt_json *json, const struct map *map, const uint32_t *ranks,
                    size_t count)
{
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "first", ranks[0]);
    vt_json_integer(json, "last", ranks[count - 1]);
    vt_json_open(json, "cells", '[');
    int64_t(*cells)[4] = must_allocate(map->columns.count, sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        for (size_t column = 0; column < map->columns.count; column++) {
            struct rank_step part = part_of(map, ranks[i], &map->columns.items[column].passes);
            int64_t *cell = cells[column];
            if (i == 0 || part.outside > cell[0]) {
                cell[0] = part.outside;
                cell[1] = ranks[i];
            }
            if (i == 0 || part.wait > cell[2]) {
                cell[2] = part.wait;
                cell[3] = ranks[i];
            }
        }
    }
    for (size_t column = 0; column < map->columns.count; column++)
        vt_json_integers(json, cells[column], VT_COUNT_OF(*cells));
    free(cells);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

static void put_map(struct vt_json *json, const struct map *map)
{
    vt_json_integer(json, "total", map->total);
    vt_json_flag(json, "estimated", map->exact == NULL);
    vt_json_open(json, "steps", '[');
    for (size_t i = 0; i < map->columns.count; i++) {
        const struct column *column = &map->columns.items[i];
        VT_JSON_ROW(json, column->passes.first, column->passes.count, column->passes.start,
                    column->passes.end, column->mpi, column->wait, column->outside,
                    column->slowest_rank);
    }
    vt_json_close(json, ']');
    size_t cells = CELLS_PER_ROW_ALLOWED * map->question->most_rows;
    size_t rows = MIN(cells / MAX(map->columns.count, 1) + 1, MOST_MAP_ROWS);
    size_t stride = (map->ranks.count + rows - 1) / rows;
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < map->ranks.count; i += stride)
        put_row(json, map, &map->ranks.items[i], MIN(stride, map->ranks.count - i));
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

    char *description = main_loop_describe(trace, loop);
    vt_json_open(json, key, '{');
    vt_json_text(json, "description", description);
    put_map(json, &map);
    vt_json_close(json, '}');
    free(description);
    iterations_release(&exact);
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
