#include "analyzer/waits/releases.h"

#include "analyzer/waits/digest.h"
#include "util/must.h"

static struct timeline *timeline_of(const struct causality *causality, const struct thread *thread)
{
    return &causality->timelines[thread->index];
}

/* Of several marks the latest counts, in real time and in ideal time each. */
static void release(const struct causality *causality, const struct thread *thread,
                    enum wait_kind kind, uint32_t window, const struct mark *mark)
{
    struct release *slot = &timeline_of(causality, thread)->releases[kind];
    int64_t ideal = slot->mark.thread != NULL && slot->window == window ? slot->mark.ideal : 0;
    *slot = (struct release){*mark, window};
    slot->mark.ideal = MAX(mark->ideal, ideal);
    slot->mark.tag = thread->index * RELEASE_KINDS + kind;
    digest_signal(causality, FEED_MARK, mark->thread, slot->mark.tag, 0);
}

static void release_probes(struct causality *causality, const struct operation *send,
                           const struct mark *mark)
{
    const struct process *receiver = &causality->trace->processes.items[send->peer];
    for (uint32_t i = 0; i < receiver->thread_count; i++) {
        struct timeline *timeline = timeline_of(causality, &receiver->threads[i]);
        const struct operation *probe = timeline->probe;
        if (probe != NULL && timeline->releases[LATE_SENDER].mark.thread == NULL &&
            probe->comm == send->comm && (probe->tag == STF_ANY || probe->tag == send->tag) &&
            (probe->peer == STF_ANY || probe->peer == (int32_t)send->rank))
            release(causality, &receiver->threads[i], LATE_SENDER, 0, mark);
    }
}

static bool is_lock(int32_t type)
{
    return type == STF_WIN_LOCK || type == STF_WIN_LOCK_SHARED;
}

/* Whether `operation` ends that epoch. */
static bool closes(const struct operation *operation, const struct epoch *epoch)
{
    if (epoch->thread->rank != operation->rank)
        return false;
    if (operation->type == STF_WIN_UNLOCK)
        return is_lock(epoch->type) && epoch->peer == operation->peer;
    return operation->type == STF_WIN_FREE ||
           (operation->type == STF_WIN_COMPLETE && epoch->type == STF_WIN_START) ||
           (operation->type == STF_WIN_WAIT && epoch->type == STF_WIN_POST);
}

/* Locks are taken to be granted in the order in which they were asked for. */
static void release_lockers(struct causality *causality, const struct operation *unlock,
                            const struct mark *mark)
{
    const struct epoch *held = NULL;
    for (size_t i = 0; i < causality->epochs[unlock->object].count; i++) {
        const struct epoch *epoch = &causality->epochs[unlock->object].items[i];
        if (closes(unlock, epoch))
            held = epoch;
        else if (held != NULL && is_lock(epoch->type) && epoch->thread->rank != unlock->rank &&
                 (held->type == STF_WIN_LOCK || epoch->type == STF_WIN_LOCK) &&
                 (held->peer == epoch->peer || held->peer == STF_ANY || epoch->peer == STF_ANY))
            release(causality, epoch->thread, LOCK_CONTENTION, unlock->object, mark);
    }
}

/* Leaves the mark with `peer`, if that has an epoch of `type` open towards the operation's rank. */
static void release_peer(struct causality *causality, const struct operation *operation,
                         int32_t peer, enum stf_rma_sync type, const struct mark *mark)
{
    for (size_t i = 0; i < causality->epochs[operation->object].count; i++) {
        const struct epoch *epoch = &causality->epochs[operation->object].items[i];
        if (epoch->type == type && epoch->peer == (int32_t)operation->rank &&
            (int32_t)epoch->thread->rank == peer)
            release(causality, epoch->thread, type == STF_WIN_START ? LATE_POST : EARLY_WAIT,
                    operation->object, mark);
    }
}

static void synchronise(struct causality *causality, const struct operation *operation,
                        const struct mark *mark)
{
    enum {
        MOST_EPOCHS = 1 << 16 /* reached only if a filter hid their ends */
    };
    __typeof__(causality->epochs) epochs = &causality->epochs[operation->object];
    int32_t type = operation->type;
    if (type == STF_WIN_POST)
        release_peer(causality, operation, operation->peer, STF_WIN_START, mark);
    if (type == STF_WIN_UNLOCK)
        release_lockers(causality, operation, mark);
    for (size_t i = 0; type == STF_WIN_COMPLETE && i < epochs->count; i++) {
        if (closes(operation, &epochs->items[i]))
            release_peer(causality, operation, epochs->items[i].peer, STF_WIN_POST, mark);
    }
    if (type == STF_WIN_POST || type == STF_WIN_START || is_lock(type)) {
        epochs->count = epochs->count < MOST_EPOCHS ? epochs->count : 0;
        MUST_PUSH(epochs, (struct epoch){mark->thread, operation->peer, (enum stf_rma_sync)type});
    }
}

void releases_start(struct causality *causality, const struct operation *operation,
                    const struct mark *mark)
{
    struct timeline *timeline = timeline_of(causality, mark->thread);
    if (operation->kind == STF_SEND && operation->peer >= 0 && !operation->voided &&
        operation->partner == NULL) {
        release_probes(causality, operation, mark);
    } else if (operation->kind == STF_PROBE) {
        causality->probes += timeline->probe == NULL;
        timeline->probe = operation;
        timeline->releases[LATE_SENDER].mark = (struct mark){0};
    } else if (operation->kind == STF_RMA_SYNC) {
        synchronise(causality, operation, mark);
    }
}

static bool may_wait(const struct operation *operation, enum wait_kind kind)
{
    if (operation->kind == STF_PROBE || kind == LATE_SENDER)
        return operation->kind == STF_PROBE && kind == LATE_SENDER;
    if (operation->kind == STF_RMA)
        return kind != EARLY_WAIT;
    if (operation->type == STF_WIN_START || operation->type == STF_WIN_COMPLETE)
        return kind == LATE_POST;
    if (operation->type == STF_WIN_WAIT)
        return kind == EARLY_WAIT;
    return kind == LOCK_CONTENTION && operation->type >= STF_WIN_LOCK;
}

struct mark releases_take(struct causality *causality, const struct operation *operation,
                          enum wait_kind kind)
{
    struct release *slot = &timeline_of(causality, operation->end.thread)->releases[kind];
    struct mark mark = {0};
    if (slot->mark.thread != NULL && slot->window == operation->object &&
        may_wait(operation, kind)) {
        mark = slot->mark;
        slot->mark = (struct mark){0};
    }
    return mark;
}

void releases_finish(struct causality *causality, const struct operation *operation)
{
    struct timeline *timeline = timeline_of(causality, operation->begin.thread);
    if (timeline->probe == operation) {
        timeline->probe = NULL;
        causality->probes--;
    }
    int32_t type = operation->type;
    if (operation->kind != STF_RMA_SYNC || (type != STF_WIN_UNLOCK && type != STF_WIN_COMPLETE &&
                                            type != STF_WIN_WAIT && type != STF_WIN_FREE))
        return;
    __typeof__(causality->epochs) epochs = &causality->epochs[operation->object];
    size_t kept = 0;
    for (size_t i = 0; i < epochs->count; i++) {
        if (!closes(operation, &epochs->items[i]))
            epochs->items[kept++] = epochs->items[i];
    }
    epochs->count = kept;
}
