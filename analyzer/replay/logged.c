#include "analyzer/replay/logged.h"

#include <string.h>
#include <sys/param.h>

enum {
    SENT,
    RECEIVED,
    AGE
};

bool logged_occurs(const struct trace *trace)
{
    for (size_t i = 0; i < trace->functions.count; i++) {
        if (strcmp(trace->functions.items[i].name, STF_LOGGING_FUNCTION) == 0)
            return true;
    }
    return false;
}

bool logged_describe(const struct trace *trace, struct call call, const union event_keys *all,
                     const int64_t *values, struct operation *operation)
{
    const __typeof__(all->logged) *keys = &all->logged;
    bool is_collective = keys->record == STF_COLLECTIVE;
    if ((!is_collective && keys->record != STF_SEND && keys->record != STF_POST) ||
        keys->member < 0 || trace->processes.items[keys->member].thread_count == 0)
        return false;
    call.site = (uint32_t)keys->site;
    if (keys->member != call.thread->rank) {
        call.thread = trace->processes.items[keys->member].threads;
        call.function = 0;
    }
    *operation =
        (struct operation){.kind = (enum stf_kind)keys->record,
                           .outcome = STF_COMPLETED,
                           .logged = true,
                           .rank = (uint32_t)keys->member,
                           .comm = (uint32_t)keys->comm,
                           .object = (uint32_t)keys->function,
                           .type = is_collective ? (int32_t)keys->tag : 0,
                           .peer = (int32_t)keys->peer,
                           .tag = is_collective ? 0 : keys->tag,
                           .sent = MAX(values[SENT], 0),
                           .received = MAX(values[RECEIVED], 0),
                           .begin = call,
                           .end = call,
                           .started = call.entered - MIN(MAX(values[AGE], 0), call.entered),
                           .finished = call.entered};
    return true;
}

void logged_replay(struct matcher *matcher, const struct thread *thread, const struct event *event)
{
    struct call call = {thread, event->item ? event->item->function : 0, 0, event->time};
    struct operation whole;
    if (!logged_describe(matcher->trace, call, event->keys, event->values, &whole))
        return;
    struct operation *operation = matcher_allocate(matcher);
    *operation = whole;
    operation->outcome = OPERATION_UNDER_WAY;
    operation->started = event->time;
    operation->finished = 0;
    /* The parts that one thread reports for all match only each other. */
    matcher_start(matcher, operation, event->keys->logged.for_all ? 1 + (int64_t)thread->index : 0);
    operation->started = whole.started;
    operation->finished = whole.finished;
    operation->outcome = STF_COMPLETED;
    matcher_finish(matcher, operation);
}
