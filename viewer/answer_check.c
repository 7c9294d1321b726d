/* Reads what the user has typed with the parsers of the command line. */
#include "viewer/answers.h"

/* Frees `words`, which go on from the name of the field. */
static void put_words(struct vt_json *json, const char *key, const char *field, char *words)
{
    char *sentence = must_format("%s %s", field, words);
    vt_json_text(json, key, sentence);
    free(sentence);
    free(words);
}

static void check_time(struct vt_json *json, const struct question *question)
{
    int64_t time = 0;
    char *error = NULL;
    if (selection_parse_time(question->text, &time, &error))
        vt_json_integer(json, "time", time);
    else
        put_words(json, "error", question->field, error);
}

static void check_ranks(struct vt_json *json, const struct question *question)
{
    const struct traces *traces = question->traces;
    char *error = NULL;
    vt_json_open(json, "ranks", '[');
    for (size_t i = 0; error == NULL && i < traces->all.count; i++) {
        const struct trace *trace = traces->all.items[i];
        bool *ranks = traces_parse_ranks(traces, trace, question->text, &error);
        vt_json_open(json, NULL, '[');
        for (size_t rank = 0; ranks != NULL && rank < trace->processes.count; rank++) {
            if (ranks[rank])
                vt_json_integer(json, NULL, (int64_t)rank);
        }
        vt_json_close(json, ']');
        free(ranks);
    }
    vt_json_close(json, ']');
    if (error != NULL)
        put_words(json, "error", question->field, error);
}

static void check_filter(struct vt_json *json, const struct question *question)
{
    struct filter_error error;
    struct filter *filter = filter_parse(question->text, &error);
    if (filter == NULL) {
        char *sentence =
            must_format("%s, column %zu: %s", question->field, error.column, error.message);
        vt_json_text(json, "error", sentence);
        vt_json_integer(json, "column", (int64_t)error.column);
        free(sentence);
        return;
    }
    char *unknown = filter_find_unknown_name(filter, question->model->trace);
    if (unknown != NULL)
        put_words(json, "warning", question->field, unknown);
    filter_free(filter);
}

void answer_check(struct vt_json *json, const char *key, const struct question *question)
{
    vt_json_open(json, key, '{');
    if (strcmp(question->field, "start") == 0 || strcmp(question->field, "end") == 0)
        check_time(json, question);
    else if (strcmp(question->field, "ranks") == 0)
        check_ranks(json, question);
    else
        check_filter(json, question);
    vt_json_close(json, '}');
}
