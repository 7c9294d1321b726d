#include "checker/checks/p2p/buffered.h"

#include "checker/checks/p2p/calls.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "pmpi/world.h"
#include "util/clock.h"

#include <inttypes.h>

#define RECEIPT_DELAY 0.25 /* seconds that the news of a receive may take */
#define FLUSH_PATIENCE 5.0 /* seconds */
#define UNLIMITED INT64_MAX

enum {
    MOST_SHOWN = 3,
    LONGEST_EAGER = 65536 /* bytes; few MPIs send more before the receive is posted */
};

struct entry {
    struct entry *newer;
    struct store *store;
    int rank, tag;
    uint64_t identity, number;
    uint64_t serial; /* among the entries of all stores */
    int64_t space;
    bool received;
    struct checker_origin origin;
};

/* A message at which the replay of a flush might stop, whether or not it has been received. */
struct unreplayed {
    struct unreplayed *newer;
    struct checker_dependency *dependency;
    uint64_t serial;
    struct checker_origin origin;
};

/* An attached buffer, and the messages that may be in it. */
struct store {
    int64_t size; /* 0 if none is attached */
    int64_t used;
    bool warned;
    struct entry *oldest, *newest;
    struct unreplayed *oldest_unreplayed, *newest_unreplayed;
    struct checker_origin origin;
};

static struct store of_process;
static struct vt_map of_comms; /* by identity */
static bool comms_had_buffers;
static uint64_t entries_made;
static struct vt_map unreceived;

static uint64_t key_of(int rank, uint64_t number)
{
    return vt_hash_add((uint64_t)rank, number);
}

static void drop_oldest(struct store *store)
{
    struct entry *entry = store->oldest;
    store->oldest = entry->newer;
    store->used -= entry->space;
    vt_map_remove(&unreceived, key_of(entry->rank, entry->number));
    free(entry);
}

static void drop_up_to(struct store *store, uint64_t serial)
{
    while (store && store->oldest && (store->oldest->serial <= serial || store->oldest->received))
        drop_oldest(store);
}

/* Drops the messages up to `serial`, for which `flush` has waited unless it is NULL. */
static void replay_up_to(struct store *store, uint64_t serial, const struct pmpi_call *flush)
{
    for (struct unreplayed *oldest = NULL;
         store && (oldest = store->oldest_unreplayed) &&
         (oldest->serial <= serial || checker_potential_is_met(oldest->dependency));
         free(oldest)) {
        if (flush && oldest->serial <= serial)
            checker_potential_waited(oldest->dependency, flush, &oldest->origin, false);
        checker_potential_release(oldest->dependency);
        store->oldest_unreplayed = oldest->newer;
    }
}

static void keep_for_replay(struct store *store, const struct checker_request *send,
                            struct checker_dependency *dependency)
{
    replay_up_to(store, 0, NULL);
    struct unreplayed *newest = checker_insist(sizeof *newest);
    *newest = (struct unreplayed){NULL, dependency, ++entries_made, send->origin};
    if (store->oldest_unreplayed)
        store->newest_unreplayed->newer = newest;
    else
        store->oldest_unreplayed = newest;
    store->newest_unreplayed = newest;
}

static void on_receipt(int source, const void *bytes, size_t size)
{
    (void)size;
    struct entry *entry = vt_map_remove(&unreceived, key_of(source, *(const uint64_t *)bytes));
    if (entry) {
        entry->received = true;
        drop_up_to(entry->store, 0);
    }
}

void checker_buffered_start(void)
{
    checker_control_listen(CHECKER_TOPIC_RECEIPT, on_receipt);
}

static VT_COLD void report_shortage(const struct store *store, const struct pmpi_call *call,
                                    int64_t space)
{
    struct checker_report *report = checker_report_new(CHECK_BUFFER_INSUFFICIENT);
    checker_report_text(report, "A buffered send needs %" PRId64 " bytes with MPI_BSEND_OVERHEAD.",
                        space);
    if (store->size == 0)
        checker_report_text(report, "No buffer is attached.");
    else
        checker_report_text(report,
                            "The attached buffer has %" PRId64 ", of which earlier messages may "
                            "still take up %" PRId64 ".",
                            store->size, store->used);
    checker_report_call(report, call, "The send is at:");
    const struct entry *entry = store->oldest;
    for (int shown = 0; entry && shown < MOST_SHOWN; entry = entry->newer, shown++)
        checker_report_origin(
            report, &entry->origin, "%" PRId64 " bytes, %s, were taken at:", entry->space,
            entry->received ? "received but behind an older message" : "not known to be received");
    if (store->size > 0)
        checker_report_origin(report, &store->origin, "The buffer was attached at:");
    checker_report_on_unlock(report);
}

static bool has_room(const struct store *store, int64_t space)
{
    if (store->used + space <= store->size || space > store->size)
        return space <= store->size;
    double deadline = vt_clock_seconds() + RECEIPT_DELAY;
    for (bool is_late = false; store->used + space > store->size && !is_late;) {
        is_late = vt_clock_seconds() > deadline;
        checker_matching_sweep(&checker_matching);
        checker_control_poll();
    }
    return store->used + space <= store->size;
}

/* The buffer that MPI takes for a send on `comm`. NULL if it may be one that is not followed: that
 * of a session, or of a communicator that has no headers or has been freed. */
static struct store *store_for(const struct checker_comm *comm)
{
    struct store *own = comm ? vt_map_get(&of_comms, comm->identity) : NULL;
    if (own)
        return own;
#ifdef HAVE_MPI_Session_attach_buffer
    if (pmpi_world.sessions > 0 && (!comm || comm->inter))
        return NULL;
#endif
    return comms_had_buffers && (!comm || comm->handle == MPI_COMM_NULL) ? NULL : &of_process;
}

void checker_buffered_add(const struct checker_request *send, const struct pmpi_call *call,
                          int code, struct checker_dependency *dependency)
{
    struct store *store = store_for(send->comm);
    if (store && dependency)
        keep_for_replay(store, send, dependency);
    else
        checker_potential_release(dependency);
    int64_t space = checker_buffer_bytes(&send->claim.buffer) + MPI_BSEND_OVERHEAD;
    /* The entry is listed first, or its own receipt could come too early. */
    struct entry *entry = store && send->comm && code == MPI_SUCCESS ? malloc(sizeof *entry) : NULL;
    if (entry) {
        *entry = (struct entry){.store = store,
                                .rank = send->world_peer,
                                .tag = send->tag,
                                .identity = send->comm->identity,
                                .number = send->number,
                                .serial = ++entries_made,
                                .origin = send->origin};
        checker_insist_put(&unreceived, key_of(entry->rank, entry->number), entry);
    }
    checker_control_poll();
    if (store && checker_on(CHECK_BUFFER_INSUFFICIENT) && !store->warned &&
        (code == MPI_SUCCESS || checker_errors_are_fatal(call)) && !has_room(store, space)) {
        store->warned = true;
        report_shortage(store, call, space);
    }
    if (!entry || (entry->received && !store->oldest)) {
        free(entry);
        return;
    }
    entry->space = space;
    store->used += space;
    *(store->oldest ? &store->newest->newer : &store->oldest) = entry;
    store->newest = entry;
}

void checker_buffered_forget(const struct checker_comm *comm)
{
    struct store *store = vt_map_remove(&of_comms, comm->identity);
    drop_up_to(store, UINT64_MAX);
    replay_up_to(store, UINT64_MAX, NULL);
    free(store);
}

static int attach(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    if (code != MPI_SUCCESS)
        return code;
    struct store *store = &of_process;
    if (PMPI_HAS(call->function, comm)) {
        const struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
        comms_had_buffers = true;
        if (!comm)
            return code;
        checker_buffered_forget(comm);
        store = memset(checker_insist(sizeof *store), 0, sizeof *store);
        checker_insist_put(&of_comms, comm->identity, store);
    }
    store->size = call->args.size;
#ifdef MPI_BUFFER_AUTOMATIC
    if (call->args.base == MPI_BUFFER_AUTOMATIC)
        store->size = UNLIMITED;
#endif
    store->warned = false;
    checker_origin_capture(&store->origin, call);
    return code;
}

/* The messages that a buffer held when a flush began. The buffer may be gone before that ends. */
struct batch {
    enum {
        OF_PROCESS,
        OF_COMM,
        NOT_FOLLOWED
    } owner;
    uint64_t identity;
    uint64_t last_serial;
};

static struct batch batch_of(const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    if (!PMPI_HAS(call->function, comm))
        return (struct batch){OF_PROCESS, 0, entries_made};
    const struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    return (struct batch){comm ? OF_COMM : NOT_FOLLOWED, comm ? comm->identity : 0, entries_made};
}

static struct store *store_of(const struct batch *batch)
{
    if (batch->owner == OF_COMM)
        return vt_map_get(&of_comms, batch->identity);
    return batch->owner == OF_PROCESS ? &of_process : NULL;
}

/* The entry after `entry`, or the first; NULL at the end. */
static struct entry *next_in(const struct batch *batch, const struct entry *entry)
{
    const struct store *store = store_of(batch);
    struct entry *next = entry ? entry->newer : store ? store->oldest : NULL;
    return next && next->serial <= batch->last_serial ? next : NULL;
}

static void drop_batch(const struct batch *batch, const struct pmpi_call *flush)
{
    CHECKER_LOCK_BLOCK();
    drop_up_to(store_of(batch), batch->last_serial);
    replay_up_to(store_of(batch), batch->last_serial, flush);
    checker_activity++;
}

/* A flush may wait until all messages are received, and does for long ones. A receiver that is busy
 * elsewhere sends no receipt, so after a while the waiting is left to MPI. */
struct flushing {
    struct checker_wait wait;
    struct batch batch;
    double waited;
};

static bool is_long(const struct entry *entry)
{
    return entry->space - MPI_BSEND_OVERHEAD > LONGEST_EAGER;
}

static bool is_drained(struct checker_wait *wait)
{
    const struct flushing *self = (struct flushing *)wait;
    CHECKER_LOCK_BLOCK();
    const struct entry *oldest = NULL;
    while ((oldest = next_in(&self->batch, NULL)) && (oldest->received || !is_long(oldest)))
        drop_oldest(oldest->store);
    if (oldest && self->waited > FLUSH_PATIENCE)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_HARD),
                          "a flush of buffered messages waited for more than 5 s");
    return !oldest || self->waited > FLUSH_PATIENCE;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    const struct batch *batch = &((struct flushing *)wait)->batch;
    for (const struct entry *entry = NULL;
         (entry = next_in(batch, entry)) && !checker_snapshot_is_full(snapshot);) {
        struct checker_fact need = {.kind = CHECKER_NEED_RECEIVER,
                                    .rank = entry->rank,
                                    .tag = entry->tag,
                                    .identity = entry->identity,
                                    .number = entry->number};
        if (!entry->received && is_long(entry))
            checker_snapshot_add(snapshot, need, &entry->origin);
    }
}

static void charge(struct checker_wait *wait, double seconds)
{
    ((struct flushing *)wait)->waited += seconds;
}

static int flush(struct pmpi_call *call)
{
    static const struct checker_wait_methods methods = {
        .done = is_drained, .describe = describe, .charge = charge};
    struct flushing self = {{&methods, call, CHECKER_ALL_OF}, batch_of(call), 0};
    checker_wait_run(&self.wait);
    int code = pmpi_forward(call);
    drop_batch(&self.batch, call);
    return code;
}

static int detach(struct pmpi_call *call)
{
    int code = flush(call);
    CHECKER_LOCK_BLOCK();
    if (!PMPI_HAS(call->function, comm)) {
        of_process.size = 0;
        of_process.warned = false;
        return code;
    }
    const struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    if (comm)
        checker_buffered_forget(comm);
    return code;
}

struct pending_flush {
    struct checker_companion companion;
    struct batch batch;
};

static void complete_flush(struct checker_companion *self, const struct pmpi_call *call)
{
    drop_batch(&((struct pending_flush *)self)->batch, self->is_optional ? NULL : call);
}

static void free_flush(struct checker_companion *self)
{
    free(self);
}

static int begin_flush(struct pmpi_call *call)
{
    struct batch batch = batch_of(call);
    int code = pmpi_forward(call);
    if (code != MPI_SUCCESS)
        return code;
    struct pending_flush *pending = checker_insist(sizeof *pending);
    *pending = (struct pending_flush){
        {.complete = complete_flush, .release = free_flush, .is_optional = true}, batch};
    checker_request_adopt(call, &(struct checker_attachment){.companion = &pending->companion});
    return code;
}

pmpi_interceptor *checker_buffered_handler_for(const struct pmpi_function *function)
{
    switch (function->does) {
    case PMPI_DOES_attach_buffer:
        return attach;
    case PMPI_DOES_detach_buffer:
        return detach;
    case PMPI_DOES_flush_buffer:
        return function->flags & PMPI_NONBLOCKING ? begin_flush : flush;
    default:
        return NULL;
    }
}
