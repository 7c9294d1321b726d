#include "viewer/search.h"

#include "analyzer/cursor.h"
#include "util/must.h"

struct hunt {
    const struct selection *selection;
    const bool *functions; /* NULL when the longest is wanted */
    uint32_t function, site;
    pthread_mutex_t lock;
    struct instance best;
};

/* What the event ends, or stands for by itself. */
static struct instance instance_of(const struct thread *thread, const struct event *event)
{
    struct instance instance = {true, thread->index, .start = event->time, .end = event->time};
    if (event->kind == STF_LEAVE || event->kind == STF_POP) {
        instance.function = event->item->function;
        instance.site = event->item->site;
        instance.start = event->item->start;
    } else if (event->kind == STF_POLLS || event->kind == STF_MARK) {
        instance.function = (uint32_t)event->keys->item.function;
        instance.site = (uint32_t)event->keys->item.site;
        instance.end += event->kind == STF_POLLS ? event->values[POLLS_SPAN] : 0;
    } else if (event->kind == STF_OVERHEAD) {
        instance.end += event->values[0];
    } else {
        instance.found = false;
    }
    return instance;
}

static bool is_better(const struct hunt *hunt, const struct instance *one,
                      const struct instance *other)
{
    int order = hunt->functions ? COMPARE(one->start, other->start)
                                : COMPARE(other->end - other->start, one->end - one->start);
    return one->found &&
           (!other->found || order < 0 || (order == 0 && one->thread < other->thread));
}

static void hunt_thread(struct cursor *cursor, void *context)
{
    struct hunt *hunt = context;
    const struct selection *selection = hunt->selection;
    uint32_t rank = cursor->thread->rank;
    if (!selection_has_rank(selection, rank))
        return;
    struct instance best = {0};
    cursor_narrow(cursor, selection->start, INT64_MAX);
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        struct instance instance = instance_of(cursor->thread, event);
        if (!instance.found)
            continue;
        bool wanted = hunt->functions
                          ? hunt->functions[instance.function]
                          : instance.function == hunt->function && instance.site == hunt->site;
        if (wanted && selection_has_time(selection, instance.start) &&
            is_better(hunt, &instance, &best) &&
            selection_shows_call(selection, cursor->trace, rank, instance.function, instance.start))
            best = instance;
        if (event->time < selection->end && !(hunt->functions && best.found))
            continue;
        /* Only what is still open can be better. */
        size_t top = cursor->open.count;
        int64_t latest = hunt->functions && best.found ? best.start : selection->end - 1;
        while (top > 0 && cursor->open.items[top - 1].start > latest)
            top--;
        if (top == 0 || cursor->open.items[top - 1].start < selection->start)
            break;
    }
    pthread_mutex_lock(&hunt->lock);
    if (is_better(hunt, &best, &hunt->best))
        hunt->best = best;
    pthread_mutex_unlock(&hunt->lock);
}

struct instance search_first(struct trace *trace, const struct selection *selection,
                             const bool *functions)
{
    struct hunt hunt = {selection, functions, .lock = PTHREAD_MUTEX_INITIALIZER};
    cursors_run(trace, "searching", hunt_thread, &hunt);
    return hunt.best;
}

struct instance search_longest(struct trace *trace, const struct selection *selection,
                               uint32_t function, uint32_t site)
{
    struct hunt hunt = {selection, NULL, function, site, .lock = PTHREAD_MUTEX_INITIALIZER};
    cursors_run(trace, "searching", hunt_thread, &hunt);
    return hunt.best;
}

void instance_put(struct json *json, const char *key, const struct instance *instance)
{
    if (!instance->found) {
        json_raw(json, key, "null");
        return;
    }
    json_open(json, key, '{');
    json_integer(json, "thread", instance->thread);
    json_integer(json, "function", instance->function);
    json_integer(json, "site", instance->site);
    json_integer(json, "start", instance->start);
    json_integer(json, "end", instance->end);
    json_close(json, '}');
}
