#include "analyzer/export/fields.h"
#include "analyzer/model/ending.h"
#include "analyzer/samples/samples.h"
#include "analyzer/summary/findings.h"
#include "viewer/answers.h"
#include "viewer/search.h"

void notes_put(struct vt_json *json, struct trace *trace)
{
    vt_json_open(json, "notes", '[');
    pthread_mutex_lock(&trace->lock);
    for (size_t i = 0; i < trace->notes.count; i++)
        vt_json_text(json, NULL, trace->notes.items[i].text);
    pthread_mutex_unlock(&trace->lock);
    vt_json_close(json, ']');
}

static void put_function(struct vt_json *json, const char *name, const char *class_name,
                         const char *family, uint32_t colour, const char *domain)
{
    vt_json_open(json, NULL, '[');
    vt_json_text(json, NULL, name);
    vt_json_text(json, NULL, class_name);
    vt_json_text(json, NULL, family);
    vt_json_integer(json, NULL, colour);
    vt_json_text(json, NULL, domain);
    vt_json_close(json, ']');
}

/* The family picks the colour. */
static const char *family_of(const struct function *function)
{
    enum call_role role = causality_role_of(function);
    if (role != ROLE_OTHER)
        return role == ROLE_NETWORK ? "mpi" : role == ROLE_IO ? "io" : "setup";
    if (strncmp(function->class_name, "GPU_", 4) == 0)
        return "gpu";
    return function_calls_gpu(function) ? "driver" : "user";
}

/* A colour that each function's ranges have, or 0. The caller frees them. */
static uint32_t *find_colours(struct model *model)
{
    uint32_t *colours = must_allocate(model->trace->functions.count, sizeof *colours);
    pthread_mutex_lock(&model->states.lock);
    for (size_t i = FIRST_FREE_STATE; i < model->states.all.count; i++) {
        const struct state *state = &model->states.all.items[i];
        colours[state->function] = MAX(colours[state->function], state->colour);
    }
    pthread_mutex_unlock(&model->states.lock);
    return colours;
}

static void put_definitions(struct vt_json *json, struct model *model)
{
    const struct trace *trace = model->trace;
    uint32_t *colours = find_colours(model);
    vt_json_open(json, "functions", '[');
    for (size_t i = 0; i < trace->functions.count; i++) {
        const struct function *function = &trace->functions.items[i];
        put_function(json, function->name, function->class_name, family_of(function), colours[i],
                     function->domain);
    }
    free(colours);
    put_function(json, "Tracing", "VeriTrace", "own", 0, "");
    put_function(json, "Other brief calls", "Other", "own", 0, "");
    vt_json_close(json, ']');
    vt_json_open(json, "sites", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        vt_json_text(json, NULL, trace->sites.items[i].short_location);
    vt_json_close(json, ']');
    vt_json_open(json, "routines", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        vt_json_text(json, NULL, trace->sites.items[i].routine);
    vt_json_close(json, ']');
    vt_json_open(json, "callers", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        vt_json_integer(json, NULL, trace->sites.items[i].caller);
    vt_json_close(json, ']');
    vt_json_open(json, "ownLevels", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        vt_json_integer(json, NULL, trace->sites.items[i].own);
    vt_json_close(json, ']');
    vt_json_open(json, "waitKinds", '[');
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        vt_json_text(json, NULL, causality_wait_name(kind));
    vt_json_close(json, ']');
    vt_json_open(json, "groups", '[');
    for (size_t i = 0; i < trace->groups.count; i++) {
        const struct group_part *part = &trace->groups.items[i];
        vt_json_open(json, NULL, '[');
        vt_json_text(json, NULL, part->name);
        VT_JSON_ROW(json, part->first, part->last);
        vt_json_close(json, ']');
    }
    vt_json_close(json, ']');
    vt_json_open(json, "comms", '[');
    for (size_t i = 0; i < trace->comms.count; i++)
        vt_json_text(json, NULL, trace->comms.items[i].name);
    vt_json_close(json, ']');
    vt_json_open(json, "hosts", '[');
    for (size_t i = 0; i < trace->processes.count; i++)
        vt_json_text(json, NULL, trace->processes.items[i].host);
    vt_json_close(json, ']');
}

static void put_counters(struct vt_json *json, const struct model *model)
{
    const struct trace *trace = model->trace;
    bool *sampled = must_allocate(trace->counters.count, sizeof *sampled);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct sketch *base = &model->pyramid.threads[i].base;
        for (size_t j = 0; j < base->curves.count; j++)
            sampled[base->curves.items[j].counter] = true;
    }
    vt_json_open(json, "counters", '[');
    for (size_t i = 0; i < trace->counters.count; i++) {
        const struct counter *counter = &trace->counters.items[i];
        if (!sampled[i])
            continue;
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "id", (int64_t)i);
        vt_json_text(json, "name", counter->name);
        vt_json_text(json, "unit", counter->unit);
        vt_json_text(json, "scope", counter->scope);
        vt_json_flag(json, "accumulates", counter->display == STF_COUNTER_RATE);
        vt_json_integer(json, "validity", counter->validity);
        vt_json_close(json, '}');
    }
    vt_json_close(json, ']');
    free(sampled);
}

/* These find the outliers. MPI_Init and MPI_Finalize count in neither. */
struct times {
    int64_t in_mpi, working;
};

static struct times times_of(struct model *model, size_t thread)
{
    const struct trace *trace = model->trace;
    const struct strip *strip = pyramid_strip(&model->pyramid, thread, 63);
    double in_mpi = 0;
    double working = 0;
    pthread_mutex_lock(&model->states.lock);
    for (size_t i = 0; i < strip->parts.count; i++) {
        const struct part *part = &strip->parts.items[i];
        uint32_t function = model->states.all.items[part->state].function;
        enum call_role role = function < trace->functions.count
                                  ? causality_role_of(&trace->functions.items[function])
                                  : ROLE_OTHER;
        if (role == ROLE_INIT || role == ROLE_FINALIZE)
            continue;
        working += part->time;
        if (role != ROLE_OTHER)
            in_mpi += part->time;
    }
    pthread_mutex_unlock(&model->states.lock);
    return (struct times){(int64_t)in_mpi, (int64_t)working};
}

static void put_ending(struct vt_json *json, const struct model *model, const struct thread *thread)
{
    const struct process *process = &model->trace->processes.items[thread->rank];
    const struct span *call = &model->pyramid.threads[thread->index].base.unfinished;
    vt_json_integer(json, "last", MAX(process->last, thread->last));
    if (ending_is_normal(model->trace, process))
        return;
    char *words = ending_describe_one(model->trace, process);
    if (process->life == PROCESS_GONE)
        vt_json_text(json, "ending", words);
    free(words);
    if (call->function == 0)
        return;
    instance_put(json, "unfinished",
                 &(struct instance){true, thread->index, call->function, call->site, call->start,
                                    call->end, 0});
    vt_json_integer(json, "unfinishedLevel", call->level);
}

static void put_threads(struct vt_json *json, const struct model *model, const struct times *times)
{
    vt_json_open(json, "threads", '[');
    for (size_t i = 0; i < model->trace->threads.count; i++) {
        const struct thread *thread = &model->trace->threads.items[i];
        char *name = thread_is_openmp_worker(thread)
                         ? must_format("%s %u", thread->name, thread->number)
                         : fields_thread_name(thread);
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "rank", thread->rank);
        vt_json_integer(json, "number", thread->number);
        vt_json_text(json, "name", name);
        vt_json_integer(json, "role", thread->role);
        vt_json_integer(json, "levels", model->pyramid.threads[i].base.levels);
        vt_json_integer(json, "mpi", times[i].in_mpi);
        vt_json_integer(json, "working", times[i].working);
        put_ending(json, model, thread);
        vt_json_close(json, '}');
        free(name);
    }
    vt_json_close(json, ']');
}

static void put_alarms(struct vt_json *json, const struct question *question)
{
    const struct trace *trace = question->model->trace;
    size_t count = 0;
    vt_json_open(json, "alarms", '[');
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct sketch *base = &question->model->pyramid.threads[i].base;
        for (size_t j = 0; j < base->alarms.count && count++ < question->most_rows; j++) {
            const struct alarm *alarm = &base->alarms.items[j];
            vt_json_open(json, NULL, '{');
            vt_json_integer(json, "thread", (int64_t)i);
            vt_json_integer(json, "time", alarm->time);
            vt_json_text(json, "check", trace->labels.items[alarm->check]);
            vt_json_text(json, "severity", fields_severity(alarm->severity));
            vt_json_text(json, "text", trace->labels.items[alarm->text]);
            vt_json_integer(json, "site", alarm->site);
            vt_json_close(json, '}');
        }
    }
    vt_json_close(json, ']');
}

void answer_meta(struct vt_json *json, const char *key, const struct question *question)
{
    struct model *model = question->model;
    VT_ARRAY(struct times) times = {0};
    for (size_t i = model->trace->own_threads.first; i < model->trace->own_threads.end; i++)
        MUST_PUSH(&times, times_of(model, i));
    VT_TEAM_GATHER(model->trace->team, &times);
    if (model->trace->team->index > 0) {
        free(times.items);
        return;
    }
    vt_json_open(json, key, '{');
    vt_json_text(json, "name", basename(model->trace->path));
    vt_json_text(json, "program", trace_property(model->trace, "program"));
    vt_json_integer(json, "duration", model->trace->duration);
    vt_json_flag(json, "compared", question->other != NULL);
    vt_json_flag(json, "running", model->trace->is_running);
    vt_json_flag(json, "scaled", traces_show_scaling(question->traces));
    vt_json_flag(json, "hasUsage", model->has_usage);
    vt_json_flag(json, "sampled", samples_exist(model->trace));
    put_definitions(json, model);
    put_counters(json, model);
    put_threads(json, model, times.items);
    free(times.items);
    put_alarms(json, question);
    const char *divergences = question->traces->divergences;
    vt_json_raw(json, "divergences",
                divergences && model == question->traces->models[0] ? divergences : "[]");
    notes_put(json, model->trace);
    vt_json_close(json, '}');
}
