#include "analyzer/summary/facts.h"
#include "viewer/answers.h"
#include "viewer/search.h"

enum {
    MOST_IN_A_CIRCLE = 4096
};

static void put_ranks(struct vt_json *json, const struct efficiency *efficiency)
{
    vt_json_open(json, "ranks", '[');
    for (size_t i = 0; i < efficiency->ranks.count; i++) {
        const struct rank_split *split = &efficiency->ranks.items[i];
        VT_JSON_ROW(json, split->rank, split->computation, split->io, split->overhead,
                    split->interconnect, split->imbalance);
    }
    vt_json_close(json, ']');
}

/* Not found, unless the finding is a kind of wait. */
static struct instance longest_wait(const struct finding *finding)
{
    const struct finding_instance *wait = &finding->worst;
    return (struct instance){
        wait->length > 0, wait->thread, finding->function, wait->site, wait->start, wait->end, 0};
}

/* Those about the machine have none. */
static bool has_instances(const struct finding *finding)
{
    return finding->function != 0 || strcmp(finding->kind, "tracing_overhead") == 0;
}

static struct instance last_call_of(const struct trace *trace, const struct summary *summary,
                                    const struct thread *thread)
{
    const struct last_call *last_call = &summary->last_calls.threads[thread->index];
    return (struct instance){last_call->where != LAST_CALL_NOWHERE,
                             thread->index,
                             last_call->call.function,
                             last_call->call.site,
                             last_call->call.entered,
                             trace->processes.items[thread->rank].last,
                             0};
}

/* A click on the fact leads to `call`. */
static void put_fact(struct vt_json *json, const struct trace *trace, const struct fact *fact,
                     const struct instance *call)
{
    static const char *const forms[] = {
        [FACT_HEADING] = "heading", [FACT_WORDS] = "words", [FACT_ADVICE] = "advice",
        [FACT_TIME] = "time",       [FACT_COUNT] = "count", [FACT_RATIO] = "ratio",
        [FACT_FINDING] = "finding"};
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "section", fact->section);
    vt_json_text(json, "title", fact->title);
    vt_json_text(json, "form", forms[fact->form]);
    vt_json_text(json, "name", fact->name);
    vt_json_text(json, "label", fact->label);
    vt_json_text(json, "detail", fact->detail);
    vt_json_integer(json, "depth", fact->depth);
    vt_json_integer(json, "time", fact->time);
    vt_json_integer(json, "count", fact->count);
    vt_json_real(json, "fraction", fact->fraction);
    vt_json_integer(json, "fn", fact->function);
    instance_put(json, "call", call);
    if (fact->finding != NULL) {
        vt_json_open(json, "paragraphs", '[');
        vt_json_text(json, NULL, fact->finding->what);
        vt_json_text(json, NULL, fact->finding->advice);
        vt_json_close(json, ']');
        char *path = findings_path_text(trace, fact->finding);
        vt_json_text(json, "path", path);
        free(path);
    }
    vt_json_close(json, '}');
}

static void put_facts(struct vt_json *json, struct trace *trace, const struct selection *selection,
                      const struct summary *summary)
{
    struct instance *worst = must_allocate(summary->findings.count, sizeof *worst);
    for (size_t i = 0; i < summary->findings.count; i++) {
        worst[i] = longest_wait(&summary->findings.items[i]);
        worst[i].found |= !has_instances(&summary->findings.items[i]); /* none is searched for */
    }
    search_longest(trace, selection, worst, summary->findings.count);
    fact_list facts = facts_of(trace, selection, summary);
    vt_json_open(json, "facts", '[');
    for (size_t i = 0; i < facts.count; i++) {
        const struct fact *fact = &facts.items[i];
        struct instance call = {0};
        if (fact->finding != NULL && has_instances(fact->finding))
            call = worst[fact->finding - summary->findings.items];
        else if (fact->thread != NULL)
            call = last_call_of(trace, summary, fact->thread);
        if (fact->readers != FACT_FOR_PROGRAMS && fact->title != NULL)
            put_fact(json, trace, fact, &call);
    }
    vt_json_close(json, ']');
    facts_release(&facts);
    free(worst);
}

/* For each rank of the circle, its first thread that is blocked. */
static void put_circle(struct vt_json *json, const struct trace *trace,
                       const struct summary *summary)
{
    vt_json_open(json, "circle", '[');
    for (size_t i = 0; i < MIN(summary->circle.count, MOST_IN_A_CIRCLE); i++) {
        const struct process *process = &trace->processes.items[summary->circle.items[i]];
        const struct thread *thread = process->threads;
        while (thread + 1 < process->threads + process->thread_count &&
               summary->last_calls.threads[thread->index].where < LAST_CALL_POLLING)
            thread++;
        char *words = last_call_describe(trace, &summary->last_calls.threads[thread->index], true);
        struct instance call = last_call_of(trace, summary, thread);
        call.found = true;
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "rank", thread->rank);
        vt_json_text(json, "text", words);
        instance_put(json, "call", &call);
        vt_json_close(json, '}');
        free(words);
    }
    vt_json_close(json, ']');
}

/* For each MPI function, its time without waits and its waits. */
static void put_breakdown(struct vt_json *json, const struct trace *trace,
                          const struct selection *selection, const struct waits *waits)
{
    int64_t(*times)[2] = must_allocate(trace->functions.count, sizeof *times);
    for (size_t i = 1; i < waits->places.count; i++) {
        const struct place *place = &waits->places.items[i];
        if (place->function != PLACE_OVERHEAD && selection_has_rank(selection, place->rank) &&
            causality_role_of(&trace->functions.items[place->function]) == ROLE_NETWORK)
            times[place->function][0] += place->time;
    }
    for (size_t i = 0; i < waits->rows.count; i++)
        times[waits->rows.items[i].function][1] += waits->rows.items[i].time;
    vt_json_open(json, "breakdown", '[');
    for (size_t i = 0; i < trace->functions.count; i++) {
        if (times[i][0] + times[i][1] > 0)
            VT_JSON_ROW(json, (int64_t)i, times[i][0], times[i][1]);
    }
    vt_json_close(json, ']');
    free(times);
}

void summary_put(struct vt_json *json, const char *key, struct model *model,
                 const struct selection *selection, const struct summary *summary)
{
    struct trace *trace = model->trace;
    vt_json_open(json, key, '{');
    vt_json_text(json, "ending", summary->ending);
    vt_json_flag(json, "normal", summary->ended_normally);
    vt_json_flag(json, "fromStatistics", summary->from_statistics);
    put_facts(json, trace, selection, summary);
    put_circle(json, trace, summary);
    put_ranks(json, &summary->waits.efficiency);
    put_breakdown(json, trace, selection, &summary->waits);
    notes_put(json, trace);
    vt_json_close(json, '}');
}

void answer_summary(struct vt_json *json, const char *key, const struct question *question)
{
    struct model *model = question->model;
    model_await(model);
    if (selection_is_all(&question->selection, model->trace)) {
        vt_json_raw(json, key, model->summary);
        return;
    }
    struct summary summary = summary_compute(model->trace, &question->selection);
    summary_put(json, key, model, &question->selection, &summary);
    summary_release(&summary);
}
