#include "analyzer/replay/shares/epochs.h"

enum {
    MOST_EPOCHS = 1 << 16 /* reached only if a filter hid their ends */
};

struct sync {
    int64_t time;
    /* At equal times, the end of a call and what its rank does next come after the others. */
    bool is_late, is_finish;
    uint64_t number; /* in the order of its share's notices */
    struct subscription {
        struct shared_operation *original; /* valid in its share only */
        uint32_t share;
        uint64_t id;
    } source;
    struct operation_copy copy;
};

/* An access, exposure or lock epoch that is open towards one peer. */
struct epoch {
    uint32_t thread, rank;
    int32_t peer, type;
};

typedef VT_ARRAY(struct epoch) epoch_list;

static bool is_lock(int32_t type)
{
    return type == STF_WIN_LOCK || type == STF_WIN_LOCK_SHARED;
}

void epochs_note(struct share_state *share, struct share_rank *rank,
                 struct shared_operation *operation)
{
    const struct operation *is = &operation->is;
    bool is_finish = share_is_finished(operation);
    int32_t type = is->type;
    bool matters = type == STF_WIN_UNLOCK || type == STF_WIN_COMPLETE ||
                   (is_finish ? type == STF_WIN_WAIT || type == STF_WIN_FREE
                              : type == STF_WIN_POST || type == STF_WIN_START || is_lock(type));
    if (!share->follows || !matters)
        return;
    if (is_finish)
        rank->sync_ended = is->finished;
    int64_t time = is_finish ? is->finished : is->started;
    struct sync *sync = share_post(share, NOTICE_SYNC, is->object % share->is.count, sizeof *sync);
    *sync =
        (struct sync){time,           rank->sync_ended == time,        is_finish,
                      ++share->syncs, {operation, share->is.index, 0}, share_copy_of(operation, 0)};
}

void epochs_take_sync(struct share_state *share, const void *sync)
{
    MUST_PUSH(&share->arbitration, *(const struct sync *)sync);
}

static void release(struct share_state *share, const struct sync *sync, const struct epoch *epoch,
                    enum cause_kind kind)
{
    uint32_t to = share->common->shares[epoch->rank];
    uint64_t id = share_new_id(share);
    struct operation_copy *copy = share_post(share, NOTICE_RELEASE, to, sizeof *copy);
    *copy = sync->copy;
    copy->id = id;
    copy->position = kind;
    copy->purpose = epoch->thread;
    struct subscription *subscription =
        share_post(share, NOTICE_SUBSCRIBE, sync->source.share, sizeof *subscription);
    *subscription = (struct subscription){sync->source.original, to, id};
}

/* Whether `operation` ends that epoch. */
static bool closes(const struct operation *operation, const struct epoch *epoch)
{
    if (epoch->rank != operation->rank)
        return false;
    if (operation->type == STF_WIN_UNLOCK)
        return is_lock(epoch->type) && epoch->peer == operation->peer;
    return operation->type == STF_WIN_FREE ||
           (operation->type == STF_WIN_COMPLETE && epoch->type == STF_WIN_START) ||
           (operation->type == STF_WIN_WAIT && epoch->type == STF_WIN_POST);
}

/* Locks are taken to be granted in the order in which they were asked for. */
static void release_lockers(struct share_state *share, const epoch_list *epochs,
                            const struct sync *sync)
{
    const struct operation *unlock = &sync->copy.is;
    const struct epoch *held = NULL;
    for (size_t i = 0; i < epochs->count; i++) {
        const struct epoch *epoch = &epochs->items[i];
        if (closes(unlock, epoch))
            held = epoch;
        else if (held != NULL && is_lock(epoch->type) && epoch->rank != unlock->rank &&
                 (held->type == STF_WIN_LOCK || epoch->type == STF_WIN_LOCK) &&
                 (held->peer == epoch->peer || held->peer == STF_ANY || epoch->peer == STF_ANY))
            release(share, sync, epoch, CAUSE_WIN_UNLOCK);
    }
}

/* Releases `peer`, if that has an epoch of `type` open towards the rank that synchronises. */
static void release_peer(struct share_state *share, const epoch_list *epochs,
                         const struct sync *sync, int32_t peer, enum stf_rma_sync type)
{
    for (size_t i = 0; i < epochs->count; i++) {
        const struct epoch *epoch = &epochs->items[i];
        if (epoch->type == (int32_t)type && epoch->peer == (int32_t)sync->copy.is.rank &&
            (int32_t)epoch->rank == peer)
            release(share, sync, epoch,
                    type == STF_WIN_START ? CAUSE_WIN_POST : CAUSE_WIN_COMPLETE);
    }
}

static void start(struct share_state *share, epoch_list *epochs, const struct sync *sync)
{
    const struct operation *operation = &sync->copy.is;
    int32_t type = operation->type;
    if (type == STF_WIN_POST)
        release_peer(share, epochs, sync, operation->peer, STF_WIN_START);
    if (type == STF_WIN_UNLOCK)
        release_lockers(share, epochs, sync);
    for (size_t i = 0; type == STF_WIN_COMPLETE && i < epochs->count; i++) {
        if (closes(operation, &epochs->items[i]))
            release_peer(share, epochs, sync, epochs->items[i].peer, STF_WIN_POST);
    }
    if (type == STF_WIN_POST || type == STF_WIN_START || is_lock(type)) {
        epochs->count = epochs->count < MOST_EPOCHS ? epochs->count : 0;
        MUST_PUSH(epochs,
                  (struct epoch){sync->copy.begin_thread, operation->rank, operation->peer, type});
    }
}

static void finish(epoch_list *epochs, const struct operation *operation)
{
    size_t kept = 0;
    for (size_t i = 0; i < epochs->count; i++) {
        if (!closes(operation, &epochs->items[i]))
            epochs->items[kept++] = epochs->items[i];
    }
    epochs->count = kept;
}

static int compare_syncs(const void *left, const void *right)
{
    const struct sync *a = left;
    const struct sync *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->time, b->time), COMPARE(a->is_late, b->is_late),
                            COMPARE(a->copy.is.rank, b->copy.is.rank),
                            COMPARE(a->number, b->number));
}

void epochs_arbitrate(struct share_state *share)
{
    SORT_ARRAY(&share->arbitration, compare_syncs);
    for (size_t i = 0; i < share->arbitration.count; i++) {
        const struct sync *sync = &share->arbitration.items[i];
        epoch_list *epochs = vt_map_get(&share->epochs, sync->copy.is.object);
        if (epochs == NULL) {
            epochs = must_allocate(1, sizeof *epochs);
            must(vt_map_put(&share->epochs, sync->copy.is.object, epochs));
        }
        if (sync->is_finish)
            finish(epochs, &sync->copy.is);
        else
            start(share, epochs, sync);
    }
    share->arbitration.count = 0;
}

void epochs_take_release(struct share_state *share, const struct operation_copy *copy)
{
    struct shared_operation *operation = share_take_copy(share, copy);
    MUST_PUSH(&share_thread(share, (uint32_t)copy->purpose)->releases, operation);
}

void epochs_take_subscription(const void *subscription)
{
    const struct subscription *wanted = subscription;
    share_subscribe(wanted->original, wanted->share, wanted->id);
}

static bool may_wait(const struct operation *operation, const struct shared_operation *release)
{
    enum cause_kind kind = release->position;
    if (release->is.object != operation->object || release->is.started > operation->finished)
        return false;
    if (operation->kind == STF_RMA)
        return kind != CAUSE_WIN_COMPLETE;
    if (operation->type == STF_WIN_START || operation->type == STF_WIN_COMPLETE)
        return kind == CAUSE_WIN_POST;
    if (operation->type == STF_WIN_WAIT)
        return kind == CAUSE_WIN_COMPLETE;
    return kind == CAUSE_WIN_UNLOCK && operation->type >= STF_WIN_LOCK;
}

/* Of several releases of a kind the latest counts, in real time and in ideal time each. */
struct share_rank **epochs_find_causes(struct share_state *share, const struct operation *operation,
                                       struct causes *causes)
{
    const operation_list *releases = &share_thread(share, operation->end.thread->index)->releases;
    struct share_rank **waiters = NULL;
    for (size_t i = 0; i < releases->count; i++) {
        struct shared_operation *release = releases->items[i];
        if (!may_wait(operation, release))
            continue;
        struct cause *cause = causes->items;
        while (cause < causes->items + causes->count && cause->kind != release->position)
            cause++;
        if (cause == causes->items + causes->count)
            causes->items[causes->count++] =
                (struct cause){release->position, true, INT64_MIN, NULL};
        cause->marked &= release->marked;
        cause->ideal = MAX(cause->ideal, release->mark.ideal);
        cause->operation = release;
        waiters = release->marked ? waiters : &release->waiters;
    }
    return waiters;
}

void epochs_pass(struct share_state *share, const struct operation *operation)
{
    operation_list *releases = &share_thread(share, operation->end.thread->index)->releases;
    size_t kept = 0;
    for (size_t i = 0; i < releases->count; i++) {
        if (may_wait(operation, releases->items[i]))
            share_drop(share, releases->items[i]);
        else
            releases->items[kept++] = releases->items[i];
    }
    releases->count = kept;
}

void epochs_release(struct share_state *share)
{
    for (uint32_t thread = share->is.threads.first; thread < share->is.threads.end; thread++) {
        operation_list *releases = &share_thread(share, thread)->releases;
        while (releases->count > 0)
            share_drop(share, releases->items[--releases->count]);
    }
    for (size_t i = 0; i < share->epochs.capacity; i++) {
        if (share->epochs.entries[i].pointer != NULL)
            free(((epoch_list *)share->epochs.entries[i].pointer)->items);
    }
    must_free_values(&share->epochs);
}
