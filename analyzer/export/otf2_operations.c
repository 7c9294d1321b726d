/* STF writes the end of an operation without a time, inside the call that ends it. OTF2 wants it
 * when that call returns. */
#include "analyzer/export/otf2_export.h"
#include "util/must.h"

#define WRITE(kind, ...)                                                                     \
    otf2_check(OTF2_EvtWriter_##kind(at->writer, at->export->attributes, (uint64_t)at->time, \
                                     ##__VA_ARGS__))

struct pending {
    enum stf_kind kind; /* a POST becomes RECV when it has its message */
    union event_keys keys;
    uint64_t id;
    bool nonblocking, due;
    int64_t outcome;
};

struct due {
    struct pending *operation;
    size_t depth; /* of the call that ends it */
};

struct thread_state {
    size_t depth;
    VT_ARRAY(struct due) due;
};

/* All transfers to one target between two synchronisations share an id, and end together. */
struct window_state {
    struct vt_map open_transfers; /* from the target's rank to that id */
    OTF2_GroupRef exposed_to, accessing;
};

struct otf2_operations {
    struct otf2_export *export;
    const struct process *process;
    struct thread_state *threads;
    struct vt_map pending, windows;
    VT_ARRAY(uint64_t) partners; /* of the post or start that is ending */
};

/* Where an event goes. */
struct place {
    struct otf2_export *export;
    struct otf2_operations *operations;
    const struct thread *thread;
    OTF2_EvtWriter *writer;
    int64_t time;
};

static struct place place_of(struct otf2_operations *operations, const struct thread *thread,
                             int64_t time)
{
    OTF2_EvtWriter *writer = otf2_writer_at(operations->export, thread, &time);
    return (struct place){operations->export, operations, thread, writer, time};
}

static uint64_t request_id(const struct thread *thread, uint64_t number)
{
    return (uint64_t)thread->number << 44 | number;
}

static struct window_state *window_state(const struct place *at, int64_t window)
{
    struct window_state *state = vt_map_get(&at->operations->windows, (uint64_t)window);
    if (state == NULL)
        must(vt_map_put(&at->operations->windows, (uint64_t)window,
                        state = must_allocate(1, sizeof *state)));
    return state;
}

static uint32_t target_of(const struct otf2_export *export, const union event_keys *keys)
{
    return otf2_rank_in(export, export->trace->windows.items[keys->rma.window].comm,
                        keys->rma.target);
}

static bool can_be_named(const struct otf2_export *export, int kind, const union event_keys *keys)
{
    switch (kind) {
    case STF_SEND:
        return otf2_rank_in(export, (uint32_t)keys->send.comm, keys->send.peer) !=
               OTF2_UNDEFINED_UINT32;
    case STF_RECV:
        return otf2_rank_in(export, (uint32_t)keys->recv.comm, keys->recv.peer) !=
               OTF2_UNDEFINED_UINT32;
    case STF_RMA:
    case STF_RMA_SYNC:
        return target_of(export, keys) != OTF2_UNDEFINED_UINT32 ||
               (kind == STF_RMA_SYNC && keys->rma.window != 0 && keys->rma.target == STF_ANY);
    default:
        return keys->at[0] != 0;
    }
}

static void start_transfer(const struct place *at, const struct pending *operation)
{
    const union event_keys *keys = &operation->keys;
    uint32_t window = (uint32_t)keys->rma.window - 1;
    uint32_t target = target_of(at->export, keys);
    uint64_t sent = (uint64_t)keys->rma.sent;
    uint64_t received = (uint64_t)keys->rma.received;
    uint64_t id = operation->id;
    if (!operation->nonblocking)
        id = must_index(&window_state(at, keys->rma.window)->open_transfers, target, id);
    if (keys->rma.access == STF_PUT)
        WRITE(RmaPut, window, target, sent, id);
    else if (keys->rma.access == STF_GET)
        WRITE(RmaGet, window, target, received, id);
    else
        WRITE(RmaAtomic, window, target,
              keys->rma.access == STF_ACCUMULATE ? OTF2_RMA_ATOMIC_TYPE_ACCUMULATE
              : keys->rma.access == STF_COMPARE_AND_SWAP
                  ? OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP
                  : OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE,
              sent, received, id);
}

static void start_io(const struct place *at, const struct pending *operation, int64_t offset)
{
    const union event_keys *keys = &operation->keys;
    uint32_t file = (uint32_t)keys->io.file - 1;
    if (offset >= 0)
        otf2_add_detail(at->export,
                        &(struct detail){"Offset", STF_ATTRIBUTE_UNSIGNED, .value = offset});
    WRITE(IoOperationBegin, file,
          keys->io.access == STF_NO_DATA ? OTF2_IO_OPERATION_MODE_FLUSH
          : keys->io.access == STF_WRITE ? OTF2_IO_OPERATION_MODE_WRITE
                                         : OTF2_IO_OPERATION_MODE_READ,
          (operation->nonblocking ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0) |
              (keys->io.flags & STF_COLLECTIVE_IO ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : 0),
          (uint64_t)keys->io.bytes, operation->id);
    if (operation->nonblocking)
        WRITE(IoOperationIssued, file, operation->id);
}

static void start_send(const struct place *at, const struct pending *operation)
{
    const union event_keys *keys = &operation->keys;
    uint32_t comm = (uint32_t)keys->send.comm;
    uint32_t peer = otf2_rank_in(at->export, comm, keys->send.peer);
    if (operation->nonblocking)
        WRITE(MpiIsend, peer, comm - 1, (uint32_t)keys->send.tag, (uint64_t)keys->send.bytes,
              operation->id);
    else
        WRITE(MpiSend, peer, comm - 1, (uint32_t)keys->send.tag, (uint64_t)keys->send.bytes);
}

static void start(const struct place *at, const struct pending *operation,
                  const struct event *event)
{
    const union event_keys *keys = &operation->keys;
    if (operation->kind == STF_SEND)
        start_send(at, operation);
    else if (operation->kind == STF_POST && operation->nonblocking)
        WRITE(MpiIrecvRequest, operation->id);
    else if (operation->kind == STF_COLLECTIVE && operation->nonblocking)
        WRITE(NonBlockingCollectiveRequest, operation->id);
    else if (operation->kind == STF_COLLECTIVE)
        WRITE(MpiCollectiveBegin);
    else if (operation->kind == STF_RMA)
        start_transfer(at, operation);
    else if (operation->kind == STF_IO)
        start_io(at, operation, event->values[0]);
    else if (operation->kind == STF_RMA_SYNC &&
             (keys->rma.access == STF_WIN_FENCE || keys->rma.access == STF_WIN_FREE))
        WRITE(RmaCollectiveBegin);
}

static void end_collective(const struct place *at, const struct pending *operation)
{
    const union event_keys *keys = &operation->keys;
    uint32_t comm = (uint32_t)keys->collective.comm;
    int64_t pattern = keys->collective.pattern;
    uint32_t root = otf2_rank_in(at->export, comm, keys->collective.root);
    bool has_root = (pattern >= STF_BCAST && pattern <= STF_SCATTERV) || pattern == STF_REDUCE;
    if (has_root && at->export->trace->comms.items[comm].is_inter) {
        if (keys->collective.root == at->thread->rank)
            root = OTF2_COLLECTIVE_ROOT_SELF;
        else if (keys->collective.root == STF_NONE)
            root = OTF2_COLLECTIVE_ROOT_THIS_GROUP;
    }
    uint64_t sent = (uint64_t)keys->collective.sent;
    uint64_t received = (uint64_t)keys->collective.received;
    if (operation->nonblocking)
        WRITE(NonBlockingCollectiveComplete, otf2_operation_of(pattern), comm - 1, root, sent,
              received, operation->id);
    else
        WRITE(MpiCollectiveEnd, otf2_operation_of(pattern), comm - 1, root, sent, received);
}

static void end_transfers(const struct place *at, const union event_keys *keys)
{
    struct vt_map *open = &window_state(at, keys->rma.window)->open_transfers;
    uint32_t window = (uint32_t)keys->rma.window - 1;
    if (keys->rma.target != STF_ANY) {
        struct vt_map_entry *entry = vt_map_find(open, target_of(at->export, keys));
        if (entry != NULL) {
            WRITE(RmaOpCompleteNonBlocking, window, entry->number - 1);
            vt_map_erase(open, entry);
        }
        return;
    }
    for (size_t i = 0; i < open->capacity; i++) {
        if (open->entries[i].number != 0)
            WRITE(RmaOpCompleteNonBlocking, window, open->entries[i].number - 1);
    }
    vt_map_clear(open);
}

/* A post or start has a record for each partner; `more` says that this is not the last. */
static void end_sync(const struct place *at, const union event_keys *keys, bool more)
{
    const OTF2_RmaSyncLevel full = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY;
    struct window_state *state = window_state(at, keys->rma.window);
    __typeof__(at->operations->partners) *partners = &at->operations->partners;
    uint32_t window = (uint32_t)keys->rma.window - 1;
    uint32_t target = target_of(at->export, keys);
    int64_t sync = keys->rma.access;
    OTF2_GroupRef *group =
        sync == STF_WIN_POST || sync == STF_WIN_WAIT ? &state->exposed_to : &state->accessing;
    switch (sync) {
    case STF_WIN_POST:
    case STF_WIN_START:
        if (keys->rma.target >= 0)
            MUST_PUSH(partners, (uint64_t)keys->rma.target);
        if (more)
            break;
        *group = otf2_epoch_group(at->export, partners->items, (uint32_t)partners->count);
        partners->count = 0;
        WRITE(RmaGroupSync, OTF2_RMA_SYNC_LEVEL_NONE, window, *group);
        break;
    case STF_WIN_COMPLETE:
        end_transfers(at, keys);
        /* fall through */
    case STF_WIN_WAIT:
        WRITE(RmaGroupSync, full, window,
              *group ? *group : otf2_epoch_group(at->export, &(uint64_t){0}, 0));
        *group = 0;
        break;
    case STF_WIN_LOCK:
    case STF_WIN_LOCK_SHARED:
        WRITE(RmaRequestLock, window, target, 0,
              sync == STF_WIN_LOCK ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
        break;
    case STF_WIN_UNLOCK:
        end_transfers(at, keys);
        WRITE(RmaReleaseLock, window, target, 0);
        break;
    case STF_WIN_FENCE:
    case STF_WIN_FREE:
        end_transfers(at, keys);
        WRITE(RmaCollectiveEnd,
              sync == STF_WIN_FENCE ? OTF2_COLLECTIVE_OP_BARRIER
                                    : OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
              full, window, OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
        break;
    default:
        end_transfers(at, keys);
        WRITE(RmaSync, window, target, OTF2_RMA_SYNC_TYPE_MEMORY);
    }
}

static void end_receive(const struct place *at, const struct pending *operation)
{
    const union event_keys *keys = &operation->keys;
    uint32_t comm = (uint32_t)keys->recv.comm;
    uint32_t peer = otf2_rank_in(at->export, comm, keys->recv.peer);
    if (operation->nonblocking)
        WRITE(MpiIrecv, peer, comm - 1, (uint32_t)keys->recv.tag, (uint64_t)keys->recv.bytes,
              operation->id);
    else
        WRITE(MpiRecv, peer, comm - 1, (uint32_t)keys->recv.tag, (uint64_t)keys->recv.bytes);
}

static void end(const struct place *at, const struct pending *operation, const struct pending *next)
{
    const union event_keys *keys = &operation->keys;
    bool voided = operation->outcome == STF_CANCELLED || operation->outcome == STF_FAILED;
    if (operation->kind == STF_RECV)
        end_receive(at, operation);
    else if (operation->kind == STF_COLLECTIVE)
        end_collective(at, operation);
    else if (operation->kind == STF_RMA_SYNC)
        end_sync(at, keys,
                 next && next->kind == STF_RMA_SYNC && next->keys.rma.window == keys->rma.window &&
                     next->keys.rma.access == keys->rma.access);
    else if (operation->kind == STF_IO && voided)
        WRITE(IoOperationCancelled, (uint32_t)keys->io.file - 1, operation->id);
    else if (operation->kind == STF_IO)
        WRITE(IoOperationComplete, (uint32_t)keys->io.file - 1, (uint64_t)keys->io.bytes,
              operation->id);
    else if (operation->kind == STF_RMA && operation->nonblocking)
        WRITE(RmaOpCompleteNonBlocking, (uint32_t)keys->rma.window - 1, operation->id);
    else if (operation->nonblocking && voided)
        WRITE(MpiRequestCancelled, operation->id);
    else if (operation->nonblocking && operation->kind == STF_SEND)
        WRITE(MpiIsendComplete, operation->id);
}

static struct thread_state *state_of(struct otf2_operations *operations,
                                     const struct thread *thread)
{
    return &operations->threads[thread - operations->process->threads];
}

static void settle(struct otf2_operations *operations, const struct thread *thread, int64_t time)
{
    struct thread_state *state = state_of(operations, thread);
    size_t first = state->due.count;
    while (first > 0 && state->due.items[first - 1].depth >= state->depth)
        first--;
    for (size_t i = first; i < state->due.count; i++) {
        struct pending *operation = state->due.items[i].operation;
        struct place at = place_of(operations, thread, time);
        end(&at, operation, i + 1 < state->due.count ? state->due.items[i + 1].operation : NULL);
        if (vt_map_get(&operations->pending, operation->id) == operation)
            vt_map_remove(&operations->pending, operation->id);
        free(operation);
    }
    state->due.count = first;
}

static void make_due(struct thread_state *state, struct pending *operation)
{
    if (!operation->due)
        MUST_PUSH(&state->due, (struct due){operation, state->depth});
    operation->due = true;
}

static void copy_keys(struct pending *operation, const struct event *event)
{
    operation->kind = event->kind;
    memcpy(operation->keys.at, event->keys->at, stf_layout_of(event->kind).keys * sizeof(int64_t));
}

static int64_t flags_of(const struct event *event)
{
    const union event_keys *keys = event->keys;
    switch (event->kind) {
    case STF_SEND:
        return keys->send.flags;
    case STF_POST:
        return keys->post.flags;
    case STF_COLLECTIVE:
        return keys->collective.flags;
    case STF_RMA:
        return keys->rma.flags;
    default:
        return event->kind == STF_IO ? keys->io.flags : 0;
    }
}

static void take_start(struct otf2_operations *operations, const struct thread *thread,
                       const struct event *event, bool voided)
{
    int64_t flags = flags_of(event);
    bool numbered = event->kind != STF_RMA_SYNC;
    if ((flags & STF_HIDDEN) || (numbered && voided && !(flags & STF_NONBLOCKING)))
        return;
    if (!can_be_named(operations->export, event->kind, event->keys)) {
        operations->export->left_out++;
        return;
    }
    struct pending *operation = must_allocate(1, sizeof *operation);
    copy_keys(operation, event);
    operation->id = request_id(thread, event->operation);
    operation->nonblocking = flags & STF_NONBLOCKING;
    struct place at = place_of(operations, thread, event->time);
    start(&at, operation, event);
    if (numbered)
        must(vt_map_put(&operations->pending, operation->id, operation));
    if (!operation->nonblocking)
        make_due(state_of(operations, thread), operation);
}

static void take_end(struct otf2_operations *operations, const struct thread *thread,
                     const struct event *event)
{
    struct operation_ref ref = event_ref(operations->export->trace, thread, event);
    struct pending *operation =
        ref.thread ? vt_map_get(&operations->pending, request_id(ref.thread, ref.number)) : NULL;
    if (event->kind == STF_RECV && !can_be_named(operations->export, STF_RECV, event->keys)) {
        operations->export->left_out++;
    } else if (event->kind == STF_RECV) {
        if (operation == NULL || operation->kind != STF_POST)
            operation = must_allocate(1, sizeof *operation);
        copy_keys(operation, event);
    } else if (operation != NULL && event->kind == STF_DONE) {
        operation->outcome = event->keys->done.result;
    } else if (operation != NULL && operation->kind == STF_IO) {
        operation->keys.io.bytes = event->keys->done.result;
    }
    if (operation != NULL)
        make_due(state_of(operations, thread), operation);
} /* NOLINT(clang-analyzer-unix.Malloc): the list of due operations owns it */

void otf2_operations_feed(struct otf2_operations *operations, const struct thread *thread,
                          const struct event *event, const struct vt_map *voided)
{
    struct thread_state *state = state_of(operations, thread);
    switch (event->kind) {
    case STF_ENTER:
        state->depth++;
        return;
    case STF_LEAVE:
        settle(operations, thread, event->time);
        state->depth--;
        return;
    case STF_SEND:
    case STF_POST:
    case STF_COLLECTIVE:
    case STF_RMA:
    case STF_RMA_SYNC:
    case STF_IO:
        take_start(operations, thread, event, vt_map_find(voided, event->operation) != NULL);
        break;
    case STF_RECV:
    case STF_DONE:
    case STF_IO_SHORT:
        take_end(operations, thread, event);
        break;
    default:
        return;
    }
    /* Outside an MPI call, there is no return to wait for. */
    if (event->item == NULL ||
        !operations->export->trace->functions.items[event->item->function].is_mpi)
        settle(operations, thread, event->time);
}

struct otf2_operations *otf2_operations_open(struct otf2_export *export,
                                             const struct process *process)
{
    struct otf2_operations *operations = must_allocate(1, sizeof *operations);
    operations->export = export;
    operations->process = process;
    operations->threads = must_allocate(process->thread_count, sizeof *operations->threads);
    return operations;
}

void otf2_operations_close(struct otf2_operations *operations)
{
    for (uint32_t i = 0; i < operations->process->thread_count; i++)
        free(operations->threads[i].due.items);
    for (size_t i = 0; i < operations->windows.capacity; i++) {
        struct window_state *state = operations->windows.entries[i].pointer;
        if (state != NULL)
            vt_map_clear(&state->open_transfers);
    }
    must_free_values(&operations->windows);
    must_free_values(&operations->pending);
    free(operations->partners.items);
    free(operations->threads);
    free(operations);
}
