#include "analyzer/model/selection.h"

bool selection_shows_call(const struct selection *selection, const struct trace *trace,
                          uint32_t rank, uint32_t function, int64_t start)
{
    if (!filter_restricts(selection->filter, FILTER_FUNCTIONS))
        return true;
    const int64_t fields[FILTER_FIELDS] = {
        [FILTER_START] = start, [FILTER_RANK] = rank, [FILTER_FUNCTION] = function};
    return filter_passes(selection->filter, FILTER_FUNCTIONS, trace, fields);
}

static bool shows_message(const struct filter *filter, const struct trace *trace,
                          const struct operation *end)
{
    struct message message = message_of(end);
    const int64_t fields[FILTER_FIELDS] = {
        [FILTER_START] = message.start,
        [FILTER_END] = message.end,
        [FILTER_DURATION] = message.end - message.start,
        [FILTER_TAG] = end->tag,
        [FILTER_SENT] = message.bytes,
        [FILTER_RANK] = message.sender,
        [FILTER_PEER] = message.receiver,
        [FILTER_FUNCTION] = message.send ? message.send->begin.function : 0,
        [FILTER_RECEIVING_FUNCTION] = message.receive ? message.receive->end.function : 0,
        [FILTER_COMM] = end->comm};
    return filter_passes(filter, FILTER_MESSAGES, trace, fields);
}

static bool shows_collective(const struct filter *filter, const struct trace *trace,
                             const struct operation *member)
{
    const int64_t fields[FILTER_FIELDS] = {[FILTER_START] = member->started,
                                           [FILTER_END] = member->finished,
                                           [FILTER_DURATION] = member->finished - member->started,
                                           [FILTER_SENT] = member->sent,
                                           [FILTER_RECEIVED] = member->received,
                                           [FILTER_RANK] = member->rank,
                                           [FILTER_PEER] = member->peer,
                                           [FILTER_FUNCTION] = member->object,
                                           [FILTER_COMM] = member->comm};
    return filter_passes(filter, FILTER_COLLECTIVES, trace, fields);
}

bool selection_shows_operation(const struct selection *selection, const struct trace *trace,
                               const struct operation *operation)
{
    const struct filter *filter = selection->filter;
    if (filter == NULL)
        return true;
    if (operation->kind == STF_SEND || operation->kind == STF_POST)
        return shows_message(filter, trace, operation);
    if (operation->kind == STF_COLLECTIVE)
        return shows_collective(filter, trace, operation);
    return selection_shows_call(selection, trace, operation->rank, operation->begin.function,
                                operation->begin.entered);
}
