/* A thread's bins come from the pyramid where that is fine enough, and else from its events. */
#include "viewer/answers.h"
#include "viewer/sketch_team.h"

enum {
    WHOLE_BIN = 10000,   /* what the time of a thread's bin is counted in */
    RECORDS_PER_SPAN = 8 /* with more than this for each span allowed, none is looked for */
};

enum origin {
    UNUSED,
    FROM_PYRAMID,
    FROM_EVENTS,
    WITH_SPANS
};

struct scene {
    const struct question *question;
    const struct trace *trace;
    struct grid grid;
    uint8_t *origins;        /* by thread */
    struct sketch *sketches; /* likewise */
    VT_ARRAY(uint32_t) members;
    VT_ARRAY(bool) used; /* by state */
    bin_sums sums;       /* of the bands without spans, whose bins are numbered throughout */
    size_t sums_put;
};

static void add_members(struct scene *scene, const struct process *process, enum stf_role role)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        if (process->threads[i].role == role)
            MUST_PUSH(&scene->members, process->threads[i].index);
    }
}

/* A node or the job stands for its processes' threads, or the GPU queues of one that has none. */
static void find_members(struct scene *scene, struct band band)
{
    const struct trace *trace = scene->trace;
    scene->members.count = 0;
    if (band.level == 't') {
        MUST_PUSH(&scene->members, band.first);
        return;
    }
    size_t end = band.level == 'r' ? band.first + 1 : trace->processes.count;
    for (size_t rank = band.first; rank < end; rank++) {
        const struct process *process = &trace->processes.items[rank];
        if ((band.level == 'n' && process->node != band.first) ||
            !selection_has_rank(&scene->question->selection, (int64_t)rank))
            continue;
        size_t before = scene->members.count;
        add_members(scene, process, STF_ROLE_THREAD);
        if (scene->members.count == before)
            add_members(scene, process, STF_ROLE_GPU);
    }
}

/* Counts only the blocks that lie wholly in the interval. */
static bool may_have_spans(const struct scene *scene, uint32_t thread)
{
    const struct question *question = scene->question;
    if (!trace_reads_rank(scene->trace, scene->trace->threads.items[thread].rank))
        return false;
    const struct bookmarks *marks = &scene->trace->bookmarks[thread];
    size_t first = bookmarks_before(marks, question->selection.start);
    size_t end = bookmarks_before(marks, question_end(question));
    return end <= first + 1 ||
           pyramid_weight(scene->trace->threads.items[thread].blocks + first, end - first - 1) <=
               question->most_spans * RECORDS_PER_SPAN;
}

static void plan_scene(struct scene *scene)
{
    const struct question *question = scene->question;
    unsigned base = question->model->pyramid.grid.shift;
    int64_t start = question->selection.start;
    scene->grid = grid_covering(start, question_end(question), question->bins, 0);
    bool filtered = filter_restricts(question->selection.filter, FILTER_FUNCTIONS);
    bool coarse = scene->grid.shift >= base && !filtered;
    for (size_t i = 0; i < question->bands.count; i++) {
        find_members(scene, question->bands.items[i]);
        for (size_t j = 0; j < scene->members.count; j++) {
            uint32_t thread = scene->members.items[j];
            bool alone = question->bands.items[i].level == 't' && question->most_spans > 0;
            enum origin origin = alone && (filtered || may_have_spans(scene, thread)) ? WITH_SPANS
                                 : coarse                                             ? FROM_PYRAMID
                                                                                      : FROM_EVENTS;
            scene->origins[thread] = MAX(scene->origins[thread], origin);
        }
    }
}

static void sketch_thread(struct cursor *cursor, void *context)
{
    const struct scene *scene = context;
    const struct question *question = scene->question;
    enum origin origin = scene->origins[cursor->thread->index];
    if (origin >= FROM_EVENTS)
        scene->sketches[cursor->thread->index] =
            sweep_run(cursor, &(struct sweep_plan){model_sweep_states(question->model),
                                                   question->selection.filter, scene->grid,
                                                   origin == WITH_SPANS ? question->most_spans : 0,
                                                   question->with_pieces});
}

static void use_state(struct scene *scene, uint32_t state)
{
    MUST_RESERVE(&scene->used, (size_t)state + 1);
    scene->used.items[state] = true;
}

static bool is_tagged(const struct scene *scene, uint32_t thread, uint32_t function, int64_t time)
{
    const struct selection tag = {.filter = scene->question->tag};
    return filter_restricts(tag.filter, FILTER_FUNCTIONS) &&
           function < scene->trace->functions.count &&
           selection_shows_call(&tag, scene->trace, scene->trace->threads.items[thread].rank,
                                function, time);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Each row has the distance from the end of the piece before, the state, the length, and the part
 * of that which went to others. A length of 0 stands for "up to the next start or end of a span",
 * which is true of nearly all, and compresses to nothing. */
static void put_pieces(struct vt_json *json, struct scene *scene, const struct sketch *sketch)
{
    VT_ARRAY(int64_t) edges = {0};
    for (size_t i = 0; i < sketch->spans.count; i++) {
        MUST_PUSH(&edges, sketch->spans.items[i].start);
        MUST_PUSH(&edges, sketch->spans.items[i].end);
    }
    MUST_PUSH(&edges, INT64_MAX);
    SORT_ARRAY(&edges, compare_times);
    const int64_t *edge = edges.items;
    int64_t before = 0;
    vt_json_open(json, "pieces", '[');
    for (size_t i = 0; i < sketch->pieces.count; i++) {
        const struct piece *piece = &sketch->pieces.items[i];
        int64_t length = piece->end - piece->start;
        while (*edge <= piece->start)
            edge++;
        use_state(scene, piece->state);
        VT_JSON_ROW(json, piece->start - before, piece->state, *edge == piece->end ? 0 : length,
                    length - piece->time);
        before = piece->end;
    }
    vt_json_close(json, ']');
    free(edges.items);
}

static void put_spans(struct vt_json *json, struct scene *scene, uint32_t thread)
{
    const struct sketch *sketch = &scene->sketches[thread];
    int64_t before = 0;
    vt_json_open(json, "spans", '[');
    for (size_t i = 0; i < sketch->spans.count; i++) {
        const struct span *span = &sketch->spans.items[i];
        use_state(scene, span->state);
        VT_JSON_ROW(json, span->start - before, span->end - span->start, span->state, span->site,
                    span->level, span->form, span->calls, span->busy,
                    is_tagged(scene, thread, span->function, span->start));
        before = span->start;
    }
    vt_json_close(json, ']');
    const struct thread *own = &scene->trace->threads.items[thread];
    vt_json_open(json, "alive", '[');
    if (sketch->has_user_code)
        VT_JSON_ROW(json, own->first, own->last);
    vt_json_close(json, ']');
    if (scene->question->with_pieces)
        put_pieces(json, scene, sketch);
}

/* A bin's part is tagged if it would be for any member. */
static bool part_is_tagged(const struct scene *scene, uint32_t state, int64_t time)
{
    struct states *states = &scene->question->model->states;
    pthread_mutex_lock(&states->lock);
    uint32_t function = states->all.items[state].function;
    pthread_mutex_unlock(&states->lock);
    for (size_t i = 0; i < scene->members.count; i++) {
        if (is_tagged(scene, scene->members.items[i], function, time))
            return true;
    }
    return false;
}

static bool has_spans(const struct scene *scene, struct band band)
{
    return band.level == 't' && scene->sketches[band.first].has_spans;
}

/* Each process adds up the strips of its own threads. */
static void add_up_bands(struct scene *scene)
{
    const struct question *question = scene->question;
    const struct trace *trace = scene->trace;
    struct grid grid = scene->grid;
    VT_ARRAY(const struct strip *) strips = {0};
    for (size_t band = 0; band < question->bands.count; band++) {
        if (has_spans(scene, question->bands.items[band]))
            continue;
        find_members(scene, question->bands.items[band]);
        strips.count = 0;
        for (size_t i = 0; i < scene->members.count; i++) {
            uint32_t thread = scene->members.items[i];
            if (trace_reads_rank(trace, trace->threads.items[thread].rank))
                MUST_PUSH(&strips,
                          scene->origins[thread] >= FROM_EVENTS
                              ? &scene->sketches[thread].strip
                              : pyramid_strip(&question->model->pyramid, thread, grid.shift));
        }
        strips_add_up(strips.items, strips.count, grid, band * (size_t)grid.count, &scene->sums);
    }
    free(strips.items);
    sketch_team_gather_sums(trace->team, &scene->sums, question->bands.count * (size_t)grid.count);
}

/* Each bin is its number of parts, then each part's state and share. A tagged share is negative. */
static void put_bins(struct vt_json *json, struct scene *scene, size_t band)
{
    const struct question *question = scene->question;
    struct grid grid = scene->grid;
    struct strip sum =
        strip_of_sums(&scene->sums, &scene->sums_put, grid, band * (size_t)grid.count);
    double scale = WHOLE_BIN / (double)((int64_t)1 << grid.shift);
    vt_json_open(json, "bins", '[');
    for (size_t bin = 0; bin < sum.ends.count; bin++) {
        size_t first = strip_bin_start(&sum, bin);
        vt_json_integer(json, NULL, (int64_t)(sum.ends.items[bin] - first));
        for (size_t i = first; i < sum.ends.items[bin]; i++) {
            const struct part *part = &sum.parts.items[i];
            int64_t share = MAX((int64_t)(part->time * scale + 0.5), 1);
            bool tagged =
                question->tag != NULL &&
                part_is_tagged(scene, part->state, (grid.first + (int64_t)bin) << grid.shift);
            use_state(scene, part->state);
            VT_JSON_ROW(json, part->state, tagged ? -share : share);
        }
    }
    vt_json_close(json, ']');
    strip_release(&sum);
}

static void put_states(struct vt_json *json, struct scene *scene)
{
    struct states *states = &scene->question->model->states;
    use_state(scene, STATE_USER_CODE);
    vt_json_open(json, "states", '[');
    pthread_mutex_lock(&states->lock);
    for (size_t i = MIN(scene->used.capacity, states->all.count); i-- > 1;) {
        const struct state *state = &states->all.items[i];
        if (!scene->used.items[i])
            continue;
        scene->used.items[state->parent] = true;
        VT_JSON_ROW(json, (int64_t)i, state->parent, state->function, state->colour);
    }
    pthread_mutex_unlock(&states->lock);
    vt_json_close(json, ']');
}

void answer_scene(struct vt_json *json, const char *key, const struct question *question)
{
    struct trace *trace = question->model->trace;
    struct scene scene = {.question = question,
                          .trace = trace,
                          .origins = must_allocate(trace->threads.count, sizeof *scene.origins),
                          .sketches = must_allocate(trace->threads.count, sizeof *scene.sketches)};
    plan_scene(&scene);
    cursors_run(trace, "drawing", sketch_thread, &scene);
    size_t bands = model_gather(question->model, scene.sketches) ? question->bands.count : 0;
    add_up_bands(&scene);

    vt_json_open(json, key, '{');
    vt_json_integer(json, "origin", scene.grid.first << scene.grid.shift);
    vt_json_integer(json, "step", (int64_t)1 << scene.grid.shift);
    vt_json_open(json, "bands", '[');
    for (size_t i = 0; i < bands; i++) {
        struct band band = question->bands.items[i];
        char name[16];
        snprintf(name, sizeof name, "%c%u", band.level, band.first);
        find_members(&scene, band);
        vt_json_open(json, NULL, '{');
        vt_json_text(json, "key", name);
        vt_json_integer(json, "members", (int64_t)scene.members.count);
        if (has_spans(&scene, band))
            put_spans(json, &scene, band.first);
        else
            put_bins(json, &scene, i);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    put_states(json, &scene);
    vt_json_close(json, '}');

    for (size_t i = 0; i < trace->threads.count; i++)
        sketch_release(&scene.sketches[i]);
    free(scene.sketches);
    free(scene.origins);
    free(scene.members.items);
    free(scene.used.items);
    free(scene.sums.items);
}
