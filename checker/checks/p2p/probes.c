/* Probes, and the receives of matched messages. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/p2p/message_checks.h"
#include "checker/checks/p2p/transfer.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"

#include <limits.h>

static struct vt_map matched; /* postings, by MPI_Message */

struct probing {
    struct checker_wait wait;
    struct checker_comm *comm;
    int *found;
    int code;
};

static struct checker_envelope asked_by(const struct probing *self)
{
    const struct pmpi_args *args = &self->wait.call->args;
    return (struct checker_envelope){self->comm->identity,
                                     args->source == MPI_ANY_SOURCE ? CHECKER_ANY : args->source,
                                     args->recvtag == MPI_ANY_TAG ? CHECKER_ANY : args->recvtag};
}

static void replay_wait(const struct probing *self, struct checker_dependency *dependency)
{
    const struct pmpi_call *call = self->wait.call;
    checker_potential_waited(dependency, call, NULL, call->function->flags & PMPI_POLL);
}

/* A matched probe, not the later receive, has a place in the order of matching. */
static int match(const struct probing *self)
{
    const struct pmpi_args *args = &self->wait.call->args;
    MPI_Status own;
    MPI_Status *status = args->status == MPI_STATUS_IGNORE ? &own : args->status;
    CHECKER_LOCK_BLOCK();
    int code = PMPI_REAL(Improbe)(args->source, args->recvtag, args->comm, self->found,
                                  args->message, status);
    if (code != MPI_SUCCESS || !*self->found)
        return code;
    struct checker_envelope envelope = {self->comm->identity, status->MPI_SOURCE, status->MPI_TAG};
    struct checker_posting *posting = checker_posting_new(envelope, MPI_REQUEST_NULL, INT64_MAX);
    posting->matched = true;
    if (!self->comm->foreign)
        posting->dependency =
            checker_potential_receive(CHECKER_ON_MATCHED_MESSAGE, asked_by(self), false);
    replay_wait(self, posting->dependency);
    checker_insist_put(&matched, PMPI_KEY(*args->message), posting);
    checker_activity++;
    return code;
}

struct sighting {
    struct checker_envelope envelope;
    const struct checker_message *message;
};

static bool has_header(void *context)
{
    struct sighting *sighting = context;
    sighting->message = checker_matching_next(&checker_matching, sighting->envelope);
    return sighting->message != NULL;
}

static void depend_on_sender(const struct probing *self, const MPI_Status *status)
{
    CHECKER_LOCK_BLOCK();
    struct checker_dependency *dependency =
        checker_potential_receive(CHECKER_ON_PROBED_MESSAGE, asked_by(self), false);
    struct sighting sighting = {{self->comm->identity, status->MPI_SOURCE, status->MPI_TAG}, NULL};
    if (dependency && checker_headers_await(has_header, &sighting)) {
        checker_potential_match(dependency, sighting.message->sender, sighting.message->number,
                                sighting.envelope, checker_message_mark(sighting.message));
        replay_wait(self, dependency);
    } else if (dependency) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "a probe found a message of which its sender had not told");
    }
    checker_potential_release(dependency);
}

static int look(const struct probing *self)
{
    const struct pmpi_args *args = &self->wait.call->args;
    MPI_Status own;
    MPI_Status *status = args->status == MPI_STATUS_IGNORE ? &own : args->status;
    CHECKER_LOCK_BLOCK();
    int code = PMPI_REAL(Iprobe)(args->source, args->recvtag, args->comm, self->found, status);
    if (code == MPI_SUCCESS && *self->found && !self->comm->foreign)
        depend_on_sender(self, status);
    return code;
}

static bool probe(struct checker_wait *wait)
{
    struct probing *self = (struct probing *)wait;
    self->code = PMPI_HAS(wait->call->function, message) ? match(self) : look(self);
    if (self->code == MPI_SUCCESS && *self->found) {
        CHECKER_LOCK_BLOCK();
        checker_clock_catch_up(); /* which header is that message's is not known yet */
    }
    return self->code != MPI_SUCCESS || *self->found;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    const struct checker_comm *comm = ((struct probing *)wait)->comm;
    struct checker_envelope envelope = asked_by((struct probing *)wait);
    if (checker_comm_is_followed(comm) && !checker_matching_has_hope(&checker_matching, envelope))
        checker_describe_receiving(snapshot, comm, envelope, NULL);
}

int checker_call_probe(struct pmpi_call *call)
{
    static const struct checker_wait_methods methods = {.done = probe, .describe = describe};
    struct checker_comm *comm = checker_comm_with_headers(call->args.comm);
    if (!comm || call->args.source == MPI_PROC_NULL)
        return pmpi_forward(call);
    bool polls = call->function->flags & PMPI_POLL;
    int found = 0;
    struct probing self = {
        {&methods, call, CHECKER_ALL_OF}, comm, polls ? call->args.flag : &found, MPI_SUCCESS};
    if (!polls)
        checker_wait_run(&self.wait);
    else if (!probe(&self.wait))
        checker_wait_missed(&self.wait);
    return self.code;
}

static struct checker_request *prepare(const struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    struct checker_buffer buffer =
        checker_buffer_of(args->recvbuf, args->recvcount, args->recvtype, true);
    int64_t room = checker_memory_check_room(call, &buffer);
    CHECKER_LOCK_BLOCK();
    struct checker_request *receive = checker_request_new(CHECKER_RECEIVE, call);
    receive->room = room;
    checker_request_aim(receive, NULL, buffer, MPI_ANY_SOURCE, MPI_ANY_TAG);
    checker_claims_take(&receive->claim, 1, call, &receive->origin,
                        receive->flags & PMPI_NONBLOCKING);
    struct checker_posting *posting = vt_map_remove(&matched, PMPI_KEY(*args->message));
    if (!posting)
        return receive;
    checker_receive_assume(receive, posting);
    checker_potential_accept(posting->dependency);
    if (posting->message)
        checker_message_check_types(posting->message, &posting->buffer, posting->origin);
    else
        checker_receive_pair(receive);
    return receive;
}

static int launch(const struct pmpi_args *args, MPI_Request *request)
{
#ifdef HAVE_MPI_Imrecv_c
    if (args->recvcount > INT_MAX)
        return PMPI_REAL(Imrecv_c)(args->recvbuf, args->recvcount, args->recvtype, args->message,
                                   request);
#endif
    return PMPI_REAL(Imrecv)(args->recvbuf, (int)args->recvcount, args->recvtype, args->message,
                             request);
}

int checker_call_mrecv(struct pmpi_call *call)
{
    bool blocks = !(call->function->flags & PMPI_NONBLOCKING);
    if (*call->args.message == MPI_MESSAGE_NO_PROC)
        return blocks ? pmpi_forward(call) : checker_call_other(call);
    struct checker_request *receive = prepare(call);
    {
        CHECKER_LOCK_BLOCK();
        int code = launch(&call->args, &receive->flight);
        receive->active = code == MPI_SUCCESS;
        if (!receive->active) {
            checker_transfer_abandon(receive);
            checker_request_delete(receive);
            return code;
        }
        if (!blocks) {
            checker_request_publish(receive, call);
            return code;
        }
    }
    return checker_complete_blocking(call, receive, NULL, call->args.status);
}

void checker_probes_finish(void)
{
    for (size_t i = 0; i < matched.capacity; i++) {
        const struct checker_posting *posting = matched.entries[i].pointer;
        if (posting && posting->message)
            checker_message_report_pending(posting->message, true);
    }
}
