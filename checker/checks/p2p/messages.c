/* The calls that send and receive. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/p2p/copies.h"
#include "checker/checks/p2p/transfer.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"

static MPI_Count all_partitions(const struct pmpi_call *call, MPI_Count count)
{
    return call->function->flags & PMPI_PARTITIONED ? count * call->args.partitions : count;
}

static struct checker_buffer send_buffer(const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    return checker_buffer_of(args->sendbuf, all_partitions(call, args->sendcount), args->sendtype,
                             false);
}

static struct checker_buffer receive_buffer(const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    return checker_buffer_of(args->recvbuf, all_partitions(call, args->recvcount), args->recvtype,
                             true);
}

static struct checker_request *new_transfer(const struct pmpi_call *call, struct checker_comm *comm,
                                            struct checker_buffer buffer)
{
    const struct pmpi_args *args = &call->args;
    bool receives = buffer.written;
    struct checker_request *request =
        checker_request_new(receives ? CHECKER_RECEIVE : CHECKER_SEND, call);
    request->comm_handle = args->comm;
    request->datatype = receives ? args->recvtype : args->sendtype;
    checker_request_aim(request, comm, buffer, receives ? args->source : args->dest,
                        receives ? args->recvtag : args->sendtag);
    return request;
}

static int make_persistent(struct pmpi_call *call, struct checker_buffer buffer, int64_t room)
{
    CHECKER_LOCK_BLOCK();
    int code = pmpi_forward(call);
    if (code != MPI_SUCCESS)
        return code;
    struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    if (comm && comm->foreign && call->function->flags & PMPI_PARTITIONED)
        comm = NULL;
    struct checker_request *request = new_transfer(call, comm, buffer);
    request->room = room;
    request->flight = *call->args.request;
    checker_request_publish(request, call);
    if (request->flags & PMPI_PARTITIONED) {
        checker_partitioned_introduce(request);
        checker_partitions_name(request);
        if (request->kind == CHECKER_SEND)
            checker_partitions_divide(request);
    }
    return code;
}

/* Returns the request if the call has to wait for it. */
static struct checker_request *hand_over(struct checker_request *request,
                                         const struct pmpi_call *call, int code)
{
    if (code != MPI_SUCCESS)
        checker_request_delete(request);
    else if (request->flags & PMPI_NONBLOCKING)
        checker_request_publish(request, call);
    else
        return request;
    return NULL;
}

int checker_call_send(struct pmpi_call *call)
{
    uint32_t flags = call->function->flags;
    if (call->args.dest == MPI_PROC_NULL)
        return flags & PMPI_NONBLOCKING ? checker_call_other(call) : pmpi_forward(call);
    struct checker_buffer buffer = send_buffer(call);
    struct checker_early_sum sum = {0};
    /* The place comes first, so that the sum reads nothing past the end of a variable. */
    if (!checker_memory_check_place(call, &buffer) ||
        (!(flags & PMPI_PERSISTENT) && !checker_send_check_readable(call, &buffer, &sum)))
        return checker_refuse(call, MPI_ERR_BUFFER);
    if (flags & PMPI_PERSISTENT)
        return make_persistent(call, buffer, INT64_MAX);
    struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    if (!comm && !(flags & (PMPI_NONBLOCKING | PMPI_BUFFERED))) {
        checker_memory_check_overlap(call, &buffer, 1);
        return pmpi_forward(call);
    }
    struct checker_request *send = NULL;
    int code = MPI_SUCCESS;
    {
        CHECKER_LOCK_BLOCK();
        send = new_transfer(call, comm, buffer);
        send->early_sum = sum;
        code = checker_send_begin(send, call);
        send = hand_over(send, call, code);
    }
    return send ? checker_complete_blocking(call, send, NULL, MPI_STATUS_IGNORE) : code;
}

/* A blocking receive is posted by its wait, which may have to see the header first. */
static struct checker_request *prepare_receive(const struct pmpi_call *call,
                                               struct checker_comm *comm,
                                               struct checker_buffer buffer)
{
    int64_t room = checker_memory_check_room(call, &buffer);
    CHECKER_LOCK_BLOCK();
    struct checker_request *receive = new_transfer(call, comm, buffer);
    receive->room = room;
    if (!(receive->flags & PMPI_NONBLOCKING)) {
        receive->unposted = receive->active = true;
        checker_claims_take(&receive->claim, 1, call, &receive->origin, false);
    } else if (comm) {
        checker_receive_look_ahead(receive);
    }
    return receive;
}

int checker_call_recv(struct pmpi_call *call)
{
    uint32_t flags = call->function->flags;
    if (call->args.source == MPI_PROC_NULL)
        return flags & PMPI_NONBLOCKING ? checker_call_other(call) : pmpi_forward(call);
    struct checker_buffer buffer = receive_buffer(call);
    if (flags & PMPI_PERSISTENT)
        return make_persistent(call, buffer, checker_memory_check_room(call, &buffer));
    struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    if (!comm && !(flags & PMPI_NONBLOCKING)) {
        checker_memory_check_room(call, &buffer);
        checker_memory_check_overlap(call, &buffer, 1);
        return pmpi_forward(call);
    }
    struct checker_request *receive = prepare_receive(call, comm, buffer);
    if (!(flags & PMPI_NONBLOCKING))
        return checker_complete_blocking(call, receive, NULL, call->args.status);
    CHECKER_LOCK_BLOCK();
    int code = checker_receive_begin(receive, call);
    hand_over(receive, call, code);
    return code;
}

static bool replaces(const struct pmpi_call *call)
{
    return call->function->does == PMPI_DOES_replace_data;
}

static int sendrecv_unheard(struct pmpi_call *call, const struct checker_buffer buffers[2])
{
    size_t skipped = replaces(call);
    if (!(call->function->flags & PMPI_NONBLOCKING)) {
        checker_memory_check_overlap(call, buffers + skipped, 2 - skipped);
        return pmpi_forward(call);
    }
    int code = pmpi_forward(call);
    if (code == MPI_SUCCESS)
        checker_request_adopt(call, &(struct checker_attachment){.buffers = buffers + skipped,
                                                                 .buffer_count = 2 - skipped});
    return code;
}

/* The program's one request stands for the receive, so a nonblocking call buffers its send. */
static int begin_sending(const struct pmpi_call *call, struct checker_comm *comm,
                         struct checker_buffer buffer, struct checker_request **result)
{
    CHECKER_LOCK_BLOCK();
    struct checker_request *send = new_transfer(call, comm, buffer);
    bool is_detached = send->flags & PMPI_NONBLOCKING;
    int code = is_detached || replaces(call) ? checker_copy_make(send) : MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        checker_fail(call, code);
    else
        code = checker_send_begin(send, call);
    if (code == MPI_SUCCESS && !is_detached) {
        *result = send;
        return code;
    }
    if (send->copy)
        checker_copy_drop(send, code != MPI_SUCCESS);
    checker_request_delete(send);
    return code;
}

static int receive_beside(struct pmpi_call *call, struct checker_comm *comm,
                          const struct checker_buffer buffers[2])
{
    struct checker_attachment sending = {.buffers = buffers, .buffer_count = !replaces(call)};
    if (call->args.source == MPI_PROC_NULL) {
        int code = PMPI_REAL(Irecv)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, call->args.comm,
                                    call->args.request);
        if (code == MPI_SUCCESS)
            checker_request_adopt(call, &sending);
        return code;
    }
    struct checker_request *receive = prepare_receive(call, comm, buffers[1]);
    CHECKER_LOCK_BLOCK();
    int code = checker_receive_begin(receive, call);
    if (code == MPI_SUCCESS) {
        checker_request_add_buffers(receive, sending.buffers, sending.buffer_count);
        checker_claims_take(receive->more_claims, receive->more_count, call, &receive->origin,
                            true);
    }
    hand_over(receive, call, code);
    return code;
}

int checker_call_sendrecv(struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    bool sends = args->dest != MPI_PROC_NULL;
    bool receives = args->source != MPI_PROC_NULL;
    struct checker_buffer buffers[2] = {{0}, {0}};
    if (sends)
        buffers[0] = send_buffer(call);
    if (receives)
        buffers[1] = receive_buffer(call);
    if (!checker_memory_check(call, &buffers[0]))
        return checker_refuse(call, MPI_ERR_BUFFER);
    struct checker_comm *comm = checker_comm_with_headers(args->comm);
    if (!comm || (!sends && !receives))
        return sendrecv_unheard(call, buffers);

    struct checker_request *send = NULL;
    int code = sends ? begin_sending(call, comm, buffers[0], &send) : MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        return code;
    if (call->function->flags & PMPI_NONBLOCKING)
        return receive_beside(call, comm, buffers);
    if (receives)
        return checker_complete_blocking(call, prepare_receive(call, comm, buffers[1]), send,
                                         args->status);
    PMPI_REAL(Recv)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, args->comm, args->status);
    return checker_complete_blocking(call, send, NULL, MPI_STATUS_IGNORE);
}
