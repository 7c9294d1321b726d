/* Answers about several traces. */
#include "analyzer/model/ending.h"
#include "analyzer/summary/scaling.h"
#include "viewer/answers.h"

enum {
    MOST_PATHS = 20
};

void answer_compare(struct vt_json *json, const char *key, const struct question *question)
{
    struct comparison comparison = {0};
    for (int side = 0; side < 2; side++)
        compare_add(&comparison, side, question->traces->all.items[side],
                    &question->selections[side], question->compared);
    vt_json_open(json, key, '{');
    char *verdict = compare_verdict(&comparison);
    vt_json_text(json, "verdict", verdict);
    free(verdict);
    vt_json_open(json, "runtimes", '[');
    VT_JSON_ROW(json, comparison.sides[0].runtime, comparison.sides[1].runtime);
    vt_json_close(json, ']');
    vt_json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(comparison.rows.count, question->most_rows); i++) {
        const struct comparison_row *row = &comparison.rows.items[i];
        vt_json_open(json, NULL, '{');
        vt_json_text(json, "name", row->name);
        vt_json_real(json, "callsA", row->sides[0].count);
        vt_json_real(json, "callsB", row->sides[1].count);
        vt_json_integer(json, "a", row->sides[0].time);
        vt_json_integer(json, "b", row->sides[1].time);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    compare_release(&comparison);
}

static void put_run(struct vt_json *json, const struct trace *trace, const struct scaling_run *run)
{
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "name", run->name);
    vt_json_flag(json, "normal", ending_all_normal(trace));
    vt_json_integer(json, "ranks", (int64_t)run->ranks);
    vt_json_integer(json, "runtime", run->efficiency.runtime);
    vt_json_real(json, "speedup", run->speedup);
    vt_json_real(json, "ideal", run->speedup / run->scaling);
    vt_json_real(json, "scaling", run->scaling);
    vt_json_real(json, "computation", run->computation_scaling);
    vt_json_real(json, "loadBalance", run->efficiency.load_balance);
    vt_json_real(json, "serialisation", run->efficiency.serialisation);
    vt_json_real(json, "transfer", run->efficiency.transfer);
    vt_json_close(json, '}');
}

static void put_path(struct vt_json *json, const struct scaling *scaling,
                     const struct scaling_path *path)
{
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "name", path->function);
    vt_json_text(json, "routine", path->short_routine);
    vt_json_text(json, "path", path->brief_path);
    vt_json_integer(json, "lost", path->lost);
    vt_json_open(json, "times", '[');
    for (size_t i = 0; i < scaling->runs.count; i++)
        vt_json_integer(json, NULL, path->times.items[scaling->runs.items[i].added]);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

void answer_scaling(struct vt_json *json, const char *key, const struct question *question)
{
    struct trace *const *traces = question->traces->all.items;
    struct scaling scaling = {.is_weak = question->is_weak};
    for (size_t i = 0; i < question->traces->all.count; i++)
        scaling_add(&scaling, traces[i], &question->selections[i]);
    scaling_finish(&scaling);
    vt_json_open(json, key, '{');
    vt_json_open(json, "runs", '[');
    for (size_t i = 0; i < scaling.runs.count; i++)
        put_run(json, traces[scaling.runs.items[i].added], &scaling.runs.items[i]);
    vt_json_close(json, ']');
    vt_json_integer(json, "total", (int64_t)scaling.paths.count);
    vt_json_open(json, "paths", '[');
    for (size_t i = 0; i < MIN(scaling.paths.count, MOST_PATHS); i++)
        put_path(json, &scaling, &scaling.paths.items[i]);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    scaling_release(&scaling);
}
