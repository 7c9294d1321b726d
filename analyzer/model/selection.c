#include "analyzer/model/selection.h"

#include "util/must.h"
#include "util/rank_list.h"

#include <ctype.h>
#include <inttypes.h>

bool selection_parse_time(const char *text, int64_t *time, char **error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    char *unit = NULL;
    double value = strtod(text, &unit);
    for (size_t i = 0; i < VT_COUNT_OF(units) && unit != text && value >= 0; i++) {
        if (strcmp(unit, units[i].name) == 0) {
            *time = (int64_t)MIN(value * units[i].ns + 0.5, 0x1p62);
            return true;
        }
    }
    *error = must_format("takes a time such as 1.5, 20ms or 300us, not '%s'", text);
    return false;
}

static bool select_group(const struct trace *trace, const char *name, bool *ranks)
{
    bool found = false;
    for (size_t i = 0; i < trace->groups.count; i++) {
        const struct group_part *part = &trace->groups.items[i];
        if (strcasecmp(part->name, name) != 0)
            continue;
        found = true;
        int64_t last = MIN(part->last, (int64_t)trace->processes.count - 1);
        for (int64_t rank = MAX(part->first, 0); rank <= last; rank++)
            ranks[rank] = true;
    }
    return found;
}

bool *selection_parse_ranks(const struct trace *trace, const char *list, char **error)
{
    int64_t count = (int64_t)trace->processes.count;
    bool *ranks = must_allocate((size_t)count, sizeof *ranks);
    struct vt_triplet range;
    /* N would be the number of ranks, which is none of them, and may be the name of a group. */
    for (const char *at = list;
         isdigit((unsigned char)*at) && vt_triplet_read(&at, count, true, &range); at++) {
        if (range.stop < range.start || (*at != ',' && *at != '\0'))
            break;
        if (range.stop >= count) {
            *error = must_format("names rank %" PRId64 ", but the trace has %" PRId64 " ranks",
                                 range.stop, count);
            free(ranks);
            return NULL;
        }
        for (int64_t rank = range.start; rank <= range.stop; rank += range.step)
            ranks[rank] = true;
        if (*at == '\0')
            return ranks;
    }
    memset(ranks, false, (size_t)count);
    if (select_group(trace, list, ranks))
        return ranks;
    *error = must_format("takes a list such as 0-3,8 or a group of the trace, not '%s'", list);
    free(ranks);
    return NULL;
}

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
    struct message message = operation_message(end);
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
                                           [FILTER_END] = operation_end(member),
                                           [FILTER_DURATION] =
                                               operation_end(member) - member->started,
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
