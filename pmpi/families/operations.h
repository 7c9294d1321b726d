/* What the families share: how operations end, and the tracer's record of a request. */
#ifndef VT_PMPI_FAMILIES_OPERATIONS_H
#define VT_PMPI_FAMILIES_OPERATIONS_H

#include "collector/core/events/record.h"
#include "pmpi/comms.h"
#include "pmpi/families.h"
#include "pmpi/requests.h"
#include "pmpi/sizes.h"

/* The fields of a SEND or a POST. A peer of MPI_PROC_NULL has comm 0 and is not recorded. */
struct pmpi_envelope {
    uint32_t comm;
    int peer, tag;
    uint32_t flags;
    int64_t bytes; /* of a receive: the room in its buffer */
};

struct pmpi_collective {
    struct pmpi_comm *comm;
    uint32_t function, flags;
    enum stf_pattern pattern;
    int root;
    int64_t sent, received;
    uint64_t persistent;
};

struct pmpi_traced_request {
    struct pmpi_request link;
    struct vt_operation receive; /* ends with a RECV */
    struct vt_operation other;   /* ends with a DONE */
    bool persistent;
    union {
        struct {
            bool cancelling;
            bool blank_status; /* MPI does not describe the message, so `post` must */
            bool reads_file;
        };
        uint32_t is_unusual; /* any of these */
    };
    struct pmpi_envelope post;

    /* What MPI_Start begins, besides `post`. Set only in a persistent request. */
    struct pmpi_envelope send;
    struct pmpi_collective collective; /* comm is NULL, or retained */
};

VT_HIDDEN_VARIABLE struct pmpi_requests pmpi_traced_requests;

/* Enters the request that `call` has just made, with nothing to end and nothing to start. Only the
 * calling thread knows the handle yet, so it may fill the record in. NULL without memory. */
VT_INLINE struct pmpi_traced_request *pmpi_remember_request(const struct pmpi_call *call)
{
    const MPI_Request *variable = call->args.request;
    if (VT_UNLIKELY(*variable == MPI_REQUEST_NULL))
        return NULL;
    pmpi_lock(&pmpi_traced_requests.lock);
    struct pmpi_traced_request *request =
        pmpi_requests_add(&pmpi_traced_requests, PMPI_KEY(*variable), variable);
    if (request != NULL) {
        request->receive.number = request->other.number = 0;
        request->persistent = call->function->flags & PMPI_PERSISTENT;
        request->is_unusual = 0;
        request->post.comm = 0;
        if (call->function->flags & PMPI_PERSISTENT) {
            request->send.comm = 0;
            request->collective.comm = NULL;
        }
    }
    pmpi_unlock(&pmpi_traced_requests.lock);
    return request;
}

VT_INLINE uint32_t pmpi_operation_flags(const struct pmpi_call *call)
{
    return call->function->flags & PMPI_OPERATION_FLAGS;
}

/* `follows_enter` says that at most one record lies between the call's ENTER and this one, so that
 * the block has room. */
VT_INLINE struct vt_operation pmpi_record_send(struct vt_thread *thread, bool follows_enter,
                                               const struct pmpi_envelope *send)
{
    if (send->comm == 0)
        return (struct vt_operation){0};
    vt_record(thread, follows_enter, STF_SEND, VT_NOW,
              (const int64_t[]){send->comm, send->peer, send->tag, send->bytes, send->flags});
    return vt_last_operation(thread);
}

VT_INLINE struct vt_operation pmpi_record_post(struct vt_thread *thread, bool follows_enter,
                                               const struct pmpi_envelope *post)
{
    if (post->comm == 0)
        return (struct vt_operation){0};
    vt_record(thread, follows_enter, STF_POST, VT_NOW,
              (const int64_t[]){post->comm, post->peer, post->tag, post->flags});
    return vt_last_operation(thread);
}

/* Does nothing for an operation that was not recorded. */
VT_INLINE void pmpi_record_done(struct vt_thread *thread, struct vt_operation operation,
                                enum stf_outcome outcome)
{
    if (operation.number != 0)
        VT_RECORD(thread, STF_DONE, VT_OPERATION_KEYS(thread, operation), outcome);
}

/* Whether a receive that failed took its message all the same, as with one that was too long. */
VT_COLD bool pmpi_took_message(int code);

/* Ends a receive that MPI answered with `code` and `status`. */
VT_INLINE void pmpi_record_receipt(struct vt_thread *thread, struct vt_operation receive,
                                   uint32_t comm, int code, const MPI_Status *status)
{
    if (receive.number == 0)
        return;
    if (VT_UNLIKELY(code != MPI_SUCCESS) && (status == NULL || !pmpi_took_message(code)))
        pmpi_record_done(thread, receive, STF_FAILED);
    else
        VT_RECORD(thread, STF_RECV, VT_OPERATION_KEYS(thread, receive), comm, status->MPI_SOURCE,
                  status->MPI_TAG, pmpi_status_bytes(status));
}

/* Notes a read that met the end of the file. */
void pmpi_record_short_read(struct vt_thread *thread, struct vt_operation read, int64_t asked,
                            const MPI_Status *status);

/* After MPI has answered `code` to the call that began `operation`: notes a failure, or leaves the
 * operation with the call's request, whose record it then returns. */
VT_INLINE struct pmpi_traced_request *pmpi_operation_begun(const struct pmpi_call *call,
                                                           struct vt_operation operation, int code)
{
    if (VT_UNLIKELY(code != MPI_SUCCESS)) {
        pmpi_record_done(call->thread, operation, STF_FAILED);
        return NULL;
    }
    if (!(call->function->flags & PMPI_NONBLOCKING) || call->thread == NULL)
        return NULL;
    struct pmpi_traced_request *request = pmpi_remember_request(call);
    if (request != NULL)
        request->other = operation;
    return request;
}

/* Records that the call makes a communicator, window or file on `comm`, which may be NULL. */
struct vt_operation pmpi_record_creation(const struct pmpi_call *call, struct pmpi_comm *comm);

/* Gives the call a status to fill, if the program passed none. */
VT_INLINE const MPI_Status *pmpi_keep_status(struct pmpi_call *call, MPI_Status *spare)
{
    if (call->args.status == MPI_STATUS_IGNORE)
        call->args.status = spare;
    return call->args.status;
}

#endif
