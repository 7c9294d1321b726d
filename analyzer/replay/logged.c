#include "analyzer/replay/logged.h"

#include <sys/param.h>

enum {
    SENT,
    RECEIVED,
    AGE
};

void logged_replay(struct matcher *matcher, const struct thread *thread, const struct event *event)
{
    const __typeof__(event->keys->logged) *keys = &event->keys->logged;
    bool is_collective = keys->record == STF_COLLECTIVE;
    if ((!is_collective && keys->record != STF_SEND && keys->record != STF_POST) ||
        keys->member < 0 || matcher->trace->processes.items[keys->member].thread_count == 0)
        return;
    struct call call = {thread, event->item ? event->item->function : 0, (uint32_t)keys->site,
                        event->time};
    if (keys->member != thread->rank) {
        call.thread = matcher->trace->processes.items[keys->member].threads;
        call.function = 0;
    }
    struct operation *operation = matcher_allocate(matcher);
    *operation = (struct operation){.kind = (enum stf_kind)keys->record,
                                    .outcome = OPERATION_UNDER_WAY,
                                    .logged = true,
                                    .rank = (uint32_t)keys->member,
                                    .comm = (uint32_t)keys->comm,
                                    .object = (uint32_t)keys->function,
                                    .type = is_collective ? (int32_t)keys->tag : 0,
                                    .peer = (int32_t)keys->peer,
                                    .tag = is_collective ? 0 : keys->tag,
                                    .sent = MAX(event->values[SENT], 0),
                                    .received = MAX(event->values[RECEIVED], 0),
                                    .begin = call,
                                    .end = call,
                                    .started = event->time};
    /* The parts that one thread reports for all match only each other. */
    matcher_start(matcher, operation, keys->for_all ? 1 + (int64_t)thread->index : 0);
    operation->started -= MIN(MAX(event->values[AGE], 0), event->time);
    operation->finished = event->time;
    operation->outcome = STF_COMPLETED;
    matcher_finish(matcher, operation);
}
