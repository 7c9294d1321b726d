/* Sends, receives and probes. */
#include "pmpi/families/operations.h"

/* A message that a matched probe has taken and no receive has yet. */
struct matched_message {
    struct pmpi_request link;
    struct vt_operation post;
    uint32_t comm;
};

static struct pmpi_requests matched_messages = PMPI_REQUESTS_OF(struct matched_message);

VT_INLINE uint32_t comm_id(const struct pmpi_call *call, int peer)
{
    const struct pmpi_comm *comm = peer == MPI_PROC_NULL ? NULL : pmpi_comm_get(call->args.comm);
    return comm ? comm->id : 0;
}

VT_INLINE MPI_Count all_partitions(const struct pmpi_call *call, MPI_Count count)
{
    return VT_UNLIKELY(call->function->flags & PMPI_PARTITIONED) ? count * call->args.partitions
                                                                 : count;
}

VT_INLINE struct pmpi_envelope send_of(const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    struct pmpi_envelope send = {comm_id(call, args->dest), args->dest, args->sendtag,
                                 pmpi_operation_flags(call), 0};
    if (send.comm != 0)
        send.bytes = pmpi_bytes(all_partitions(call, args->sendcount), args->sendtype);
    return send;
}

VT_INLINE struct pmpi_envelope post_of(const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    return (struct pmpi_envelope){
        comm_id(call, args->source), args->source == MPI_ANY_SOURCE ? STF_ANY : args->source,
        args->recvtag == MPI_ANY_TAG ? STF_ANY : args->recvtag, pmpi_operation_flags(call), 0};
}

int pmpi_trace_send(struct pmpi_call *call)
{
    if (call->thread == NULL)
        return pmpi_proceed(call);
    struct pmpi_envelope send = send_of(call);
    uint32_t flags = call->function->flags;
    struct vt_operation operation = {0};
    if (!(flags & PMPI_PERSISTENT))
        operation = pmpi_record_send(call->thread, &send);
    int code = pmpi_proceed(call);
    if (code == MPI_SUCCESS && !(flags & PMPI_NONBLOCKING))
        return code;
    struct pmpi_traced_request *request = pmpi_operation_begun(call, operation, code);
    if (request != NULL && request->persistent)
        request->send = send;
    return code;
}

/* The statuses of partitioned receives, and MPICH's of MPI_Isendrecv, say nothing of the message.
 * The first always fill their buffer; for the second, a reader must look at the send. */
static void describe_blank_status(const struct pmpi_call *call, struct pmpi_traced_request *request)
{
    request->blank_status = true;
    request->post.bytes = -1;
    if (request->post.comm != 0 && call->function->flags & PMPI_PARTITIONED)
        request->post.bytes =
            pmpi_bytes(all_partitions(call, call->args.recvcount), call->args.recvtype);
}

/* Runs a call that has begun `receive`, and also `send` if it is a send-receive. */
VT_INLINE int run_receive(struct pmpi_call *call, const struct pmpi_envelope *post,
                          struct vt_operation receive, struct vt_operation send)
{
    if (!(call->function->flags & PMPI_NONBLOCKING)) {
        MPI_Status spare;
        const MPI_Status *status = pmpi_keep_status(call, &spare);
        int code = pmpi_proceed(call);
        pmpi_record_receipt(call->thread, receive, post->comm, code, status);
        if (VT_UNLIKELY(code != MPI_SUCCESS))
            pmpi_record_done(call->thread, send, STF_FAILED);
        return code;
    }
    int code = pmpi_proceed(call);
    struct pmpi_traced_request *request = pmpi_operation_begun(call, send, code);
    if (request != NULL) {
        request->receive = receive;
        request->post = *post;
        if (VT_UNLIKELY(call->function->flags & PMPI_PARTITIONED ||
                        call->function->family == PMPI_FAMILY_sendrecv))
            describe_blank_status(call, request);
    } else if (code != MPI_SUCCESS) {
        pmpi_record_done(call->thread, receive, STF_FAILED);
    }
    return code;
}

int pmpi_trace_recv(struct pmpi_call *call)
{
    if (call->thread == NULL)
        return pmpi_proceed(call);
    struct pmpi_envelope post = post_of(call);
    struct vt_operation receive = {0};
    if (!(call->function->flags & PMPI_PERSISTENT))
        receive = pmpi_record_post(call->thread, &post);
    return run_receive(call, &post, receive, (struct vt_operation){0});
}

int pmpi_trace_sendrecv(struct pmpi_call *call)
{
    if (call->thread == NULL)
        return pmpi_proceed(call);
    struct pmpi_envelope envelope = send_of(call);
    struct vt_operation send = pmpi_record_send(call->thread, &envelope);
    envelope = post_of(call);
    return run_receive(call, &envelope, pmpi_record_post(call->thread, &envelope), send);
}

static void remember_message(const struct pmpi_call *call, struct vt_operation post, uint32_t comm)
{
    pmpi_lock(&matched_messages.lock);
    struct matched_message *message =
        pmpi_requests_add(&matched_messages, PMPI_KEY(*call->args.message), call->args.message);
    if (message != NULL) {
        message->post = post;
        message->comm = comm;
    }
    pmpi_unlock(&matched_messages.lock);
}

/* A matched probe takes the message, so it, not the later receive, has a place in the posting
 * order. */
int pmpi_trace_probe(struct pmpi_call *call)
{
    bool polls = call->function->flags & PMPI_POLL;
    bool matches = PMPI_HAS(call->function, message);
    if (call->thread == NULL || (polls && !matches))
        return pmpi_proceed(call);
    struct pmpi_envelope post = post_of(call);
    post.flags = STF_NONBLOCKING;
    if (post.comm == 0)
        return pmpi_proceed(call);
    if (!matches) {
        VT_RECORD(call->thread, STF_PROBE, post.comm, post.peer, post.tag);
        return pmpi_proceed(call);
    }
    struct vt_operation operation = {0};
    if (!polls)
        operation = pmpi_record_post(call->thread, &post);
    int code = pmpi_proceed(call);
    if (code != MPI_SUCCESS)
        pmpi_record_done(call->thread, operation, STF_FAILED);
    else if (!polls || *call->args.flag)
        remember_message(call, polls ? pmpi_record_post(call->thread, &post) : operation,
                         post.comm);
    return code;
}

int pmpi_trace_mrecv(struct pmpi_call *call)
{
    if (call->thread == NULL || call->args.message == NULL)
        return pmpi_proceed(call);
    struct pmpi_envelope post = {0};
    struct vt_operation receive = {0};
    pmpi_lock(&matched_messages.lock);
    struct matched_message *message =
        pmpi_requests_find(&matched_messages, PMPI_KEY(*call->args.message), call->args.message,
                           pmpi_requests_stamp(&matched_messages));
    if (message != NULL) {
        receive = message->post;
        post.comm = message->comm;
        pmpi_requests_remove(&matched_messages, &message->link);
    }
    pmpi_unlock(&matched_messages.lock);
    return run_receive(call, &post, receive, (struct vt_operation){0});
}
