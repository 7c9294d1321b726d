/* Chooses, among the causes of the operations that a call ends, the one that it has waited for. For
 * analyzer/waits/causality.c. */
#ifndef VT_ANALYZER_WAITS_CAUSES_H
#define VT_ANALYZER_WAITS_CAUSES_H

#include "analyzer/waits/causality.h"

enum {
    /* A receiver that adds less than one part in this many to a wait is as late as the sender. */
    RECEIVER_SHARE = 8
};

/* Private. */
bool causes_is_shown(const struct causality *causality, const struct step *step,
                     const struct cause *cause);
enum wait_kind causes_meet_all(struct timeline *timeline, const struct step *step,
                               const struct operation *last);

/* A call that ends several operations waited for the last of their causes. But the partner in an
 * exchange sends and receives at about the same time, and only its send was needed for certain. */
VT_INLINE bool causes_outranks(const struct timeline *timeline, enum wait_kind kind, int64_t time,
                               bool may_be_buffered)
{
    const struct wait_cause *best = &timeline->candidate;
    int64_t since = timeline->polls.busy > 0 ? timeline->polls.from : timeline->since;
    if (best->thread == NULL)
        return true;
    if (kind == LATE_SENDER && best->kind == LATE_RECEIVER)
        return best->time - time <=
               (best->may_be_buffered ? MAX(time - since, 0) / RECEIVER_SHARE : 0);
    if (may_be_buffered && best->kind == LATE_SENDER)
        return time - best->time > MAX(best->time - since, 0) / RECEIVER_SHARE;
    return time > best->time;
}

VT_INLINE void causes_take(const struct causality *causality, struct timeline *timeline,
                           const struct step *step, const struct cause *cause)
{
    static const uint8_t kinds[] = {
        [CAUSE_SEND] = LATE_SENDER,          [CAUSE_RECEIVE] = LATE_RECEIVER,
        [CAUSE_ROOT] = LATE_BROADCAST,       [CAUSE_LOWER_RANK] = EARLY_SCAN,
        [CAUSE_WIN_POST] = LATE_POST,        [CAUSE_WIN_COMPLETE] = EARLY_WAIT,
        [CAUSE_WIN_UNLOCK] = LOCK_CONTENTION};
    const struct operation *other = &cause->operation->is;
    enum wait_kind kind = cause->kind == CAUSE_LAST_MEMBER ? causes_meet_all(timeline, step, other)
                                                           : kinds[cause->kind];
    bool may_be_buffered =
        cause->kind == CAUSE_RECEIVE && !share_send_needs_receive(&step->words->operation->is);
    if (cause->marked && !may_be_buffered && step->time >= causality->selection->start)
        timeline->needed = MAX(timeline->needed, cause->ideal);
    struct wait_cause *best = &timeline->candidate;
    if ((other->started <= timeline->since && timeline->polls.busy == 0) ||
        other->begin.thread == timeline->thread || timeline->depth == 0 ||
        !causes_outranks(timeline, kind, other->started, may_be_buffered))
        return;
    *best = (struct wait_cause){other->begin.thread,
                                other->begin.site,
                                kind,
                                causality->selection->filter == NULL ||
                                    causes_is_shown(causality, step, cause),
                                cause->marked,
                                may_be_buffered,
                                other->started,
                                cause->marked ? cause->operation->mark : (struct mark){0}};
}

/* Finds and takes all causes of the step. False if it must be taken again later. */
bool causes_take_all(const struct causality *causality, struct share *share,
                     struct timeline *timeline, const struct step *step);

#endif
