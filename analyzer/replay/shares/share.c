/* A share's operations, their copies, and its outgoing notices. */
#include "analyzer/replay/shares/share.h"

enum {
    SLAB = 128, /* operations */
    SHARE_SHIFT = 44
};

void share_add_slab(struct share_state *share)
{
    struct shared_operation *slab = must_allocate(SLAB, sizeof *slab);
    MUST_PUSH(&share->slabs, slab);
    MUST_RESERVE(&share->spare, share->slabs.count * SLAB);
    for (size_t i = SLAB; i-- > 0;)
        share->spare.items[share->spare.count++] = &slab[i];
}

void share_visit_marks(struct share *of, void (*visit)(void *context, const struct mark *mark),
                       void *context)
{
    const struct share_state *share = share_state_of(of);
    for (size_t i = 0; i < share->slabs.count; i++) {
        for (size_t j = 0; j < SLAB; j++) {
            const struct shared_operation *operation = &share->slabs.items[i][j];
            if (operation->holds > 0 && operation->marked)
                visit(context, &operation->mark);
        }
    }
}

bool share_has_earlier(struct share_state *share, int64_t time)
{
    if (share->early != NULL && share->early->holds > 0 && share->early->is.started < time)
        return true;
    for (size_t i = 0; i < share->slabs.count; i++) {
        for (size_t j = 0; j < SLAB; j++) {
            share->early = &share->slabs.items[i][j];
            if (share->early->holds > 0 && share->early->is.started < time)
                return true;
        }
    }
    return false;
}

VT_INLINE void recycle(struct share_state *share, struct shared_operation *operation)
{
    assert(operation->awaited == NULL && operation->waiters == NULL && !operation->is.queued);
    assert(operation->subscribers == NULL && operation->gathering == NULL);
    share->spare.items[share->spare.count++] = operation;
}

static VT_NOINLINE void retire(struct share_state *share, struct shared_operation *operation,
                               struct operation *partner)
{
    if (share->retired != NULL && !operation->silent) {
        assert(share_is_finished(operation));
        share->retired(&share->is, &operation->is);
        if (partner != NULL)
            share->retired(&share->is, partner);
    }
    if (operation->id != 0 && !operation->is_copy)
        vt_map_remove(&share->originals, operation->id);
    if (partner != NULL)
        share_drop(share, (struct shared_operation *)partner);
    recycle(share, operation);
}

/* A matched send holds its receive, so that the two are retired together. */
void share_free(struct share *of, struct shared_operation *operation)
{
    struct share_state *share = share_state_of(of);
    struct operation *partner = operation->is.kind == STF_SEND ? operation->is.partner : NULL;
    if ((share->retired != NULL && !operation->silent) || operation->id != 0) {
        retire(share, operation, partner);
        return;
    }
    recycle(share, operation);
    if (partner != NULL)
        share_drop(share, (struct shared_operation *)partner);
}

uint64_t share_new_id(struct share_state *share)
{
    return (uint64_t)share->is.index << SHARE_SHIFT | ++share->ids;
}

uint32_t share_of_rank(const struct share *share, uint32_t rank)
{
    return share_state_of(share)->common->shares[rank];
}

uint32_t share_process(const struct share *share, uint32_t index)
{
    return share_state_of(share)->common->sites.items[index].process;
}

void *share_post(struct share_state *share, enum notice_kind kind, uint32_t to, size_t size)
{
    assert(to < share->is.count && size <= INT32_MAX);
    size = roundup(size, sizeof(int64_t));
    struct notice *notice = vt_bytes_extend(&share->outbox, sizeof *notice + size);
    *notice = (struct notice){(uint32_t)size, kind, share->is.index, to};
    return notice->words;
}

void *share_notify(struct share *share, uint32_t to, size_t size)
{
    return share_post(share_state_of(share), NOTICE_VISITOR, to, size);
}

struct operation_copy share_copy_of(const struct shared_operation *operation, uint64_t id)
{
    const struct thread *begin = operation->is.begin.thread;
    const struct thread *end = operation->is.end.thread ? operation->is.end.thread : begin;
    return (struct operation_copy){operation->is,       operation->mark,   begin->index, end->index,
                                   operation->position, operation->marked, id,           0};
}

void share_subscribe(struct shared_operation *operation, uint32_t to, uint64_t id)
{
    assert(!operation->marked && !operation->is_copy);
    struct subscriber *subscriber = must_allocate(1, sizeof *subscriber);
    *subscriber = (struct subscriber){operation->subscribers, to, id};
    operation->subscribers = subscriber;
}

uint64_t share_post_copy(struct share_state *share, enum notice_kind kind, uint32_t to,
                         struct shared_operation *operation, uint64_t purpose)
{
    struct operation_copy *copy = share_post(share, kind, to, sizeof *copy);
    *copy = share_copy_of(operation, share_new_id(share));
    copy->purpose = purpose;
    if (!operation->marked)
        share_subscribe(operation, to, copy->id);
    return copy->id;
}

static bool expects_more(const struct shared_operation *copy)
{
    return !copy->marked || (copy->is.kind == STF_SEND && !share_is_finished(copy));
}

struct shared_operation *share_take_copy(struct share_state *share,
                                         const struct operation_copy *copy)
{
    const struct thread *threads = share->is.trace->threads.items;
    struct shared_operation *operation = share_allocate(share, copy->is.started);
    struct operation *is = &operation->is;
    *is = copy->is;
    is->begin.thread = &threads[copy->begin_thread];
    is->end.thread = &threads[copy->end_thread];
    is->partner = is->next = NULL;
    is->queued = false;
    operation->mark = copy->mark;
    operation->marked = copy->marked;
    operation->position = copy->position;
    operation->id = copy->id;
    operation->is_copy = true;
    operation->silent = is->kind != STF_SEND;
    if (expects_more(operation))
        must(vt_map_put(&share->copies, copy->id, share_hold(operation)));
    return operation;
}

void share_close_copy(struct share_state *share, struct shared_operation *copy)
{
    if (expects_more(copy))
        return;
    vt_map_remove(&share->copies, copy->id);
    share_drop(share, copy);
}

void share_begin(struct share_state *share)
{
    const struct trace *trace = share->is.trace;
    struct index_range ranks = share->is.ranks;
    share->ranks = must_allocate(ranks.end - ranks.first, sizeof *share->ranks);
    MUST_RESERVE(&share->ready, ranks.end - ranks.first);
    for (uint32_t rank = ranks.first; rank < ranks.end; rank++) {
        const struct process *process = &trace->processes.items[rank];
        *share_rank(share, rank) = (struct share_rank){
            rank, process->thread_count, .sync_ended = INT64_MIN, .resumed = INT64_MIN};
        if (process->thread_count > 0 && share->is.threads.end == 0)
            share->is.threads.first = process->threads->index;
        if (process->thread_count > 0)
            share->is.threads.end = process->threads->index + process->thread_count;
    }
    share->threads =
        must_allocate(share->is.threads.end - share->is.threads.first, sizeof *share->threads);
    for (uint32_t i = share->is.threads.first; i < share->is.threads.end; i++)
        share_thread(share, i)->is = &trace->threads.items[i];
}

static void count_mark(void *count, const struct mark *mark)
{
    (void)mark;
    ++*(size_t *)count;
}

static inline bool has_operations(struct share_state *share)
{
    size_t count = 0;
    share_visit_marks(&share->is, count_mark, &count);
    return count > 0;
}

void share_release(struct share_state *share)
{
    assert(!has_operations(share) && share->copies.count == 0 && share->channels.count == 0);
    for (uint32_t i = 0; i < share->is.ranks.end - share->is.ranks.first; i++) {
        assert(share->ranks[i].followed == share->ranks[i].steps.count);
        free(share->ranks[i].steps.items);
        free(share->ranks[i].sends.items);
        free(share->ranks[i].matched.items);
    }
    for (uint32_t i = 0; i < share->is.threads.end - share->is.threads.first; i++) {
        assert(share->threads[i].batches == NULL);
        batch_free(share->threads[i].used_batch);
        vt_map_clear(&share->threads[i].requests);
        free(share->threads[i].releases.items);
    }
    for (size_t i = 0; i < share->slabs.count; i++)
        free(share->slabs.items[i]);
    share->slabs.count = 0;
    void *arrays[] = {share->ranks,          share->threads,       share->slabs.items,
                      share->inbox.items,    share->outbox.items,  share->departures.items,
                      share->arrivals.items, share->actions.items, share->expiring.items,
                      share->changed.items,  share->ready.items,   share->arbitration.items,
                      share->spare.items};
    for (size_t i = 0; i < VT_COUNT_OF(arrays); i++)
        free(arrays[i]);
    struct vt_map *maps[] = {&share->copies,   &share->originals,  &share->numbers,
                             &share->channels, &share->gatherings, &share->positions};
    for (size_t i = 0; i < VT_COUNT_OF(maps); i++)
        vt_map_clear(maps[i]);
    must_free_values(&share->parties);
}
