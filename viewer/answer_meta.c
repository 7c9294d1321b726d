#include "analyzer/export/fields.h"
#include "analyzer/samples/samples.h"
#include "analyzer/summary/findings.h"
#include "viewer/answers.h"

void notes_put(struct json *json, struct trace *trace)
{
    json_open(json, "notes", '[');
    pthread_mutex_lock(&trace->lock);
    for (size_t i = 0; i < trace->notes.count; i++)
        json_text(json, NULL, trace->notes.items[i].text);
    pthread_mutex_unlock(&trace->lock);
    json_close(json, ']');
}

static void put_function(struct json *json, const char *name, const char *class_name,
                         const char *family, uint32_t colour)
{
    json_open(json, NULL, '[');
    json_text(json, NULL, name);
    json_text(json, NULL, class_name);
    json_text(json, NULL, family);
    json_integer(json, NULL, colour);
    json_close(json, ']');
}

/* The family picks the colour. */
static const char *family_of(const struct function *function)
{
    enum call_role role = call_role_of(function);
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

static void put_definitions(struct json *json, struct model *model)
{
    const struct trace *trace = model->trace;
    uint32_t *colours = find_colours(model);
    json_open(json, "functions", '[');
    for (size_t i = 0; i < trace->functions.count; i++) {
        const struct function *function = &trace->functions.items[i];
        put_function(json, function->name, function->class_name, family_of(function), colours[i]);
    }
    free(colours);
    put_function(json, "Tracing", "VeriTrace", "own", 0);
    put_function(json, "Other brief calls", "Other", "own", 0);
    json_close(json, ']');
    json_open(json, "sites", '[');
    for (size_t i = 0; i < trace->sites.count; i++)
        json_text(json, NULL, trace->sites.items[i].short_location);
    json_close(json, ']');
    json_open(json, "comms", '[');
    for (size_t i = 0; i < trace->comms.count; i++)
        json_text(json, NULL, trace->comms.items[i].name);
    json_close(json, ']');
    json_open(json, "hosts", '[');
    for (size_t i = 0; i < trace->processes.count; i++)
        json_text(json, NULL, trace->processes.items[i].host);
    json_close(json, ']');
}

static void put_counters(struct json *json, const struct model *model)
{
    const struct trace *trace = model->trace;
    bool *sampled = must_allocate(trace->counters.count, sizeof *sampled);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct sketch *base = &model->pyramid.threads[i].base;
        for (size_t j = 0; j < base->curves.count; j++)
            sampled[base->curves.items[j].counter] = true;
    }
    json_open(json, "counters", '[');
    for (size_t i = 0; i < trace->counters.count; i++) {
        const struct counter *counter = &trace->counters.items[i];
        if (!sampled[i])
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "id", (int64_t)i);
        json_text(json, "name", counter->name);
        json_text(json, "unit", counter->unit);
        json_text(json, "scope", counter->scope);
        json_flag(json, "accumulates", counter->display == STF_COUNTER_RATE);
        json_integer(json, "validity", counter->validity);
        json_close(json, '}');
    }
    json_close(json, ']');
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

static void put_threads(struct json *json, struct model *model)
{
    json_open(json, "threads", '[');
    for (size_t i = 0; i < model->trace->threads.count; i++) {
        const struct thread *thread = &model->trace->threads.items[i];
        char *name = field_thread_name(thread);
        json_open(json, NULL, '{');
        json_integer(json, "rank", thread->rank);
        json_integer(json, "number", thread->number);
        json_text(json, "name", name);
        json_integer(json, "role", thread->role);
        json_integer(json, "levels", model->pyramid.threads[i].base.levels);
        json_integer(json, "mpi", time_in_mpi(model, i));
        json_close(json, '}');
        free(name);
    }
    json_close(json, ']');
}

static void put_alarms(struct json *json, const struct question *question)
{
    const struct trace *trace = question->model->trace;
    size_t count = 0;
    json_open(json, "alarms", '[');
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct sketch *base = &question->model->pyramid.threads[i].base;
        for (size_t j = 0; j < base->alarms.count && count++ < question->most_rows; j++) {
            const struct alarm *alarm = &base->alarms.items[j];
            json_open(json, NULL, '{');
            json_integer(json, "thread", (int64_t)i);
            json_integer(json, "time", alarm->time);
            json_text(json, "check", trace->labels.items[alarm->check]);
            json_text(json, "severity", field_severity(alarm->severity));
            json_text(json, "text", trace->labels.items[alarm->text]);
            json_integer(json, "site", alarm->site);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

void answer_meta(struct json *json, const char *key, const struct question *question)
{
    struct model *model = question->model;
    json_open(json, key, '{');
    json_text(json, "name", basename(model->trace->path));
    json_text(json, "program", trace_property(model->trace, "program"));
    json_integer(json, "duration", model->trace->duration);
    json_flag(json, "compared", question->other != NULL);
    json_flag(json, "sampled", samples_exist(model->trace));
    put_definitions(json, model);
    put_counters(json, model);
    put_threads(json, model);
    put_alarms(json, question);
    notes_put(json, model->trace);
    json_close(json, '}');
}
