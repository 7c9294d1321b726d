#include "viewer/answers.h"
#include "viewer/search.h"

enum {
    TOP_FUNCTIONS = 8,
    MOST_STANDINGS = 4096
};

static void put_split(struct vt_json *json, const struct time_split *split)
{
    vt_json_open(json, "split", '{');
    vt_json_integer(json, "computation", split->computation);
    vt_json_integer(json, "mpi", split->mpi);
    vt_json_integer(json, "waiting", split->waiting);
    vt_json_integer(json, "mpi_setup", split->mpi_setup);
    vt_json_integer(json, "gpu_calls", split->gpu_calls);
    vt_json_integer(json, "openmp_wait", split->openmp_wait);
    vt_json_integer(json, "openmp_idle", split->openmp_idle);
    vt_json_integer(json, "overhead", split->overhead);
    vt_json_integer(json, "total", split->total);
    vt_json_integer(json, "gpu_kernels", split->gpu_kernels);
    vt_json_integer(json, "gpu_transfers", split->gpu_transfers);
    vt_json_close(json, '}');
}

static void put_efficiency(struct vt_json *json, const struct efficiency *efficiency)
{
    vt_json_open(json, "efficiency", '{');
    vt_json_integer(json, "runtime", efficiency->runtime);
    vt_json_integer(json, "ideal_runtime", efficiency->ideal_runtime);
    vt_json_real(json, "parallel", efficiency->parallel);
    vt_json_real(json, "load_balance", efficiency->load_balance);
    vt_json_real(json, "communication", efficiency->communication);
    vt_json_real(json, "serialisation", efficiency->serialisation);
    vt_json_real(json, "transfer", efficiency->transfer);
    vt_json_close(json, '}');
    vt_json_open(json, "ranks", '[');
    for (size_t i = 0; i < efficiency->ranks.count; i++) {
        const struct rank_split *split = &efficiency->ranks.items[i];
        VT_JSON_ROW(json, split->rank, split->computation, split->io, split->overhead,
                    split->interconnect, split->imbalance);
    }
    vt_json_close(json, ']');
}

/* Not found, unless the finding is a kind of wait. */
static struct instance longest_wait(const struct waits *waits, const struct finding *finding)
{
    struct instance worst = {.function = finding->function, .site = finding->site};
    int64_t longest = 0;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const struct wait_row *row = &waits->rows.items[i];
        if (row->function != finding->function || row->site != finding->site ||
            row->longest <= longest || strcmp(causality_wait_name(row->kind), finding->kind) != 0)
            continue;
        longest = row->longest;
        worst = (struct instance){true,      row->longest_thread, row->function,
                                  row->site, row->longest_from,   row->longest_to};
    }
    return worst;
}

static void put_findings(struct vt_json *json, struct trace *trace,
                         const struct selection *selection, const struct summary *summary)
{
    struct instance worst[MOST_FINDINGS] = {0};
    for (size_t i = 0; i < summary->findings.count; i++)
        worst[i] = longest_wait(&summary->waits, &summary->findings.items[i]);
    search_longest(trace, selection, worst, summary->findings.count);
    vt_json_open(json, "findings", '[');
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct finding *finding = &summary->findings.items[i];
        vt_json_open(json, NULL, '{');
        vt_json_text(json, "kind", finding->kind);
        vt_json_integer(json, "site", finding->site);
        vt_json_integer(json, "time", finding->time);
        vt_json_real(json, "share", finding->share);
        vt_json_text(json, "what", finding->what);
        vt_json_text(json, "advice", finding->advice);
        instance_put(json, "worst", &worst[i]);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
}

static void put_last_call(struct vt_json *json, const struct trace *trace,
                          const struct thread *thread, const struct last_call *last_call)
{
    char *words = last_call_describe(trace, last_call, true);
    struct instance call = {last_call->where != LAST_CALL_NOWHERE,
                            thread->index,
                            last_call->call.function,
                            last_call->call.site,
                            last_call->call.entered,
                            trace->processes.items[thread->rank].last};
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "thread", thread->index);
    vt_json_text(json, "text", words);
    vt_json_flag(json, "blocked", last_call->where >= LAST_CALL_POLLING);
    instance_put(json, "call", &call);
    vt_json_close(json, '}');
    free(words);
}

/* The ranks of the circle are always there, however many others are left out. */
static void put_last_calls(struct vt_json *json, const struct trace *trace,
                           const struct selection *selection, const struct summary *summary)
{
    bool *in_circle = must_allocate(trace->processes.count, sizeof *in_circle);
    vt_json_open(json, "circle", '[');
    for (size_t i = 0; i < summary->circle.count; i++) {
        vt_json_integer(json, NULL, summary->circle.items[i]);
        in_circle[summary->circle.items[i]] = i < MOST_STANDINGS;
    }
    vt_json_close(json, ']');
    vt_json_open(json, "standings", '[');
    for (size_t i = 0, count = 0; !summary->ended_normally && i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        const struct last_call *last_call = &summary->last_calls.threads[i];
        if (thread->role == STF_ROLE_THREAD &&
            (thread->number == 0 || last_call->where != LAST_CALL_NOWHERE) &&
            (in_circle[thread->rank] ||
             (selection_has_rank(selection, thread->rank) && count++ < MOST_STANDINGS)))
            put_last_call(json, trace, thread, last_call);
    }
    vt_json_close(json, ']');
    free(in_circle);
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
    put_split(json, &summary->split);
    put_efficiency(json, &summary->waits.efficiency);
    put_findings(json, trace, selection, summary);
    put_last_calls(json, trace, selection, summary);
    put_breakdown(json, trace, selection, &summary->waits);
    vt_json_open(json, "functions", '[');
    for (size_t i = 0; i < MIN(summary->functions.count, TOP_FUNCTIONS); i++)
        VT_JSON_ROW(json, summary->functions.items[i].function, summary->functions.items[i].self);
    vt_json_close(json, ']');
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
