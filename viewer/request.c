#include "viewer/request.h"

#include "viewer/answers.h"

enum {
    MOST_BANDS = 512,
    MOST_BINS = 4096,
    MOST_SPANS = 1 << 16, /* of all bands */
    SPANS_PER_BIN = 3,
    MOST_LINKS = 1500,
    LINKS_PER_RANK = 4,
    MOST_ROWS = 20000,
    SOURCE_CONTEXT = 40
};

static const struct route {
    const char *name;
    answer *put;
    bool replays; /* one such runs at a time, which bounds the memory */
} routes[] = {
    {"meta", answer_meta, false},
    {"scene", answer_scene, false},
    {"links", answer_links, false},
    {"counter", answer_counter, false},
    {"summary", answer_summary, true},
    {"profile", answer_profile, false},
    {"traffic", answer_traffic, false},
    {"compare", answer_compare, true},
    {"event", answer_event, false},
    {"find", answer_find, false},
    {"links-from", answer_links_from, false},
    {"waits", answer_waits, false},
    {"check", answer_check, false},
    {"scaling", answer_scaling, true},
    {"iterations", answer_iterations, true},
    {"steps", answer_steps, false},
    {"machine", answer_machine, false},
    {"source", answer_source, false},
    {"samples", answer_samples, false},
};

struct parsing {
    const struct request *request;
    char *error;
};

static VT_PRINTF(2, 3) void fail(struct parsing *parsing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (parsing->error == NULL)
        parsing->error = must_vformat(format, arguments);
    va_end(arguments);
}

static const char *text_of(const struct parsing *parsing, const char *name)
{
    const char *text = parsing->request->parameter(parsing->request->context, name);
    return text ? text : "";
}

/* A whole number from 0 to `most`. */
static int64_t number_of(struct parsing *parsing, const char *name, int64_t most, int64_t fallback)
{
    const char *text = text_of(parsing, name);
    if (*text == '\0')
        return fallback;
    char *end = NULL;
    long long value = strtoll(text, &end, 10);
    if (*end == '\0' && value >= 0 && value <= most)
        return value;
    fail(parsing, "%s must be a whole number from 0 to %lld", name, (long long)most);
    return fallback;
}

static struct filter *filter_of(struct parsing *parsing, const char *name)
{
    const char *text = text_of(parsing, name);
    struct filter_error error;
    struct filter *filter = *text != '\0' ? filter_parse(text, &error) : NULL;
    if (*text != '\0' && filter == NULL)
        fail(parsing, "%s, column %zu: %s", name, error.column, error.message);
    return filter;
}

static bool *ranks_of(struct parsing *parsing, const struct traces *traces, const struct trace *own)
{
    const char *text = text_of(parsing, "ranks");
    if (*text == '\0')
        return NULL;
    char *error = NULL;
    bool *ranks = traces_parse_ranks(traces, own, text, &error);
    if (ranks == NULL)
        fail(parsing, "ranks %s", error);
    free(error);
    return ranks;
}

/* One for each trace. They share the filter. */
static struct selection *selections_of(struct parsing *parsing, const struct traces *traces)
{
    const int64_t latest = (int64_t)1 << 60;
    struct selection common = {number_of(parsing, "start", latest, 0),
                               number_of(parsing, "end", latest, INT64_MAX),
                               .filter = filter_of(parsing, "filter"),
                               .step_region = traces->models[0]->whole.step_region};
    struct selection *selections = must_allocate(traces->all.count, sizeof *selections);
    for (size_t i = 0; i < traces->all.count; i++) {
        selections[i] = common;
        selections[i].ranks = ranks_of(parsing, traces, traces->all.items[i]);
    }
    return selections;
}

/* "j0,n64,r3,t7" */
static void parse_bands(struct parsing *parsing, struct question *question)
{
    const struct trace *trace = question->model->trace;
    const char *at = text_of(parsing, "bands");
    while (*at != '\0' && strchr("jnrt", *at) != NULL && question->bands.count < MOST_BANDS) {
        char *end = NULL;
        unsigned long first = strtoul(at + 1, &end, 10);
        if (first >= (*at == 't' ? trace->threads.count : MAX(trace->processes.count, *at == 'j')))
            break;
        MUST_PUSH(&question->bands, (struct band){*at, (uint32_t)first});
        at = end + (*end == ',');
    }
    if (*at != '\0')
        fail(parsing, "bands must name at most %d nodes, ranks or threads of the trace",
             MOST_BANDS);
}

static struct question parse(struct parsing *parsing, const struct traces *traces)
{
    struct model *const *models = traces->models;
    const struct selection *selections = selections_of(parsing, traces);
    int64_t side = number_of(parsing, "trace", models[1] != NULL, 0);
    const struct trace *trace = models[side]->trace;
    struct question question = {
        .traces = traces,
        .model = models[side],
        .other = models[1 - side],
        .selection = selections[side],
        .selections = selections,
        .tag = filter_of(parsing, "tag"),
        .bins = number_of(parsing, "bins", MOST_BINS, 1024),
        .most_links = MAX(MOST_LINKS, LINKS_PER_RANK * trace->processes.count),
        .most_rows = MOST_ROWS,
        .functions = number_of(parsing, "classes", 1, 0) ? BY_CLASS : BY_FUNCTION,
        .compared = (enum compared)number_of(parsing, "compared", COMPARED_KINDS - 1, 0),
        .most_records = UINT64_MAX,
        .with_waiting = number_of(parsing, "waiting", 1, 0),
        .is_weak = number_of(parsing, "weak", 1, 0),
        .only_user_code = number_of(parsing, "user", 1, 0),
        .field = text_of(parsing, "field"),
        .text = text_of(parsing, "text"),
        .thread = number_of(parsing, "thread", (int64_t)trace->threads.count - 1, -1),
        .function = number_of(parsing, "function", UINT32_MAX, 0),
        .site = number_of(parsing, "site", (int64_t)trace->sites.count - 1, 0),
        .counter = number_of(parsing, "counter", UINT32_MAX, 0),
        .context = SOURCE_CONTEXT};
    parse_bands(parsing, &question);
    question.most_spans =
        MIN((size_t)question.bins * SPANS_PER_BIN, MOST_SPANS / MAX(question.bands.count, 1));
    if (question.selection.end <= question.selection.start)
        fail(parsing, "end must be later than start");
    return question;
}

static enum request_outcome answer_question(FILE *out, const struct traces *traces,
                                            const struct request *request)
{
    static pthread_mutex_t replaying = PTHREAD_MUTEX_INITIALIZER;
    const struct route *route = routes;
    while (route < routes + VT_COUNT_OF(routes) && strcmp(route->name, request->name) != 0)
        route++;
    if (route == routes + VT_COUNT_OF(routes))
        return REQUEST_UNKNOWN;

    struct parsing parsing = {.request = request};
    struct question question = parse(&parsing, traces);
    if (route->put == answer_compare && question.other == NULL)
        fail(&parsing, "there is no second trace");
    if (route->put == answer_event && question.thread < 0)
        fail(&parsing, "thread is missing");
    enum request_outcome outcome = parsing.error ? REQUEST_WRONG : REQUEST_ANSWERED;
    bool stored = (route->put == answer_summary || route->put == answer_profile) &&
                  selection_is_all(&question.selection, question.model->trace);
    bool queues = (route->replays || question.with_waiting) && !stored;
    if (queues)
        pthread_mutex_lock(&replaying);
    if (parsing.error != NULL)
        fputs(parsing.error, out);
    else
        route->put(&(struct vt_json){.out = out}, NULL, &question);
    if (queues)
        pthread_mutex_unlock(&replaying);

    free(parsing.error);
    free(question.bands.items);
    for (size_t i = 0; i < traces->all.count; i++)
        free((bool *)question.selections[i].ranks);
    free((struct selection *)question.selections);
    filter_free((struct filter *)question.selection.filter);
    filter_free((struct filter *)question.tag);
    return outcome;
}

/* A page asks this as it loads, which brings in a new run, and then from time to time. */
static void put_state(FILE *out, const struct opening *opening, const char *change)
{
    struct vt_json json = {.out = out};
    vt_json_open(&json, NULL, '{');
    vt_json_integer(&json, "generation", opening->generation);
    vt_json_text(&json, "changed", change);
    vt_json_close(&json, '}');
}

enum request_outcome request_answer(struct must_text *out, struct watched *watched,
                                    const struct request *request)
{
    bool asks_state = strcmp(request->name, "state") == 0;
    const char *generation = request->parameter(request->context, "generation");
    if (asks_state && generation == NULL)
        watched_refresh(watched);
    struct opening *opening = watched_hold(watched);
    bool is_older = generation != NULL && strtoll(generation, NULL, 10) != opening->generation;
    enum request_outcome outcome = REQUEST_ANSWERED;
    if (!asks_state && !is_older)
        outcome = answer_question(out->out, &opening->traces, request);

    /* Only now is it sure that the answer did not come from the files of two runs. */
    bool replaced = is_older;
    char *change = is_older ? must_format("The trace has changed since this page was loaded.")
                            : opening_describe_change(opening, &replaced);
    if (replaced) {
        free(must_text_end(out));
        must_text_begin(out);
        fputs(change, out->out);
        outcome = REQUEST_OUT_OF_DATE;
    } else if (asks_state) {
        put_state(out->out, opening, change);
    }
    free(change);
    watched_let_go(opening);
    return outcome;
}
