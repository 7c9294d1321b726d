#include "viewer/report.h"

#include "viewer/answers.h"
#include "viewer/page.h"

#include <zlib.h>

enum {
    LARGEST_DATA = 7200000, /* compressed; as base64 and with the page that is below 10 MB */
    LARGEST_TEXT = 1 << 27, /* what a browser parses with ease */
    /* The limits of the first try. */
    MOST_SPANS = 1 << 19,
    MOST_BINS = 1 << 19, /* of all threads */
    MOST_LINKS = EXCERPT_LINKS,
    MOST_ROWS = EXCERPT_CELLS / 4,
    MOST_POINTS = 1 << 17,
    MOST_SOURCES = 1 << 12,
    LONGEST_TEXT = 1 << 13,

    FINEST = 1 << 16, /* bins of a band */
    COARSEST = 16,
    MOST_BINS_SUMMED = 1 << 23, /* a band of many threads is made from as many bins of each */
    MANY_RANKS = 64,            /* from here on the page starts with nodes */
    SLICES = EXCERPT_SLICES,
    SOURCE_CONTEXT = 8,
    MOST_RECORDS_READ_AGAIN = 1 << 21,
    LAST_TRY = 12,
    SLOW_ANSWERS = 1 + COMPARED_KINDS + 2 /* the summary, the comparisons, both kinds of scaling */
};

/* Each try halves the limits of the one before, or more. */
struct attempt {
    const struct report_plan *plan;
    struct vt_json json;
    unsigned halvings;
    char *slow_answers[SLOW_ANSWERS]; /* they take a replay and do not depend on the limits */
};

static size_t limit(const struct attempt *attempt, size_t first)
{
    return MAX(first >> attempt->halvings, 1);
}

static int64_t bins_for(size_t all, size_t bands)
{
    return (int64_t)MIN(MAX(all / MAX(bands, 1), COARSEST), FINEST);
}

static void put_scene(struct attempt *attempt, struct question question, char level, size_t bins)
{
    const struct trace *trace = question.model->trace;
    for (uint32_t i = 0; level == 't' && i < trace->threads.count; i++) {
        if (selection_has_rank(&question.selection, trace->threads.items[i].rank))
            MUST_PUSH(&question.bands, (struct band){'t', i});
    }
    for (uint32_t rank = 0; level == 'n' && rank < trace->processes.count; rank++) {
        if (trace->processes.items[rank].node == rank)
            MUST_PUSH(&question.bands, (struct band){'n', rank});
    }
    if (level == 'j')
        MUST_PUSH(&question.bands, (struct band){'j', 0});
    question.bins =
        MIN(bins_for(bins, question.bands.count), bins_for(MOST_BINS_SUMMED, trace->threads.count));
    question.with_pieces = true;
    question.most_spans = limit(attempt, MOST_SPANS) / MAX(question.bands.count, 1);
    if (level == 'j' || question.bands.count <= bins)
        answer_scene(&attempt->json, NULL, &question);
    free(question.bands.items);
}

/* Sums by slice serve for intervals if not every link is in the report. */
static void put_slices(struct attempt *attempt, struct question question)
{
    int64_t start = question.selection.start;
    int64_t width = (question_end(&question) - start) / SLICES + 1;
    int64_t end = question_end(&question);
    question.most_rows = MAX(question.most_rows / SLICES, 1);
    vt_json_integer(&attempt->json, "sliceWidth", width);
    vt_json_open(&attempt->json, "slices", '[');
    for (; start < end; start += width) {
        question.selection.start = start;
        question.selection.end = MIN(start + width, end);
        answer_traffic(&attempt->json, NULL, &question);
    }
    vt_json_close(&attempt->json, ']');
}

static void put_counters(struct attempt *attempt, struct question question)
{
    const struct model *model = question.model;
    size_t curves = 0;
    for (size_t i = 0; i < model->pyramid.thread_count; i++)
        curves += model->pyramid.threads[i].base.curves.count;
    curves = (size_t)vt_team_max(model->trace->team, (int64_t)curves);
    size_t points = limit(attempt, MOST_POINTS);
    question.bins = (int64_t)MIN(points / MAX(curves, 1), FINEST);
    vt_json_open(&attempt->json, "counters", '[');
    for (; question.bins > 0 && (size_t)question.counter < model->trace->counters.count;
         question.counter++)
        answer_counter(&attempt->json, NULL, &question);
    vt_json_close(&attempt->json, ']');
}

/* Many call paths end at one line. A site whose line is there already has the earlier site's
 * number. */
static void put_sources(struct attempt *attempt, struct question question)
{
    const struct trace *trace = question.model->trace;
    struct vt_map firsts = {0};
    size_t left = limit(attempt, MOST_SOURCES);
    vt_json_open(&attempt->json, "sources", '[');
    for (size_t id = 0;
         attempt->plan->with_source && trace->team->index == 0 && id < trace->sites.count; id++) {
        const struct site *site = &trace->sites.items[id];
        size_t first = must_index(&firsts, vt_hash_text((uint64_t)site->line, site->file), id);
        question.site = (int64_t)id;
        if (first != id || left == 0) {
            vt_json_integer(&attempt->json, NULL, (int64_t)first);
        } else {
            answer_source(&attempt->json, NULL, &question);
            left--;
        }
    }
    vt_json_close(&attempt->json, ']');
    vt_map_clear(&firsts);
}

static void put_samples(struct attempt *attempt, struct question question)
{
    question.context = attempt->plan->with_source ? SOURCE_CONTEXT : 0;
    answer_samples(&attempt->json, "samples", &question);
    question.only_user_code = true;
    answer_samples(&attempt->json, "userSamples", &question);
}

static struct question question_for(const struct attempt *attempt, int side)
{
    const struct report_plan *plan = attempt->plan;
    return (struct question){.traces = &plan->traces,
                             .model = plan->traces.models[side],
                             .other = plan->traces.models[1 - side],
                             .selection = plan->selections[side],
                             .selections = plan->selections,
                             .most_records = MOST_RECORDS_READ_AGAIN,
                             .with_waiting = true,
                             .thread = -1,
                             .most_links = limit(attempt, MOST_LINKS),
                             .most_rows = limit(attempt, MOST_ROWS),
                             .thorough = true,
                             .functions = BY_FUNCTION,
                             .context = SOURCE_CONTEXT};
}

static void put_slow_answer(struct attempt *attempt, size_t slot, const char *key, answer *put,
                            const struct question *question)
{
    if (attempt->slow_answers[slot] == NULL) {
        struct must_text text;
        must_text_begin(&text);
        put(&(struct vt_json){.out = text.out, .longest_text = LONGEST_TEXT}, NULL, question);
        attempt->slow_answers[slot] = must_text_end(&text);
    }
    vt_json_raw(&attempt->json, key, attempt->slow_answers[slot]);
}

static void put_scaling(struct attempt *attempt, struct question question)
{
    vt_json_open(&attempt->json, "scalings", '[');
    for (size_t weak = 0; traces_show_scaling(question.traces) && weak < 2; weak++) {
        question.is_weak = weak;
        put_slow_answer(attempt, 1 + COMPARED_KINDS + weak, NULL, answer_scaling, &question);
    }
    vt_json_close(&attempt->json, ']');
}

/* Of the second trace, only what its timeline needs. */
static void put_trace(struct attempt *attempt, int side)
{
    struct vt_json *json = &attempt->json;
    struct question question = question_for(attempt, side);
    size_t bins = limit(attempt, MOST_BINS);
    vt_json_open(json, NULL, '{');
    answer_meta(json, "meta", &question);
    vt_json_open(json, "scenes", '[');
    put_scene(attempt, question, 't', bins);
    if (question.model->trace->processes.count > MANY_RANKS) {
        put_scene(attempt, question, 'n', bins / 4);
        put_scene(attempt, question, 'j', bins / 64);
    }
    vt_json_close(json, ']');
    answer_links(json, "links", &question);
    answer_waits(json, "waits", &question);
    put_sources(attempt, question);
    if (side == 0) {
        put_slow_answer(attempt, 0, "summary", answer_summary, &question);
        answer_profile(json, "profile", &question);
        question.functions = BY_CLASS;
        answer_profile(json, "classProfile", &question);
        answer_traffic(json, "traffic", &question);
        put_slices(attempt, question);
        put_counters(attempt, question);
        put_samples(attempt, question);
        answer_steps(json, "steps", &question);
        answer_iterations(json, "iterations", &question);
        answer_machine(json, "machine", &question);
        put_scaling(attempt, question);
    }
    vt_json_open(json, "comparisons", '[');
    for (; side == 0 && question.other != NULL && question.compared < COMPARED_KINDS;
         question.compared++)
        put_slow_answer(attempt, 1 + question.compared, NULL, answer_compare, &question);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

static void put_ranks(struct vt_json *json, const struct report_plan *plan)
{
    const bool *ranks = plan->selections[0].ranks;
    vt_json_open(json, "ranks", '[');
    for (size_t i = 0; ranks != NULL && i < plan->traces.models[0]->trace->processes.count; i++) {
        if (ranks[i])
            vt_json_integer(json, NULL, (int64_t)i);
    }
    vt_json_close(json, ']');
}

static void put_all(struct attempt *attempt, FILE *out)
{
    const struct report_plan *plan = attempt->plan;
    struct vt_json *json = &attempt->json;
    *json = (struct vt_json){.out = out};
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "start", plan->selections[0].start);
    vt_json_integer(json, "end", MIN(plan->selections[0].end, (int64_t)1 << 53));
    vt_json_text(json, "filter", plan->filter_text);
    put_ranks(json, plan);
    json->longest_text = MAX(limit(attempt, LONGEST_TEXT), 8);
    vt_json_open(json, "traces", '[');
    for (int side = 0; side < 2 && plan->traces.models[side] != NULL; side++)
        put_trace(attempt, side);
    vt_json_close(json, ']');
    vt_json_integer(json, "textCutAt", json->cut_text ? (int64_t)json->longest_text : 0);
    vt_json_close(json, '}');
}

/* The bins of the finest scene, if the report is of the whole run. */
static int64_t bins_of(const struct trace *trace)
{
    return bins_for(trace->processes.count > MANY_RANKS ? MOST_BINS_SUMMED : MOST_BINS,
                    trace->threads.count);
}

void report_index(struct report_plan *plan)
{
    struct traces *traces = &plan->traces;
    for (size_t i = 0; i < MIN(traces->all.count, VT_COUNT_OF(traces->models)); i++)
        traces->models[i] = model_open_for_report(traces->all.items[i], &plan->selections[i],
                                                  bins_of(traces->all.items[i]));
}

char *report_write(FILE *out, const struct report_plan *plan)
{
    struct attempt attempt = {.plan = plan};
    const struct vt_team *team = plan->traces.all.items[0]->team;
    bool fits = false;
    while (!fits && attempt.halvings <= LAST_TRY) {
        struct must_text text;
        must_text_begin(&text);
        put_all(&attempt, text.out);
        must_text_end(&text);
        uLongf size = compressBound(text.size);
        Bytef *packed = must_allocate(size, 1);
        must(team->index > 0 ||
             compress2(packed, &size, (const Bytef *)text.text, text.size, 4) == Z_OK);
        size = (uLongf)vt_team_sum(team, team->index == 0 ? (int64_t)size : 0);
        fits =
            size <= LARGEST_DATA && vt_team_min(team, team->index > 0 || text.size <= LARGEST_TEXT);
        if (fits && team->index == 0)
            page_write(out, packed, size);
        attempt.halvings += size > 2 * LARGEST_DATA ? 2 : 1;
        free(packed);
        free(text.text);
    }
    for (size_t i = 0; i < SLOW_ANSWERS; i++)
        free(attempt.slow_answers[i]);
    return fits ? NULL
                : must_format("the trace's ranks and names alone need more than 10 MB; use "
                              "'veritrace view'");
}
