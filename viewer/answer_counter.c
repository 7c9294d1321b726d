#include "viewer/answers.h"

struct plot {
    const struct question *question;
    struct grid grid;
    struct sketch *sketches; /* by thread, with one curve or none */
};

static const struct curve *curve_in(const struct sketch *sketch, int64_t counter)
{
    for (size_t i = 0; i < sketch->curves.count; i++) {
        if (sketch->curves.items[i].counter == counter)
            return &sketch->curves.items[i];
    }
    return NULL;
}

/* A curve needs its nearest point on either side of the interval, and of the two sources the one
 * from the events is the nearer. */
static void plot_thread(struct cursor *cursor, void *context)
{
    const struct plot *plot = context;
    const struct question *question = plot->question;
    struct model *model = question->model;
    const struct curve *stored =
        curve_in(&model->pyramid.threads[cursor->thread->index].base, question->counter);
    if (stored == NULL || !selection_has_rank(&question->selection, cursor->thread->rank))
        return;
    struct sketch sketch = {0};
    if (stored->thinned && plot->grid.shift < model->pyramid.grid.shift)
        sketch =
            sweep_run(cursor, &(struct sweep_plan){model_sweep_states(model), .grid = plot->grid});
    const struct curve *read = curve_in(&sketch, question->counter);
    const struct curve *source = read ? read : stored;
    size_t first = curve_before(source, question->selection.start);
    size_t end = curve_before(source, question_end(question));
    struct sketch *result = &plot->sketches[cursor->thread->index];
    MUST_PUSH(&result->curves, (struct curve){0});
    struct curve *curve = result->curves.items;

    size_t before = curve_before(stored, question->selection.start);
    if (first > 0 || before > 0)
        MUST_PUSH(&curve->points,
                  first > 0 ? source->points.items[first - 1] : stored->points.items[before - 1]);
    for (size_t i = first; i < end; i++)
        curve_add(curve, source->points.items[i], plot->grid.shift);
    size_t after = curve_before(stored, question_end(question));
    if (end < source->points.count || after < stored->points.count)
        MUST_PUSH(&curve->points, end < source->points.count ? source->points.items[end]
                                                             : stored->points.items[after]);
    sketch_release(&sketch);
}

void answer_counter(struct vt_json *json, const char *key, const struct question *question)
{
    struct trace *trace = question->model->trace;
    struct plot plot = {
        question,
        grid_covering(question->selection.start, question_end(question), question->bins, 0),
        must_allocate(trace->threads.count, sizeof *plot.sketches)};
    cursors_run(trace, NULL, plot_thread, &plot);
    model_gather(question->model, plot.sketches);
    vt_json_open(json, key, '[');
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct curve *curve = plot.sketches[i].curves.items;
        if (curve == NULL || curve->points.count == 0)
            continue;
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "thread", (int64_t)i);
        vt_json_open(json, "points", '[');
        for (size_t j = 0; j < curve->points.count; j++) {
            vt_json_integer(json, NULL, curve->points.items[j].time);
            vt_json_real(json, NULL, curve->points.items[j].value);
        }
        vt_json_close(json, ']');
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    for (size_t i = 0; i < trace->threads.count; i++)
        sketch_release(&plot.sketches[i]);
    free(plot.sketches);
}
