#include "analyzer/waits/causes.h"

/* The filter sees of a message only what is sure to be known when this end finishes. */
bool causes_is_shown(const struct causality *causality, const struct step *step,
                     const struct cause *cause)
{
    struct operation own = step->words->operation->is;
    struct operation other = cause->operation->is;
    other.outcome = OPERATION_UNDER_WAY;
    other.end = (struct call){0};
    other.finished = other.overhead = 0;
    own.partner = own.kind == STF_SEND || own.kind == STF_POST ? &other : NULL;
    if (step->kind == STEP_TAKE) {
        own.outcome = OPERATION_UNDER_WAY;
        own.end = own.begin;
        own.finished = step->time;
        own.overhead = 0;
        own.received = other.sent;
    }
    return selection_shows_operation(causality->selection, causality->trace, &own) &&
           selection_shows_call(causality->selection, causality->trace, own.rank, own.end.function,
                                own.end.entered);
}

static enum wait_kind kind_of_wait_for_all(const struct operation *member)
{
    if (member->kind == STF_RMA_SYNC)
        return member->type == STF_WIN_FENCE ? WAIT_AT_FENCE : WAIT_AT_FREE;
    if (member->kind == STF_IO)
        return WAIT_AT_IO;
    if (member->peer >= 0)
        return EARLY_REDUCE;
    if (member->type == STF_CREATE)
        return WAIT_AT_CREATE;
    return member->type == STF_BARRIER ? WAIT_AT_BARRIER : WAIT_AT_NXN;
}

enum wait_kind causality_wait_for(const struct operation *operation)
{
    if (operation->kind == STF_POST || operation->kind == STF_PROBE)
        return LATE_SENDER;
    if (operation->collective == NULL)
        return operation->kind == STF_SEND ? LATE_RECEIVER : NEVER_RETURNED;
    switch (operation_collective_need(operation)) {
    case NEEDS_ROOT:
        return LATE_BROADCAST;
    case NEEDS_LOWER_RANKS:
        return EARLY_SCAN;
    case NEEDS_ALL:
        return kind_of_wait_for_all(operation);
    default:
        return NEVER_RETURNED;
    }
}

enum wait_kind causes_meet_all(struct timeline *timeline, const struct step *step,
                               const struct operation *last)
{
    const struct operation *member = &step->words->operation->is;
    enum wait_kind kind = kind_of_wait_for_all(member);
    if (kind == EARLY_REDUCE || member->flags & STF_NONBLOCKING)
        return kind;
    timeline->synced_before = timeline->synced;
    timeline->synced = last->started;
    if (timeline->runner != NULL)
        timeline->runner->history.horizon = timeline->synced_before;
    return kind;
}

bool causes_take_all(const struct causality *causality, struct share *share,
                     struct timeline *timeline, const struct step *step)
{
    struct causes causes;
    if (!share_find_causes(share, step, &causes))
        return false;
    for (size_t i = 0; i < causes.count; i++)
        causes_take(causality, timeline, step, &causes.items[i]);
    return true;
}
