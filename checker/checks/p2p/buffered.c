#include "checker/checks/p2p/buffered.h"

#include "checker/checks/deadlock/watchdog.h"
#include "checker/checks/p2p/calls.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"

#include <inttypes.h>

#define FLUSH_PATIENCE 5.0 /* seconds */
#define UNLIMITED INT64_MAX

enum {
    MOST_KEPT = 65536, /* entries of one store, before those are dropped that have been received */
    LONGEST_EAGER = 65536 /* bytes; few MPIs send more before the receive is posted */
};

/* A send that fits only if earlier messages have left the buffer. */
struct shortage {
    int64_t space, used, size;
    checker_time heard; /* the latest that the sender had */
    uint64_t attachment;
    struct checker_origin send, attached_at;
};

struct entry {
    struct entry *newer;
    int rank, tag;
    uint64_t identity, number;
    uint64_t serial; /* among the entries of all stores */
    int64_t space;
    checker_time sent_at, received_at; /* the second is 0 until its receiver has told */
    uint64_t doubts;                   /* as they were when it was sent */
    struct shortage *shortage; /* or NULL: it has left its store, and waits for `received_at` */
    bool received;             /* a receive has taken it, and may still be under way */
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
    size_t count;
    uint64_t attachment; /* numbers the calls that attach a buffer */
    struct entry *oldest, *newest;
    struct unreplayed *oldest_unreplayed, *newest_unreplayed;
    struct checker_origin origin;
};

/* The pairing of a message sends its number alone, and the end of its receive adds the time. */
struct receipt {
    uint64_t number;
    checker_time received_at;
};

static struct store of_process;
static struct vt_map of_comms; /* by identity */
static bool comms_had_buffers, sessions_had_buffers;
static uint64_t entries_made;
static struct vt_map entries;
static struct vt_map warned; /* by attachment */
static uint64_t attachments;

static uint64_t key_of(int rank, uint64_t number)
{
    return vt_hash_add((uint64_t)rank, number);
}

static struct entry *take_oldest(struct store *store)
{
    struct entry *entry = store->oldest;
    store->oldest = entry->newer;
    store->used -= entry->space;
    store->count--;
    return entry;
}

static void drop(struct entry *entry)
{
    vt_map_remove(&entries, key_of(entry->rank, entry->number));
    free(entry->shortage);
    free(entry);
}

static void drop_up_to(struct store *store, uint64_t serial)
{
    while (store && store->oldest && store->oldest->serial <= serial)
        drop(take_oldest(store));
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

/* `older` is the message whose space the send needs, or NULL if the whole buffer is too small. */
static VT_COLD void report_shortage(const struct shortage *shortage, const struct entry *older)
{
    if (vt_map_find(&warned, shortage->attachment))
        return;
    vt_map_put_number(&warned, shortage->attachment, 1);
    struct checker_report *report = checker_report_new(CHECK_BUFFER_INSUFFICIENT);
    checker_report_text(report, "A buffered send needs %" PRId64 " bytes with MPI_BSEND_OVERHEAD.",
                        shortage->space);
    if (shortage->size == 0)
        checker_report_text(report, "No buffer is attached.");
    else
        checker_report_text(report,
                            "The attached buffer has %" PRId64 ", of which earlier messages may "
                            "still take up %" PRId64 ".",
                            shortage->size, shortage->used);
    checker_report_origin(report, &shortage->send, "The send is at:");
    if (older)
        checker_report_origin(
            report, &older->origin,
            "%" PRId64 " bytes, not known to be received, were taken at:", older->space);
    if (shortage->size > 0)
        checker_report_origin(report, &shortage->attached_at, "The buffer was attached at:");
    checker_report_on_unlock(report);
}

static void on_receipt(int source, const void *bytes, size_t size)
{
    const struct receipt *receipt = bytes;
    struct entry *entry = vt_map_get(&entries, key_of(source, *(const uint64_t *)bytes));
    if (!entry)
        return;
    entry->received = true;
    if (size < sizeof *receipt)
        return;
    entry->received_at = receipt->received_at;
    if (!entry->shortage)
        return;
    if (entry->received_at > entry->shortage->heard)
        report_shortage(entry->shortage, entry);
    drop(entry);
}

void checker_buffered_received(const struct checker_message *message)
{
    struct receipt receipt = {message->number, checker_time_tick()};
    if (message->sender == checker_job.rank)
        checker_time_learn(receipt.received_at);
    checker_control_send(message->sender, CHECKER_TOPIC_RECEIPT, &receipt, sizeof receipt);
}

void checker_buffered_start(void)
{
    checker_control_listen(CHECKER_TOPIC_RECEIPT, on_receipt);
}

void checker_buffered_finish(void)
{
    for (size_t i = 0; i < entries.capacity; i++) {
        const struct entry *entry = entries.entries[i].pointer;
        if (entry && entry->shortage)
            report_shortage(entry->shortage, entry);
    }
}

static bool is_checked(const struct store *store)
{
    return checker_on(CHECK_BUFFER_INSUFFICIENT) && store->size != UNLIMITED &&
           !vt_map_find(&warned, store->attachment);
}

/* Drops the oldest messages while neither a flush nor a later send has a use for them. */
static void tidy(struct store *store, struct checker_knowledge knowledge)
{
    for (const struct entry *oldest = NULL; (oldest = store->oldest) && oldest->received;) {
        bool is_known = oldest->received_at != 0 && oldest->received_at <= knowledge.latest;
        if (is_checked(store) && !is_known) {
            if (store->count < MOST_KEPT)
                return;
            CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_BUFFER_INSUFFICIENT),
                              "a buffer may have held more than 65,536 messages");
        }
        drop(take_oldest(store));
    }
}

/* Takes the oldest message out of the buffer, and reports the shortage unless the sender can know
 * that it has been received. If the time of that receive has not come yet, the verdict waits for
 * it.
 */
static void reclaim_oldest(struct store *store, const struct shortage *shortage,
                           struct checker_knowledge knowledge, bool has_failed)
{
    struct entry *oldest = take_oldest(store);
    bool is_unknown = oldest->sent_at > knowledge.latest || oldest->received_at > knowledge.latest;
    if (has_failed || (is_unknown && oldest->doubts == knowledge.doubts)) {
        report_shortage(shortage, oldest);
    } else if (oldest->doubts != knowledge.doubts) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_BUFFER_INSUFFICIENT),
                          "a sender may have learnt of a receive in a way that is not followed, "
                          "such as a probe or a window");
    } else if (oldest->received_at == 0) {
        oldest->shortage = memcpy(checker_insist(sizeof *shortage), shortage, sizeof *shortage);
        return;
    }
    drop(oldest);
}

static void check_room(struct store *store, const struct pmpi_call *call, int64_t space,
                       struct checker_knowledge knowledge, bool has_failed)
{
    if (store->used + space <= store->size || !is_checked(store))
        return;
    struct shortage shortage = {space,
                                store->used,
                                store->size,
                                knowledge.latest,
                                store->attachment,
                                .attached_at = store->origin};
    checker_origin_capture(&shortage.send, call);
    if (space > store->size)
        report_shortage(&shortage, NULL);
    while (store->used + space > store->size && is_checked(store) && store->oldest)
        reclaim_oldest(store, &shortage, knowledge, has_failed);
}

/* The buffer that MPI takes for a send on `comm`. NULL if it may be one that is not followed: that
 * of a session, or of a communicator that has no headers or has been freed. */
static struct store *store_for(const struct checker_comm *comm)
{
    struct store *own = comm ? vt_map_get(&of_comms, comm->identity) : NULL;
    if (own)
        return own;
    if (sessions_had_buffers &&
        (!comm || (comm->handle != MPI_COMM_WORLD && comm->handle != MPI_COMM_SELF))) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_BUFFER_INSUFFICIENT),
                          "a buffered send may have used the buffer of a session");
        return NULL;
    }
    return comms_had_buffers && (!comm || comm->handle == MPI_COMM_NULL) ? NULL : &of_process;
}

void checker_buffered_add(const struct checker_request *send, const struct pmpi_call *call,
                          int code, checker_time sent_at, struct checker_dependency *dependency)
{
    struct store *store = store_for(send->comm);
    if (store && dependency)
        keep_for_replay(store, send, dependency);
    else
        checker_potential_release(dependency);
    if (!store || (code != MPI_SUCCESS && !checker_errors_are_fatal(call)))
        return;
    int64_t space = checker_buffer_bytes(&send->claim.buffer) + MPI_BSEND_OVERHEAD;
    struct checker_knowledge knowledge = checker_time_knowledge();
    tidy(store, knowledge);
    check_room(store, call, space, knowledge, code != MPI_SUCCESS);
    if (!checker_request_is_compared(send) || code != MPI_SUCCESS)
        return;
    struct entry *entry = checker_insist(sizeof *entry);
    *entry = (struct entry){.rank = send->world_peer,
                            .tag = send->tag,
                            .identity = send->comm->identity,
                            .number = send->number,
                            .serial = ++entries_made,
                            .space = space,
                            .sent_at = sent_at,
                            .doubts = knowledge.doubts,
                            .origin = send->origin};
    checker_insist_put(&entries, key_of(entry->rank, entry->number), entry);
    if (store->oldest)
        store->newest->newer = entry;
    else
        store->oldest = entry;
    store->newest = entry;
    store->used += space;
    store->count++;
    checker_control_poll(); /* or a rank that only sends would pile up receipts */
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
    store->attachment = ++attachments;
    checker_origin_capture(&store->origin, call);
    return code;
}

static int attach_to_session(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    sessions_had_buffers |= code == MPI_SUCCESS;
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
        drop(take_oldest(store_of(&self->batch)));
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
    int code = self.waited > FLUSH_PATIENCE ? checker_watchdog_forward(call) : pmpi_forward(call);
    drop_batch(&self.batch, call);
    return code;
}

static int detach(struct pmpi_call *call)
{
    int code = flush(call);
    CHECKER_LOCK_BLOCK();
    if (!PMPI_HAS(call->function, comm)) {
        of_process.size = 0;
        of_process.attachment = ++attachments;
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
    case PMPI_DOES_attach_session_buffer:
        return attach_to_session;
    case PMPI_DOES_detach_buffer:
        return detach;
    case PMPI_DOES_flush_buffer:
        return function->flags & PMPI_NONBLOCKING ? begin_flush : flush;
    default:
        return NULL;
    }
}
