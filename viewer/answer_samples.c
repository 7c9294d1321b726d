#include "analyzer/samples/samples.h"
#include "viewer/answers.h"

enum {
    MOST_SPOTS = 200
};

static void put_spot(struct vt_json *json, const struct question *question,
                     const struct hot_spot *spot, bool is_line)
{
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "function", spot->at.function);
    vt_json_text(json, "module", basename(spot->at.module));
    vt_json_text(json, "file", spot->at.file);
    vt_json_integer(json, "line", spot->at.line);
    vt_json_flag(json, "gpu", spot->at.on_gpu);
    vt_json_integer(json, "count", spot->count);
    vt_json_integer(json, "inMpi", spot->in_mpi);
    vt_json_open(json, "stalls", '[');
    for (size_t i = 0; i < spot->stalls.count; i++) {
        vt_json_open(json, NULL, '[');
        vt_json_text(json, NULL, spot->stalls.items[i].reason);
        vt_json_integer(json, NULL, spot->stalls.items[i].count);
        vt_json_close(json, ']');
    }
    vt_json_close(json, ']');
    if (is_line && question->context > 0)
        source_put(json, "listing", spot->at.file, spot->at.line, question->context);
    vt_json_close(json, '}');
}

static void put_spots(struct vt_json *json, const char *key, const struct question *question,
                      enum sample_grouping grouping)
{
    struct hot_spots spots = samples_compute(
        question->model->trace, &question->selection,
        &(struct sample_query){grouping, .only_user_code = question->only_user_code});
    vt_json_open(json, key, '{');
    vt_json_integer(json, "total", spots.total);
    vt_json_integer(json, "places", (int64_t)spots.rows.count);
    vt_json_open(json, "spots", '[');
    for (size_t i = 0; i < MIN(spots.rows.count, MIN(question->most_rows, MOST_SPOTS)); i++)
        put_spot(json, question, &spots.rows.items[i], grouping == SAMPLES_BY_LINE);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    samples_release(&spots);
}

void answer_samples(struct vt_json *json, const char *key, const struct question *question)
{
    vt_json_open(json, key, '{');
    put_spots(json, "functions", question, SAMPLES_BY_FUNCTION);
    put_spots(json, "lines", question, SAMPLES_BY_LINE);
    vt_json_close(json, '}');
}
