#include "viewer/search.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

struct hunt {
    const struct selection *selection;
    const bool *functions; /* NULL when the longest is wanted */
    struct instance *best;
    size_t count;
    pthread_mutex_t lock;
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
                                : COMPARE(other->end - other->start - other->overhead,
                                          one->end - one->start - one->overhead);
    return one->found &&
           (!other->found || order < 0 || (order == 0 && one->thread < other->thread));
}

static void offer(const struct hunt *hunt, const struct cursor *cursor,
                  const struct instance *instance, struct instance *best)
{
    for (size_t i = 0; i < hunt->count; i++) {
        bool wanted = hunt->functions ? hunt->functions[instance->function]
                                      : instance->function == best[i].function &&
                                            instance->site == best[i].site;
        if (wanted && is_better(hunt, instance, &best[i]) &&
            selection_has_time(hunt->selection, instance->start) &&
            selection_shows_call(hunt->selection, cursor->trace, cursor->thread->rank,
                                 instance->function, instance->start))
            best[i] = *instance;
    }
}

/* Whether a call that started in this interval is still open. */
static bool has_open(const struct cursor *cursor, int64_t first, int64_t last)
{
    size_t top = cursor->open.count;
    while (top > 0 && cursor->open.items[top - 1].start > last)
        top--;
    return top > 0 && cursor->open.items[top - 1].start >= first;
}

static void hunt_thread(struct cursor *cursor, void *context)
{
    struct hunt *hunt = context;
    const struct selection *selection = hunt->selection;
    if (!selection_has_rank(selection, cursor->thread->rank))
        return;
    struct instance *best = must_allocate(hunt->count, sizeof *best);
    pthread_mutex_lock(&hunt->lock);
    memcpy(best, hunt->best, hunt->count * sizeof *best);
    pthread_mutex_unlock(&hunt->lock);
    cursor_narrow(cursor, selection->start, INT64_MAX);
    int64_t overhead = 0;
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        struct instance instance = instance_of(cursor->thread, event);
        if (event->kind == STF_OVERHEAD)
            overhead += event->values[0];
        else if (event->kind == STF_ENTER || event->kind == STF_PUSH)
            event->item->user[0] = overhead;
        else if (event->kind == STF_LEAVE || event->kind == STF_POP)
            instance.overhead = overhead - event->item->user[0];
        if (!instance.found)
            continue;
        offer(hunt, cursor, &instance, best);
        int64_t last = hunt->functions && best->found ? best->start : selection->end - 1;
        if (event->time > last && !has_open(cursor, selection->start, last))
            break;
    }
    pthread_mutex_lock(&hunt->lock);
    for (size_t i = 0; i < hunt->count; i++) {
        if (is_better(hunt, &best[i], &hunt->best[i]))
            hunt->best[i] = best[i];
    }
    pthread_mutex_unlock(&hunt->lock);
    free(best);
}

struct instance search_first(struct trace *trace, const struct selection *selection,
                             const bool *functions)
{
    struct instance first = {0};
    cursors_run(trace, "searching", hunt_thread,
                &(struct hunt){selection, functions, &first, 1, PTHREAD_MUTEX_INITIALIZER});
    return first;
}

void search_longest(struct trace *trace, const struct selection *selection,
                    struct instance *instances, size_t count)
{
    VT_ARRAY(struct instance) best = {0};
    for (size_t i = 0; trace->team->index == 0 && i < count; i++) {
        if (!instances[i].found)
            MUST_PUSH(&best, instances[i]);
    }
    VT_TEAM_GATHER_ALL(trace->team, &best);
    struct hunt hunt = {selection, NULL, best.items, best.count, PTHREAD_MUTEX_INITIALIZER};
    if (hunt.count > 0)
        cursors_run(trace, "searching", hunt_thread, &hunt);
    VT_TEAM_GATHER(trace->team, &best);
    for (size_t i = 0, next = 0; next < MIN(hunt.count, best.count); i++) {
        if (instances[i].found)
            continue;
        for (size_t j = next++; j < best.count; j += hunt.count) {
            if (is_better(&hunt, &best.items[j], &instances[i]))
                instances[i] = best.items[j];
        }
    }
    free(best.items);
}

void instance_put(struct vt_json *json, const char *key, const struct instance *instance)
{
    if (!instance->found) {
        vt_json_raw(json, key, "null");
        return;
    }
    vt_json_open(json, key, '{');
    vt_json_integer(json, "thread", instance->thread);
    vt_json_integer(json, "function", instance->function);
    vt_json_integer(json, "site", instance->site);
    vt_json_integer(json, "start", instance->start);
    vt_json_integer(json, "end", instance->end);
    vt_json_close(json, '}');
}
