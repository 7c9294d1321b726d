#include "analyzer/export/fields.h"
#include "analyzer/samples/samples.h"
#include "analyzer/summary/findings.h"
#include "viewer/answers.h"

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
                         const char *family, uint32_t colour)
{
    vt_json_open(json, NULL, '[');
    vt_json_text(json, NULL, name);
    vt_json_text(json, NULL, class_name);
    vt_json_text(json, NULL, family);
    vt_json_integer(json, NULL, colour);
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
        put_function(json, function->name, function->class_name, family_of(function), colours[i]);
    }
    free(colours);
    put_function(json, "Tracing", "VeriTrace", "own", 0);
    put_function(json, "Other brief calls", "Other", "own", 0);
    vt_json_close(json, ']');
    vt_json_open(json, "sites", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        vt_json_text(json, NULL, trace->sites.items[i].short_location);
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

static int64_t time_in_mpi(struct model *model, size_t thread)
{
    const struct trace *trace = model->trace;
    const struct strip *strip = pyramid_strip(&model->pyramid, thread, 63);
    double time = 0;
    pthread_mutex_lock(&model->states.lock);
    for (size_t i = 0; i < strip->parts.count; i++) {
        uint32_t function = model->states.all.items[strip->parts.items[i].state].function;
        if (function < trace->functions.count && trace->functions.items[function].is_mpi)
            time += strip->parts.items[i].time;
    }
    pthread_mutex_unlock(&model->states.lock);
    return (int64_t)time;
}

static void put_threads(struct vt_json *json, struct model *model)
{
    vt_json_open(json, "threads", '[');
    for (size_t i = 0; i < model->trace->threads.count; i++) {
        const struct thread *thread = &model->trace->threads.items[i];
        char *name = fields_thread_name(thread);
        vt_json_open(json, NULL, '{');
        vt_json_integer(json, "rank", thread->rank);
        vt_json_integer(json, "number", thread->number);
        vt_json_text(json, "name", name);
        vt_json_integer(json, "role", thread->role);
        vt_json_integer(json, "levels", model->pyramid.threads[i].base.levels);
        vt_json_integer(json, "mpi", time_in_mpi(model, i));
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
    vt_json_open(json, key, '{');
    vt_json_text(json, "name", basename(model->trace->path));
    vt_json_text(json, "program", trace_property(model->trace, "program"));
    vt_json_integer(json, "duration", model->trace->duration);
    vt_json_flag(json, "compared", question->other != NULL);
    vt_json_flag(json, "sampled", samples_exist(model->trace));
    put_definitions(json, model);
    put_counters(json, model);
    put_threads(json, model);
    put_alarms(json, question);
    notes_put(json, model->trace);
    vt_json_close(json, '}');
}
