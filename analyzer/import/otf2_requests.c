/* Messages, collectives, transfers and I/O. */
#include "analyzer/export/spool.h"
#include "analyzer/import/otf2_import.h"
#include "util/must.h"

enum {
    NUMBER_BITS = 44 /* of an operation, below its stream */
};

/* How a request ends. */
struct outcome {
    bool ends, cancelled;
    OTF2_CollectiveOp operation;
    uint32_t comm, peer, tag; /* `peer` is also the root */
    uint64_t sent, received;
};

struct spool *otf2_open_outcomes(void)
{
    return spool_open(sizeof(struct outcome));
}

/* The first pass. */

#define LOOKAHEAD ((void)location, (void)time, (void)attributes, (struct otf2_import *)context)

static OTF2_CallbackCode expect(struct otf2_import *import, uint64_t request)
{
    *(struct outcome *)spool_at(import->outcomes, ++import->request_count) = (struct outcome){0};
    must(vt_map_put_number(&import->requests, request, import->request_count));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode note_outcome(struct otf2_import *import, uint64_t request,
                                      struct outcome outcome)
{
    uint64_t number = (uintptr_t)vt_map_remove(&import->requests, request);
    outcome.ends = true;
    if (number != 0)
        *(struct outcome *)spool_at(import->outcomes, number) = outcome;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode look_ahead_request(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    return expect(LOOKAHEAD, request);
}

static OTF2_CallbackCode look_ahead_isend(OTF2_EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm,
                                          uint32_t tag, uint64_t bytes, uint64_t request)
{
    (void)peer, (void)comm, (void)tag, (void)bytes;
    return expect(LOOKAHEAD, request);
}

static OTF2_CallbackCode look_ahead_sent(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    return note_outcome(LOOKAHEAD, request, (struct outcome){0});
}

static OTF2_CallbackCode look_ahead_cancelled(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    return note_outcome(LOOKAHEAD, request, (struct outcome){.cancelled = true});
}

static OTF2_CallbackCode look_ahead_received(OTF2_EVENT_PARAMETERS, uint32_t peer,
                                             OTF2_CommRef comm, uint32_t tag, uint64_t bytes,
                                             uint64_t request)
{
    return note_outcome(
        LOOKAHEAD, request,
        (struct outcome){.comm = comm, .peer = peer, .tag = tag, .received = bytes});
}

static OTF2_CallbackCode look_ahead_collective(OTF2_EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                               OTF2_CommRef comm, uint32_t root, uint64_t sent,
                                               uint64_t received, uint64_t request)
{
    return note_outcome(LOOKAHEAD, request,
                        (struct outcome){true, false, operation, comm, root, 0, sent, received});
}

void otf2_set_lookahead_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    OTF2_ON(MpiIsend, look_ahead_isend);
    OTF2_ON(MpiIrecvRequest, look_ahead_request);
    OTF2_ON(NonBlockingCollectiveRequest, look_ahead_request);
    OTF2_ON(MpiIsendComplete, look_ahead_sent);
    OTF2_ON(MpiRequestCancelled, look_ahead_cancelled);
    OTF2_ON(MpiIrecv, look_ahead_received);
    OTF2_ON(NonBlockingCollectiveComplete, look_ahead_collective);
}

/* The second pass. */

struct place {
    struct otf2_import *import;
    struct stream *stream;
    int64_t function; /* the innermost one, or 0 */
    const char *name; /* its name */
};

/* Outside an MPI call, a record needs a time of its own. */
static struct place place_of(struct otf2_import *import, struct stream *stream)
{
    const struct frame *frame =
        stream->frames.count > 0 ? &stream->frames.items[stream->frames.count - 1] : NULL;
    const struct defined *region = frame ? otf2_find(import, DEFINED_REGIONS, frame->region) : NULL;
    if (frame == NULL || !frame->is_mpi)
        OTF2_PUT(import, stream, STF_MOMENT, 0);
    return (struct place){import, stream, frame ? frame->function : 0,
                          region ? otf2_text(import, region->name) : ""};
}

#define HERE place_of(context, OTF2_TAKE)
#define PUT(kind, ...)                                                        \
    (at.stream->operations += !!(stf_layout_of(kind).traits & STF_OPERATION), \
     OTF2_PUT(at.import, at.stream, kind, __VA_ARGS__), OTF2_CALLBACK_SUCCESS)

/* An operation, as RECV, DONE and IO_SHORT name it. */
struct reference {
    int64_t owner, operation;
};

static void keep(struct place at, struct vt_map *requests, uint64_t request)
{
    must(vt_map_put_number(requests, request,
                           (uint64_t)at.stream->number << NUMBER_BITS | at.stream->operations));
}

/* Its operation is 0 if the request is not known. */
static struct reference recall(struct place at, struct vt_map *requests, uint64_t request)
{
    uint64_t kept = (uintptr_t)vt_map_remove(requests, request);
    uint64_t owner = kept >> NUMBER_BITS;
    uint64_t number = kept - (owner << NUMBER_BITS);
    if (owner == at.stream->number)
        return (struct reference){0, (int64_t)(at.stream->operations + 1 - number)};
    return (struct reference){(int64_t)owner, (int64_t)number};
}

static OTF2_CallbackCode complete(struct place at, struct vt_map *requests, uint64_t request,
                                  enum stf_outcome outcome)
{
    struct reference known = recall(at, requests, request);
    return known.operation != 0 ? PUT(STF_DONE, known.owner, known.operation, outcome)
                                : OTF2_CALLBACK_SUCCESS;
}

static struct outcome next_outcome(struct otf2_import *import)
{
    return *(struct outcome *)spool_at(import->outcomes, ++import->request_count);
}

#define ENVELOPE(comm, peer, tag) \
    otf2_comm(at.import, comm), otf2_peer(at.import, comm, peer, false), (tag)

static OTF2_CallbackCode on_send(OTF2_EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm,
                                 uint32_t tag, uint64_t bytes)
{
    struct place at = HERE;
    /* EZTrace records sends to MPI_PROC_NULL, with that negative rank. */
    return peer > INT32_MAX ? OTF2_CALLBACK_SUCCESS
                            : PUT(STF_SEND, ENVELOPE(comm, peer, tag), (int64_t)bytes);
}

static OTF2_CallbackCode on_isend(OTF2_EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm,
                                  uint32_t tag, uint64_t bytes, uint64_t request)
{
    struct place at = HERE;
    struct outcome outcome = next_outcome(at.import);
    if (peer > INT32_MAX)
        return OTF2_CALLBACK_SUCCESS;
    (void)PUT(STF_SEND, ENVELOPE(comm, peer, tag), (int64_t)bytes, STF_NONBLOCKING);
    if (!outcome.ends)
        return PUT(STF_DONE, 0, 1, STF_FREED);
    keep(at, &at.import->requests, request);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_sent(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    return complete(HERE, &((struct otf2_import *)context)->requests, request, STF_COMPLETED);
}

static OTF2_CallbackCode on_cancelled(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    return complete(HERE, &((struct otf2_import *)context)->requests, request, STF_CANCELLED);
}

static OTF2_CallbackCode on_post(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    struct place at = HERE;
    struct outcome outcome = next_outcome(at.import);
    at.import->open_requests += !outcome.ends;
    if (outcome.ends && !outcome.cancelled && outcome.peer <= INT32_MAX) {
        (void)PUT(STF_POST, ENVELOPE(outcome.comm, outcome.peer, outcome.tag), STF_NONBLOCKING);
        keep(at, &at.import->requests, request);
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode receive(struct place at, struct reference post, uint32_t peer,
                                 OTF2_CommRef comm, uint32_t tag, uint64_t bytes)
{
    if (peer > INT32_MAX)
        return OTF2_CALLBACK_SUCCESS;
    if (post.operation == 0) {
        (void)PUT(STF_POST, ENVELOPE(comm, peer, tag));
        post.operation = 1;
    }
    return PUT(STF_RECV, post.owner, post.operation, ENVELOPE(comm, peer, tag), (int64_t)bytes);
}

static OTF2_CallbackCode on_recv(OTF2_EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm,
                                 uint32_t tag, uint64_t bytes)
{
    return receive(HERE, (struct reference){0}, peer, comm, tag, bytes);
}

static OTF2_CallbackCode on_irecv(OTF2_EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm,
                                  uint32_t tag, uint64_t bytes, uint64_t request)
{
    struct place at = HERE;
    return receive(at, recall(at, &at.import->requests, request), peer, comm, tag, bytes);
}

static OTF2_CallbackCode put_collective(struct place at, struct outcome is, int64_t flags)
{
    enum stf_pattern pattern =
        otf2_pattern_of(is.operation, strcasestr(at.name, "neighbor_") != NULL);
    int64_t root = is.peer == OTF2_COLLECTIVE_ROOT_SELF ? STF_LOCAL_ROOT
                   : is.peer > INT32_MAX                ? STF_NONE
                                         : otf2_peer(at.import, is.comm, is.peer, false);
    return PUT(STF_COLLECTIVE, otf2_comm(at.import, is.comm), pattern, at.function, root,
               (int64_t)is.sent, (int64_t)is.received, flags);
}

static OTF2_CallbackCode on_begin(OTF2_EVENT_PARAMETERS)
{
    OTF2_TAKE;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_collective(OTF2_EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                       OTF2_CommRef comm, uint32_t root, uint64_t sent,
                                       uint64_t received)
{
    return put_collective(
        HERE, (struct outcome){true, false, operation, comm, root, 0, sent, received}, 0);
}

static OTF2_CallbackCode on_collective_start(OTF2_EVENT_PARAMETERS, uint64_t request)
{
    struct place at = HERE;
    struct outcome outcome = next_outcome(at.import);
    at.import->open_requests += !outcome.ends;
    if (outcome.ends && !outcome.cancelled) {
        put_collective(at, outcome, STF_NONBLOCKING);
        keep(at, &at.import->requests, request);
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_collective_end(OTF2_EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                           OTF2_CommRef comm, uint32_t root, uint64_t sent,
                                           uint64_t received, uint64_t request)
{
    (void)operation, (void)comm, (void)root, (void)sent, (void)received;
    return on_sent(location, time, context, attributes, request);
}

/* Defines a window or file in this process. 0 if the archive lacks it. */
static int64_t object_of(struct otf2_import *import, enum stf_kind kind,
                         const struct defined *object)
{
    int64_t id = 0;
    if (object == NULL || !builder_is_new(&import->builder, import->rank, kind, object->self, &id))
        return id;
    const struct defined *file =
        kind == STF_FILE ? otf2_find(import, DEFINED_FILES, object->other) : NULL;
    STF_WRITE(import->builder.writer, import->rank, 0, kind, 0,
              otf2_text(import, (file ? file : object)->name), id, (int64_t)object->self,
              otf2_comm(import, object->parent));
    return id;
}

/* Only windows on MPI's communicators have ranks as targets. */
static OTF2_CallbackCode put_rma(struct place at, enum stf_kind kind, OTF2_RmaWinRef id, int access,
                                 uint64_t target, bool is_global, uint64_t sent, uint64_t received)
{
    const struct defined *window = otf2_find(at.import, DEFINED_WINDOWS, id);
    if (window == NULL || otf2_comm(at.import, window->parent) == 0) {
        at.import->left_out++;
        return OTF2_CALLBACK_SUCCESS;
    }
    return PUT(kind, object_of(at.import, STF_WINDOW, window), access,
               target > INT32_MAX ? STF_ANY
                                  : otf2_peer(at.import, window->parent, target, is_global),
               (int64_t)sent, (int64_t)received);
}

static OTF2_CallbackCode put_sync(struct place at, OTF2_RmaWinRef window, enum stf_rma_sync sync,
                                  uint32_t target)
{
    return put_rma(at, STF_RMA_SYNC, window, sync, target, false, 0, 0);
}

static OTF2_CallbackCode on_put(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                uint64_t bytes, uint64_t id)
{
    (void)id;
    return put_rma(HERE, STF_RMA, window, STF_PUT, target, false, bytes, 0);
}

static OTF2_CallbackCode on_get(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                uint64_t bytes, uint64_t id)
{
    (void)id;
    return put_rma(HERE, STF_RMA, window, STF_GET, target, false, 0, bytes);
}

static OTF2_CallbackCode on_atomic(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                   OTF2_RmaAtomicType type, uint64_t sent, uint64_t received,
                                   uint64_t id)
{
    (void)id;
    int access = type == OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP ? STF_COMPARE_AND_SWAP
                 : type <= OTF2_RMA_ATOMIC_TYPE_INCREMENT      ? STF_ACCUMULATE
                                                               : STF_FETCH_AND_ACCUMULATE;
    return put_rma(HERE, STF_RMA, window, access, target, false, sent, received);
}

/* For ends that STF implies. */
static OTF2_CallbackCode on_implied(OTF2_EVENT_PARAMETERS, uint32_t object, uint64_t id)
{
    (void)object, (void)id;
    return on_begin(location, time, context, attributes);
}

static OTF2_CallbackCode on_window_collective(OTF2_EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                              OTF2_RmaSyncLevel level, OTF2_RmaWinRef window,
                                              uint32_t root, uint64_t sent, uint64_t received)
{
    (void)level, (void)root, (void)sent, (void)received;
    bool frees = operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE ||
                 operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE;
    if (!frees && operation != OTF2_COLLECTIVE_OP_BARRIER)
        return OTF2_CALLBACK_SUCCESS;
    return put_sync(HERE, window, frees ? STF_WIN_FREE : STF_WIN_FENCE, OTF2_UNDEFINED_UINT32);
}

/* Only the name of the call tells which of the four it is. */
static OTF2_CallbackCode on_group_sync(OTF2_EVENT_PARAMETERS, OTF2_RmaSyncLevel level,
                                       OTF2_RmaWinRef window, OTF2_GroupRef id)
{
    (void)level;
    struct place at = HERE;
    bool posts = strcasestr(at.name, "_post") != NULL;
    if (!posts && strcasestr(at.name, "_start") == NULL)
        return put_sync(at, window,
                        strcasestr(at.name, "_complete") ? STF_WIN_COMPLETE : STF_WIN_WAIT,
                        OTF2_UNDEFINED_UINT32);
    const struct defined *group = otf2_find(at.import, DEFINED_GROUPS, id);
    for (uint32_t i = 0; group != NULL && i < group->member_count; i++)
        put_rma(at, STF_RMA_SYNC, window, posts ? STF_WIN_POST : STF_WIN_START, group->members[i],
                true, 0, 0);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_lock(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                 uint64_t id, OTF2_LockType type)
{
    (void)id;
    return put_sync(HERE, window, type == OTF2_LOCK_SHARED ? STF_WIN_LOCK_SHARED : STF_WIN_LOCK,
                    target);
}

static OTF2_CallbackCode on_unlock(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                   uint64_t id)
{
    (void)id;
    return put_sync(HERE, window, STF_WIN_UNLOCK, target);
}

static OTF2_CallbackCode on_flush(OTF2_EVENT_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                  OTF2_RmaSyncType type)
{
    (void)type;
    struct place at = HERE;
    return put_sync(at, window, strcasestr(at.name, "_local") ? STF_WIN_FLUSH_LOCAL : STF_WIN_FLUSH,
                    target);
}

static uint64_t io_key(OTF2_IoHandleRef handle, uint64_t id)
{
    return vt_hash_add(vt_hash_add(0, handle), id);
}

static OTF2_CallbackCode on_io(OTF2_EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                               OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
                               uint64_t bytes, uint64_t id)
{
    bool flushes = mode == OTF2_IO_OPERATION_MODE_FLUSH;
    if (flushes && !(flags & OTF2_IO_OPERATION_FLAG_COLLECTIVE))
        return OTF2_CALLBACK_SUCCESS;
    struct place at = HERE;
    int64_t offset = -1;
    otf2_number(at.import, attributes, "Offset", &offset);
    (void)PUT(STF_IO, object_of(at.import, STF_FILE, otf2_find(at.import, DEFINED_HANDLES, handle)),
              flushes                                ? STF_NO_DATA
              : mode == OTF2_IO_OPERATION_MODE_WRITE ? STF_WRITE
                                                     : STF_READ,
              (int64_t)bytes,
              STF_NONBLOCKING | (flags & OTF2_IO_OPERATION_FLAG_COLLECTIVE ? STF_COLLECTIVE_IO : 0),
              offset);
    keep(at, &at.import->transfers, io_key(handle, id));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_io_end(OTF2_EVENT_PARAMETERS, OTF2_IoHandleRef handle, uint64_t bytes,
                                   uint64_t id)
{
    struct place at = HERE;
    struct reference known = recall(at, &at.import->transfers, io_key(handle, id));
    if (known.operation == 0)
        return OTF2_CALLBACK_SUCCESS;
    if (bytes <= INT64_MAX)
        (void)PUT(STF_IO_SHORT, known.owner, known.operation, (int64_t)bytes);
    return PUT(STF_DONE, known.owner, known.operation, STF_COMPLETED);
}

static OTF2_CallbackCode on_io_cancelled(OTF2_EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                         uint64_t id)
{
    return complete(HERE, &((struct otf2_import *)context)->transfers, io_key(handle, id),
                    STF_CANCELLED);
}

void otf2_set_operation_callbacks(OTF2_GlobalEvtReaderCallbacks *callbacks)
{
    OTF2_ON(MpiSend, on_send);
    OTF2_ON(MpiIsend, on_isend);
    OTF2_ON(MpiIsendComplete, on_sent);
    OTF2_ON(MpiRequestCancelled, on_cancelled);
    OTF2_ON(MpiIrecvRequest, on_post);
    OTF2_ON(MpiRecv, on_recv);
    OTF2_ON(MpiIrecv, on_irecv);
    OTF2_ON(MpiCollectiveBegin, on_begin);
    OTF2_ON(MpiCollectiveEnd, on_collective);
    OTF2_ON(NonBlockingCollectiveRequest, on_collective_start);
    OTF2_ON(NonBlockingCollectiveComplete, on_collective_end);
    OTF2_ON(RmaPut, on_put);
    OTF2_ON(RmaGet, on_get);
    OTF2_ON(RmaAtomic, on_atomic);
    OTF2_ON(RmaOpCompleteBlocking, on_implied);
    OTF2_ON(RmaOpCompleteNonBlocking, on_implied);
    OTF2_ON(RmaOpCompleteRemote, on_implied);
    OTF2_ON(RmaCollectiveBegin, on_begin);
    OTF2_ON(RmaCollectiveEnd, on_window_collective);
    OTF2_ON(RmaGroupSync, on_group_sync);
    OTF2_ON(RmaRequestLock, on_lock);
    OTF2_ON(RmaReleaseLock, on_unlock);
    OTF2_ON(RmaSync, on_flush);
    OTF2_ON(IoOperationBegin, on_io);
    OTF2_ON(IoOperationIssued, on_implied);
    OTF2_ON(IoOperationComplete, on_io_end);
    OTF2_ON(IoOperationCancelled, on_io_cancelled);
}
