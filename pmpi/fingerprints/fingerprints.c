#include "pmpi/fingerprints/fingerprints.h"

#include "collector/core/streams/definitions.h"
#include "pmpi/families.h"
#include "pmpi/fingerprints/blocks.h"
#include "pmpi/fingerprints/pending.h"
#include "util/checksum.h"

static pmpi_interceptor *next;

/* A receive after a probe names the sender that the probe has chosen. */
static VT_THREAD_LOCAL struct {
    uint32_t comm;
    bool is_wildcard, is_poll;
} last_probe;

static bool is_peer(const struct pmpi_comm *comm, int rank)
{
    return comm != NULL && rank >= 0 && rank < pmpi_comm_peers(comm);
}

static void describe_message(const struct pmpi_call *call, struct pmpi_payload *given,
                             struct pmpi_payload *gotten)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    const struct pmpi_comm *comm = PMPI_HAS(function, comm) ? pmpi_comm_get(args->comm) : NULL;
    int64_t parts = function->flags & PMPI_PARTITIONED ? args->partitions : 1;
    if (PMPI_HAS(function, dest) && is_peer(comm, args->dest)) {
        *given = (struct pmpi_payload){
            .record = STF_SEND, .comm = comm->id, .peer = args->dest, .tag = args->sendtag};
        pmpi_payload_add(given, args->sendbuf, 0, 0, parts * args->sendcount, args->sendtype);
    }
    bool is_matched = PMPI_HAS(function, message) && args->message != NULL &&
                      *args->message != MPI_MESSAGE_NO_PROC;
    bool is_posted = PMPI_HAS(function, source) && comm != NULL &&
                     (args->source == MPI_ANY_SOURCE || is_peer(comm, args->source));
    if (!is_matched && !is_posted)
        return;
    *gotten = (struct pmpi_payload){
        .record = STF_POST, .comm = last_probe.comm, .peer = STF_ANY, .tag = STF_ANY};
    if (is_posted) {
        gotten->comm = comm->id;
        gotten->peer = args->source == MPI_ANY_SOURCE ? STF_ANY : args->source;
        gotten->tag = args->recvtag == MPI_ANY_TAG ? STF_ANY : args->recvtag;
    }
    if ((is_posted && (gotten->peer == STF_ANY || gotten->tag == STF_ANY)) ||
        (last_probe.is_wildcard && last_probe.comm == gotten->comm))
        gotten->flags |= STF_BY_WILDCARD;
    if ((last_probe.is_wildcard || last_probe.is_poll) && last_probe.comm == gotten->comm)
        gotten->flags |= STF_ON_ARRIVAL;
    last_probe.is_wildcard = last_probe.is_poll = false;
    /* MPICH does not say how much of its buffer MPI_Isendrecv has filled. */
    if (PMPI_HAS(function, dest) && function->flags & PMPI_NONBLOCKING)
        gotten->flags |= STF_NOT_READ;
    pmpi_payload_add(gotten, args->recvbuf, 0, 0, parts * args->recvcount, args->recvtype);
}

/* A one-sided call or an access to a file. */
static void describe_transfer(const struct pmpi_call *call, enum stf_kind record,
                              struct pmpi_payload *given, struct pmpi_payload *gotten)
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    *given = *gotten = (struct pmpi_payload){.record = record, .peer = STF_NONE};
    if (record == STF_RMA && args->dest == MPI_PROC_NULL)
        return;
    if (PMPI_HAS(function, sendbuf) && !(PMPI_HAS(function, op) && args->op == MPI_NO_OP))
        pmpi_payload_add(given, args->sendbuf, 0, 0,
                         PMPI_HAS(function, sendcount) ? args->sendcount : 1, args->sendtype);
    if (PMPI_HAS(function, recvbuf))
        pmpi_payload_add(gotten, args->recvbuf, 0, 0,
                         PMPI_HAS(function, recvcount) ? args->recvcount : 1, args->recvtype);
}

/* What is given is read before the call, which may overwrite it, or never return. */
static int transfer(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    struct pmpi_payload given = {0}, gotten = {0};
    if (function->family == PMPI_FAMILY_collective) {
        const struct pmpi_comm *comm = pmpi_comm_get(call->args.comm);
        if (comm != NULL)
            pmpi_collective_payloads(call, comm, &given, &gotten);
    } else if (function->family == PMPI_FAMILY_rma || function->family == PMPI_FAMILY_io) {
        describe_transfer(call, function->family == PMPI_FAMILY_rma ? STF_RMA : STF_IO, &given,
                          &gotten);
    } else {
        describe_message(call, &given, &gotten);
    }
    if (!(function->flags & PMPI_PERSISTENT))
        pmpi_payload_record(call, &given, STF_GAVE, 0, INT64_MAX);

    MPI_Status own_status;
    bool has_status = gotten.exists && PMPI_HAS(function, status);
    bool lends_status = has_status && call->args.status == MPI_STATUS_IGNORE;
    if (lends_status)
        call->args.status = &own_status;
    int code = next(call);
    bool ends_later = PMPI_HAS(function, request) || function->family == PMPI_FAMILY_rma ||
                      (function->family == PMPI_FAMILY_io && !PMPI_HAS(function, status));
    if (code == MPI_SUCCESS && ends_later)
        pmpi_pending_add(call, &given, &gotten);
    else if (code == MPI_SUCCESS)
        pmpi_record_gotten(call, &gotten, 0, has_status ? call->args.status : NULL);
    if (lends_status)
        call->args.status = MPI_STATUS_IGNORE;
    pmpi_payload_release(&given);
    pmpi_payload_release(&gotten);
    return code;
}

static int probe(struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    int code = next(call);
    const struct pmpi_comm *comm = code == MPI_SUCCESS ? pmpi_comm_get(args->comm) : NULL;
    if (comm != NULL && (!PMPI_HAS(call->function, flag) || *args->flag)) {
        last_probe.comm = comm->id;
        last_probe.is_wildcard = args->source == MPI_ANY_SOURCE || args->recvtag == MPI_ANY_TAG;
        last_probe.is_poll = call->function->flags & PMPI_POLL;
    }
    return code;
}

static int intercept(struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    switch (function->family) {
    case PMPI_FAMILY_send:
    case PMPI_FAMILY_recv:
    case PMPI_FAMILY_sendrecv:
    case PMPI_FAMILY_mrecv:
    case PMPI_FAMILY_collective:
    case PMPI_FAMILY_rma:
    case PMPI_FAMILY_io:
        return call->thread != NULL ? transfer(call) : next(call);
    case PMPI_FAMILY_io_end:
        return pmpi_pending_end_split(call, next);
    case PMPI_FAMILY_probe:
        return probe(call);
    case PMPI_FAMILY_start:
        return pmpi_pending_start(call, next);
    case PMPI_FAMILY_completion:
        return pmpi_pending_complete(call, next);
    case PMPI_FAMILY_request:
        if (function->subtype == PMPI_REQUEST_GET_STATUS)
            return pmpi_pending_complete(call, next);
        return function->subtype == PMPI_REQUEST_FREE ? pmpi_pending_free(call, next) : next(call);
    case PMPI_FAMILY_win_sync:
    case PMPI_FAMILY_win_free:
        return pmpi_pending_synchronise(call, next);
    case PMPI_FAMILY_type_free:
        if (call->args.newtype != NULL)
            pmpi_datatype_forget(*call->args.newtype);
        return next(call);
    default:
        return next(call);
    }
}

static int forward(struct pmpi_call *call)
{
    return pmpi_forward(call);
}

void pmpi_fingerprints_start(void)
{
    vt_define_property("fingerprints", VT_CHECKSUM_NAME);
    pmpi_payload_start();
    next = pmpi_intercept ? pmpi_intercept : forward;
    pmpi_intercept = intercept;
}
