#include "checker/checks/p2p/transfer.h"

#include "checker/checks/p2p/buffered.h"
#include "checker/checks/p2p/copies.h"
#include "checker/checks/p2p/message_checks.h"
#include "checker/checks/p2p/too_long.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/handles/peek.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "checker/engine/transport/outbox.h"
#include "checker/facts/memory/valgrind.h"
#include "pmpi/sizes.h"

#include <limits.h>

enum {
    LONGEST_SUMMED_AHEAD = 16384, /* bytes */
    LONGEST_SURELY_EAGER = 512
};

#define BY_MODE(flags, suffix)                            \
    ((flags)&PMPI_SYNCHRONOUS ? PMPI_REAL(Issend##suffix) \
     : (flags)&PMPI_BUFFERED  ? PMPI_REAL(Ibsend##suffix) \
     : (flags)&PMPI_READY     ? PMPI_REAL(Irsend##suffix) \
                              : PMPI_REAL(Isend##suffix))

checker_observer *checker_transfer_observer;

int checker_real_send(uint32_t flags, const struct checker_buffer *buffer, MPI_Datatype datatype,
                      int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
#ifdef HAVE_MPI_Isend_c
    if (VT_UNLIKELY(buffer->count > INT_MAX))
        return BY_MODE(flags, _c)(buffer->base, buffer->count, datatype, dest, tag, comm, request);
#endif
    return BY_MODE(flags, )(buffer->base, (int)buffer->count, datatype, dest, tag, comm, request);
}

static int launch_send(struct checker_request *send)
{
    if (send->copy)
        return checker_copy_launch(send);
    if (send->flags & PMPI_PERSISTENT)
        return PMPI_REAL(Start)(&send->flight);
    return checker_real_send(send->flags, &send->claim.buffer, send->datatype, send->peer,
                             send->tag, send->comm_handle, &send->flight);
}

static int launch_receive(struct checker_request *receive, const struct pmpi_call *call)
{
    void *base = (void *)receive->claim.buffer.base;
    MPI_Count count = receive->claim.buffer.count;
    int64_t bytes = checker_buffer_bytes(&receive->claim.buffer);
    void *stage = VT_UNLIKELY(receive->claim.guard) && receive->comm &&
                          receive->comm->handle != MPI_COMM_NULL && bytes <= INT_MAX
                      ? checker_guard_stage(receive->claim.guard, call)
                      : NULL;
    receive->is_staged = stage != NULL;
    if (stage)
        return PMPI_REAL(Irecv)(stage, (int)bytes, MPI_PACKED, receive->peer, receive->tag,
                                receive->comm_handle, &receive->flight);
    if (receive->flags & PMPI_PERSISTENT)
        return PMPI_REAL(Start)(&receive->flight);
#ifdef HAVE_MPI_Irecv_c
    if (VT_UNLIKELY(count > INT_MAX))
        return PMPI_REAL(Irecv_c)(base, count, receive->datatype, receive->peer, receive->tag,
                                  receive->comm_handle, &receive->flight);
#endif
    return PMPI_REAL(Irecv)(base, (int)count, receive->datatype, receive->peer, receive->tag,
                            receive->comm_handle, &receive->flight);
}

bool checker_send_check_readable(const struct pmpi_call *call, const struct checker_buffer *buffer,
                                 struct checker_early_sum *sum)
{
    int64_t bytes = checker_buffer_bytes(buffer);
    sum->is_taken = bytes <= LONGEST_SUMMED_AHEAD && checker_on(CHECK_MSG_CORRUPTED) &&
                    !checker_on(CHECK_MEMORY_ILLEGAL_ACCESS) &&
                    checker_memory_checksum(buffer, bytes, &sum->value) == CHECKER_READ;
    return sum->is_taken || checker_memory_check_readable(call, buffer);
}

static bool take_sum(struct checker_request *send)
{
    struct checker_claim *claim = &send->claim;
    if (!send->early_sum.is_taken)
        return checker_memory_checksum(&claim->buffer, checker_buffer_bytes(&claim->buffer),
                                       &claim->checksum) == CHECKER_READ;
    claim->checksum = send->early_sum.value;
    return true;
}

/* One checksum serves the receiver, and the search for changes before the send completes. */
static bool sum_up(struct checker_request *send)
{
    struct checker_claim *claim = &send->claim;
    bool travels = checker_request_is_compared(send) && checker_on(CHECK_MSG_CORRUPTED);
    bool guards =
        claim->owner && send->flags & PMPI_NONBLOCKING && checker_on(CHECK_MEMORY_MODIFICATION);
    bool summed = (travels || guards) && !claim->contested && take_sum(send);
    claim->summed = summed && guards;
    return summed && travels;
}

/* Whether the call waits for this request alone, as soon as it has begun it. */
static bool blocks(const struct checker_request *request)
{
    return !(request->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT | PMPI_BUFFERED)) &&
           pmpi_functions[request->origin.function]->family != PMPI_FAMILY_sendrecv;
}

static void announce(struct checker_request *send, uint16_t flags)
{
    if (VT_UNLIKELY(!checker_request_is_compared(send))) {
        if (checker_comm_is_followed(send->comm))
            send->number =
                checker_header_send_bare(send->world_peer, checker_request_envelope(send));
        return;
    }
    struct checker_header header = {.envelope = checker_request_envelope(send),
                                    .checksum =
                                        flags & CHECKER_HEADER_SUMMED ? send->claim.checksum : 0,
                                    .mark = checker_potential_mark(blocks(send)),
                                    .time = checker_time_now,
                                    .flags = flags};
    send->number =
        checker_header_send(send->world_peer, &header, &send->claim.buffer, &send->origin);
}

static struct checker_dependency *depend_on_receiver(const struct checker_request *send)
{
    if (!checker_request_is_compared(send))
        return NULL;
    return checker_potential_send(send->flags & PMPI_SYNCHRONOUS ? CHECKER_ON_RECEIVER
                                                                 : CHECKER_ON_BUFFERING,
                                  send->world_peer, send->number, checker_request_envelope(send),
                                  checker_buffer_bytes(&send->claim.buffer));
}

static void tell_state(const struct checker_request *send, enum checker_send_state state)
{
    if (!send->comm)
        return;
    struct checker_send_note note = {checker_request_envelope(send), send->number, state};
    checker_control_send(send->world_peer, CHECKER_TOPIC_CANCEL, &note, sizeof note);
}

/* It can fail in a correct program, so its header goes last. */
static int send_buffered(struct checker_request *send, const struct pmpi_call *call)
{
    int code = launch_send(send);
    checker_time sent_at = checker_time_tick();
    if (code == MPI_SUCCESS)
        announce(send, CHECKER_HEADER_WANTS_RECEIPT | (sum_up(send) ? CHECKER_HEADER_SUMMED : 0));
    checker_buffered_add(send, call, code, sent_at,
                         code == MPI_SUCCESS ? depend_on_receiver(send) : NULL);
    return code;
}

/* The header goes first, so that it is there when the message is. */
static int send_directly(struct checker_request *send)
{
    bool is_long = checker_buffer_bytes(&send->claim.buffer) > LONGEST_SUMMED_AHEAD;
    bool sum_follows =
        is_long && checker_request_is_compared(send) && checker_on(CHECK_MSG_CORRUPTED);
    announce(send, sum_follows                ? CHECKER_HEADER_SUM_FOLLOWS
                   : !is_long && sum_up(send) ? CHECKER_HEADER_SUMMED
                                              : 0);
    if (checker_request_is_compared(send))
        checker_too_long_await(send->world_peer, checker_buffer_bytes(&send->claim.buffer));
    int code = launch_send(send);
    bool summed = is_long && code == MPI_SUCCESS && sum_up(send);
    if (sum_follows)
        checker_header_send_checksum(send->world_peer, summed ? &send->claim.checksum : NULL);
    if (VT_UNLIKELY(code != MPI_SUCCESS)) {
        tell_state(send, CHECKER_SEND_IN_DOUBT);
        tell_state(send, CHECKER_SEND_WITHDRAWN);
    } else {
        send->dependency = depend_on_receiver(send);
    }
    return code;
}

/* A rank that only begins operations would let its mailbox overflow. */
static void keep_up(void)
{
    for (int i = 0; i < 2 && checker_control_glance(); i++)
        continue;
}

int checker_send_begin(struct checker_request *send, const struct pmpi_call *call)
{
    if (!send->copy)
        checker_claims_take(&send->claim, 1, call, &send->origin, false);
    if (VT_UNLIKELY(checker_transfer_observer))
        checker_transfer_observer(&send->claim.buffer, send->claim.buffer.count, &send->origin);
    int code = send->flags & PMPI_BUFFERED ? send_buffered(send, call) : send_directly(send);
    send->active = code == MPI_SUCCESS;
    if (VT_UNLIKELY(!send->active)) {
        checker_claim_return(&send->claim, NULL, 0);
        if (send->copy)
            checker_copy_drop(send, true);
    }
    if (send->flags & PMPI_NONBLOCKING)
        keep_up();
    return code;
}

void checker_receive_assume(struct checker_request *receive, struct checker_posting *posting)
{
    receive->posting = posting;
    posting->buffer = receive->claim.buffer;
    checker_type_hold(posting->buffer.type);
    posting->origin = &receive->origin;
}

static void on_orphan_finished(void *posting, const MPI_Status *status)
{
    checker_posting_learn(posting, status);
    checker_posting_abandon(posting);
}

static struct checker_outbox orphans = {.finished = on_orphan_finished};

/* An orphan whose data arrives in a stage. */
struct stray_stage {
    struct checker_posting *posting;
    struct checker_guard *guard;
};

static void on_stage_filled(void *data, const MPI_Status *status)
{
    struct stray_stage *orphan = data;
    int cancelled = 0;
    PMPI_REAL(Test_cancelled)(status, &cancelled);
    checker_guard_end(orphan->guard, cancelled ? 0 : pmpi_status_bytes(status));
    on_orphan_finished(orphan->posting, status);
    free(orphan);
}

static struct checker_outbox staged_orphans = {.finished = on_stage_filled};

static int64_t room_of(const struct checker_request *receive)
{
    const struct checker_buffer *buffer = &receive->claim.buffer;
    return buffer->type || buffer->count == 0 ? checker_buffer_bytes(buffer) : INT64_MAX;
}

static void enter_posting(struct checker_request *receive)
{
    struct checker_envelope asked = checker_request_envelope(receive);
    checker_receive_assume(receive, checker_posting_new(asked, receive->flight, room_of(receive)));
    if (checker_request_is_compared(receive))
        receive->posting->dependency =
            checker_potential_receive(CHECKER_ON_MESSAGE, asked, blocks(receive));
}

int checker_receive_begin(struct checker_request *receive, const struct pmpi_call *call)
{
    if (!receive->claim.owner)
        checker_claims_take(&receive->claim, 1, call, &receive->origin,
                            receive->flags & PMPI_NONBLOCKING);
    int code = launch_receive(receive, call);
    receive->unposted = false;
    receive->active = code == MPI_SUCCESS;
    if (VT_UNLIKELY(!receive->active))
        checker_claim_return(&receive->claim, NULL, 0);
    else if (checker_comm_is_followed(receive->comm) && !checker_job.unchecked)
        enter_posting(receive);
    if (PMPI_MAY_BE_MPICH_5 && receive->posting && receive->flight == receive->persistent)
        receive->posting->persistent_flight = &receive->flight;
    checker_outbox_tidy(&orphans);
    return code;
}

enum checker_outlook checker_receive_look_ahead(struct checker_request *receive)
{
    struct checker_message *message = NULL;
    checker_too_long_expect(room_of(receive));
    if (!checker_matching_foresee(&checker_matching, checker_request_envelope(receive),
                                  room_of(receive), &message))
        return CHECKER_NOTHING_IN_SIGHT;
    if (VT_LIKELY(!message || (!checker_message_is_too_long(message, &receive->claim.buffer) &&
                               message->header.bytes <= receive->room)) ||
        message->reported || checker_headers_in_doubt(message->header.envelope.identity))
        return CHECKER_IN_SIGHT;
    checker_message_check_types(message, &receive->claim.buffer, &receive->origin);
    if (message->header.bytes > receive->room)
        checker_message_check_room(message, receive->room, &receive->origin);
    if (!message->reported)
        return CHECKER_IN_SIGHT;
    if (!(receive->flags & PMPI_PERSISTENT)) {
        receive->peer = message->header.envelope.source;
        receive->world_peer = message->sender;
    }
    return CHECKER_REPORTED;
}

void checker_partitioned_introduce(struct checker_request *request)
{
    if (!request->comm)
        return;
    if (request->kind == CHECKER_SEND) {
        announce(request, CHECKER_HEADER_PARTITIONED);
        return;
    }
    struct checker_posting *posting =
        checker_posting_new(checker_request_envelope(request), MPI_REQUEST_NULL, INT64_MAX);
    checker_receive_assume(request, posting);
    posting->matched = true;
}

void checker_transfer_cancel(struct checker_request *request)
{
    if (request->kind == CHECKER_SEND && !request->cancelling && !request->concluded)
        tell_state(request, CHECKER_SEND_IN_DOUBT);
    if (request->flags & PMPI_BUFFERED)
        checker_time_doubt(); /* its space may be free without a receive */
    if (request->posting)
        request->posting->cancelling = true;
    request->cancelling = true;
}

static VT_COLD bool is_truncation(int code)
{
    int error_class = MPI_ERR_OTHER;
    PMPI_REAL(Error_class)(code, &error_class);
    return error_class == MPI_ERR_TRUNCATE;
}

void checker_transfer_learn(struct checker_request *request, int code, const MPI_Status *status)
{
    if (request->posting && request->active)
        checker_posting_learn(request->posting,
                              code == MPI_SUCCESS || is_truncation(code) ? status : NULL);
}

static bool pairing_is_over(void *posting)
{
    return !((struct checker_posting *)posting)->lane ||
           checker_matching_pair(&checker_matching, posting) != CHECKER_LACKS_HEADER;
}

static bool has_checksum(void *message)
{
    return !(((struct checker_message *)message)->header.flags & CHECKER_HEADER_SUM_FOLLOWS);
}

static void check_payload(const struct checker_request *receive, int64_t bytes)
{
    struct checker_posting *posting = receive->posting;
    struct checker_message *message = posting->message;
    if (message && message->header.bytes != bytes)
        return;
    posting->summed =
        checker_on(CHECK_MSG_CORRUPTED) && !receive->claim.contested &&
        checker_memory_checksum(&posting->buffer, bytes, &posting->checksum) == CHECKER_READ;
    if (!message)
        return;
    if (posting->summed && checker_headers_await(has_checksum, message))
        checker_message_check_payload(posting);
    if (checker_on(CHECK_MEMORY_INITIALIZATION))
        checker_valgrind_define(&posting->buffer, bytes,
                                message->header.flags & CHECKER_HEADER_VALIDITY
                                    ? checker_message_call(message) + message->header.origin_size
                                    : NULL);
}

void checker_receive_pair(const struct checker_request *receive)
{
    checker_headers_await(pairing_is_over, receive->posting);
}

static void follow_order(const struct checker_request *receive, int code, int64_t bytes)
{
    const struct checker_posting *posting = receive->posting;
    const struct checker_buffer *buffer = &receive->claim.buffer;
    if (posting->message && !checker_message_is_bare(posting->message) &&
        !checker_headers_in_doubt(posting->envelope.identity))
        checker_clock_learn(checker_message_clock(posting->message));
    else if (posting->matched)
        checker_clock_catch_up();
    if (checker_transfer_observer && code == MPI_SUCCESS && checker_buffer_bytes(buffer) > 0 &&
        !(receive->flags & PMPI_PARTITIONED))
        checker_transfer_observer(buffer, bytes / buffer->type->size, &receive->origin);
}

static VT_NOINLINE void follow_time(const struct checker_posting *posting)
{
    const struct checker_message *message = posting->message;
    if (message)
        checker_time_learn(message->header.time);
    if (message ? checker_headers_in_doubt(posting->envelope.identity) : posting->matched)
        checker_time_doubt();
    if (message && message->header.flags & CHECKER_HEADER_WANTS_RECEIPT)
        checker_buffered_received(message);
}

static void replay_wait(const struct checker_request *request,
                        struct checker_dependency *dependency, const struct pmpi_call *call)
{
    bool has_request = request->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT);
    checker_potential_waited(dependency, has_request ? call : NULL, &request->origin,
                             request->is_optional || request->cancelling);
}

/* A send, or a partitioned receive. */
static void conclude_dependent(struct checker_request *send, const struct pmpi_call *call,
                               bool cancelled)
{
    if (VT_UNLIKELY(send->cancelling))
        tell_state(send, cancelled ? CHECKER_SEND_WITHDRAWN : CHECKER_SEND_DELIVERED);
    else
        replay_wait(send, send->dependency, call);
    checker_potential_release(send->dependency);
    send->dependency = NULL;
}

static void conclude_receive(struct checker_request *receive, const struct pmpi_call *call,
                             int code, int64_t bytes)
{
    struct checker_posting *posting = receive->posting;
    checker_receive_pair(receive);
    if (receive->comm) /* for a matched message, the probe has waited */
        replay_wait(receive, posting->dependency, call);
    if (VT_UNLIKELY(checker_clock_bytes > 0))
        follow_order(receive, code, bytes);
    if (VT_UNLIKELY(!posting->message || (posting->message->header.time | checker_time_now) != 0))
        follow_time(posting);
    if (VT_UNLIKELY(bytes > receive->room) && posting->message)
        checker_message_check_room(posting->message, receive->room, &receive->origin);
    if (code == MPI_SUCCESS && posting->matched && !(receive->flags & PMPI_PARTITIONED))
        check_payload(receive, bytes);
    else if (code != MPI_SUCCESS && posting->message && posting->message->reported)
        checker_errors_covered();
    checker_posting_abandon(posting);
    receive->posting = NULL;
}

/* Whether its end shows how far other ranks have got, though no clock has come from them. */
static bool tells_of_others(const struct checker_request *request)
{
    if (request->kind == CHECKER_COLLECTIVE)
        return request->flags & PMPI_PERSISTENT || !request->meeting;
    return request->flags & (PMPI_SYNCHRONOUS | PMPI_PARTITIONED | PMPI_COLLECTIVE_IO);
}

void checker_transfer_conclude(struct checker_request *request, const struct pmpi_call *call,
                               int code, const MPI_Status *status)
{
    if (!request->active || request->concluded)
        return;
    request->concluded = true;
    checker_activity++;
    int cancelled = 0;
    if (VT_UNLIKELY(request->cancelling))
        PMPI_REAL(Test_cancelled)(status, &cancelled);
    int64_t bytes = request->kind == CHECKER_RECEIVE && !cancelled ? pmpi_status_bytes(status) : 0;
    checker_request_return_buffers(request, call, bytes);
    if (VT_UNLIKELY(tells_of_others(request)))
        checker_clock_catch_up();
    if (request->posting)
        conclude_receive(request, call, code, bytes);
    if (request->kind == CHECKER_SEND || request->dependency)
        conclude_dependent(request, call, cancelled);
}

/* Nobody sees the end of the operation, so the buffers are the program's from here on. */
int checker_transfer_abandon(struct checker_request *request)
{
    struct checker_posting *posting = request->posting;
    struct checker_guard *stage = request->is_staged ? request->claim.guard : NULL;
    if (stage) {
        checker_guard_relax(stage);
        request->claim.guard = NULL;
    }
    if (posting)
        checker_clock_blind();
    checker_request_return_buffers(request, NULL, checker_buffer_bytes(&request->claim.buffer));
    bool is_replaced = PMPI_MAY_BE_MPICH_5 && request->flight != request->persistent;
    if ((request->is_staged || is_replaced) && request->persistent != MPI_REQUEST_NULL)
        PMPI_REAL(Request_free)(&request->persistent);
    if (posting)
        posting->persistent_flight = NULL;
    request->posting = NULL;
    if (posting && posting->request != MPI_REQUEST_NULL) {
        if (posting->origin) {
            posting->own_origin = *posting->origin;
            posting->origin = &posting->own_origin;
        }
        if (!stage) {
            checker_outbox_add(&orphans, request->flight, posting);
            return MPI_SUCCESS;
        }
        struct stray_stage *orphan = checker_insist(sizeof *orphan);
        *orphan = (struct stray_stage){posting, stage};
        checker_outbox_add(&staged_orphans, request->flight, orphan);
        return MPI_SUCCESS;
    }
    if (stage) { /* a sweep has seen it complete */
        MPI_Status status;
        int code = PMPI_REAL(Wait)(&request->flight, &status);
        checker_guard_end(stage, code == MPI_SUCCESS && posting && posting->matched
                                     ? pmpi_status_bytes(&status)
                                     : 0);
    }
    if (posting)
        checker_posting_abandon(posting);
    return request->flight == MPI_REQUEST_NULL ? MPI_SUCCESS
                                               : PMPI_REAL(Request_free)(&request->flight);
}

void checker_describe_receiving(struct checker_snapshot *snapshot, const struct checker_comm *comm,
                                struct checker_envelope envelope,
                                const struct checker_origin *origin)
{
    struct checker_fact need = {.kind = CHECKER_NEED_MESSAGE,
                                .rank = checker_comm_world_rank(comm, envelope.source),
                                .tag = envelope.tag,
                                .identity = envelope.identity};
    checker_snapshot_add(snapshot, need, origin);
    if (need.rank < 0)
        checker_snapshot_add_members(snapshot, comm, false);
}

static bool is_complete(const struct checker_request *request)
{
    int done = 0;
    MPI_Status status;
    checker_peek((MPI_Request *)&request->flight, request->flight == request->persistent, &done,
                 &status);
    return done;
}

bool checker_transfer_describe(const struct checker_request *request,
                               struct checker_snapshot *snapshot, bool with_origin)
{
    const struct checker_origin *origin = with_origin ? &request->origin : NULL;
    if (request->meeting) {
        checker_snapshot_add_meeting(snapshot, request->meeting, 0, origin);
        return true;
    }
    if (!checker_comm_is_followed(request->comm) || request->concluded || request->cancelling)
        return false;
    struct checker_envelope envelope = checker_request_envelope(request);
    struct checker_fact need = {.kind = CHECKER_NEED_RECEIVER,
                                .rank = request->world_peer,
                                .tag = request->tag,
                                .identity = envelope.identity,
                                .number = request->number};
    if (request->flags & PMPI_PARTITIONED) {
        need.kind = CHECKER_NEED_PARTNER;
        need.doubts = CHECKER_DOUBT_UNPROVEN;
    } else if (request->kind == CHECKER_RECEIVE) {
        if (request->posting ? checker_matching_may_complete(&checker_matching, request->posting)
                             : checker_matching_has_hope(&checker_matching, envelope))
            return false;
        checker_describe_receiving(snapshot, request->comm, envelope, origin);
        return true;
    }
    /* MPI will buffer it, and is only busy with what was sent before. */
    if (!need.doubts && !(request->flags & PMPI_SYNCHRONOUS) &&
        checker_buffer_bytes(&request->claim.buffer) <= LONGEST_SURELY_EAGER)
        need.doubts = CHECKER_DOUBT_UNPROVEN;
    if (request->flags & PMPI_BUFFERED || is_complete(request))
        return false;
    checker_snapshot_add(snapshot, need, origin);
    return true;
}

void checker_transfers_deliver(void)
{
    if (VT_UNLIKELY(staged_orphans.entries.count > 0))
        checker_outbox_sweep(&staged_orphans);
}

void checker_transfers_sweep(void)
{
    checker_transfers_deliver();
    checker_outbox_sweep(&orphans);
}

void checker_transfers_finish(void)
{
    checker_outbox_abandon(&staged_orphans);
    checker_outbox_abandon(&orphans);
}
