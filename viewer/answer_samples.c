#include "analyzer/samples/samples.h"
#include "viewer/answers.h"

enum {
    MOST_SPOTS = 200
};

static void put_spot(struct json *json, const struct question *question,
                     const struct hot_spot *spot, bool is_line)
{
    json_open(json, NULL, '{');
    json_text(json, "function", spot->at.function);
    json_text(json, "module", basename(spot->at.module));
    json_text(json, "file", spot->at.file);
    json_integer(json, "line", spot->at.line);
    json_flag(json, "gpu", spot->at.on_gpu);
    json_integer(json, "count", spot->count);
    json_integer(json, "inMpi", spot->in_mpi);
    json_open(json, "stalls", '[');
    for (size_t i = 0; i < spot->stalls.count; i++) {
        json_open(json, NULL, '[');
        json_text(json, NULL, spot->stalls.items[i].reason);
        json_integer(json, NULL, spot->stalls.items[i].count);
        json_close(json, ']');
    }
    json_close(json, ']');
    if (is_line && question->context > 0)
        source_put(json, "listing", spot->at.file, spot->at.line, question->context);
    json_close(json, '}');
}

static void put_spots(struct json *json, const char *key, const struct question *question,
                      enum sample_grouping grouping)
{
    struct hot_spots spots = samples_compute(
        question->model->trace, &question->selection,
        &(struct sample_query){grouping, .only_user_code = question->only_user_code});
    json_open(json, key, '{');
    json_integer(json, "total", spots.total);
    json_integer(json, "places", (int64_t)spots.rows.count);
    json_open(json, "spots", '[');
    for (size_t i = 0; i < MIN(spots.rows.count, MIN(question->most_rows, MOST_SPOTS)); i++)
        put_spot(json, question, &spots.rows.items[i], grouping == SAMPLES_BY_LINE);
    json_close(json, ']');
    json_close(json, '}');
    samples_release(&spots);
}

void answer_samples(struct json *json, const char *key, const struct question *question)
{
    json_open(json, key, '{');
    put_spots(json, "functions", question, SAMPLES_BY_FUNCTION);
    put_spots(json, "lines", question, SAMPLES_BY_LINE);
    json_close(json, '}');
}
