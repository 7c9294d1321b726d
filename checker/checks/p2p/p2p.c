#include "checker/checks/p2p/p2p.h"

#include "checker/checks/p2p/buffered.h"
#include "checker/checks/p2p/calls.h"
#include "checker/checks/p2p/copies.h"
#include "checker/checks/p2p/message_checks.h"
#include "checker/checks/p2p/races.h"
#include "checker/checks/p2p/transfer.h"
#include "checker/engine/lock.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "pmpi/families.h"

static void catch_up(void)
{
    checker_transfers_sweep();
    checker_matching_sweep(&checker_matching);
}

static void describe_traffic(struct checker_snapshot *snapshot)
{
    checker_headers_describe(snapshot);
    size_t most = snapshot->facts.count + CHECKER_MOST_FACTS;
    for (const struct checker_message *stray = NULL;
         snapshot->facts.count < most &&
         (stray = checker_matching_stray(&checker_matching, stray));) {
        struct checker_fact fact = {.kind = CHECKER_FACT_STRAY,
                                    .rank = stray->sender,
                                    .tag = stray->header.envelope.tag,
                                    .identity = stray->header.envelope.identity,
                                    .number = stray->number};
        struct checker_origin origin;
        checker_snapshot_add(snapshot, fact,
                             checker_message_origin(stray, &origin) ? &origin : NULL);
        if (checker_on(CHECK_MSG_RACE) && !checker_message_is_bare(stray))
            checker_races_describe(stray, snapshot);
    }
}

static bool is_stray(struct checker_envelope envelope, uint64_t number)
{
    return checker_matching_is_stray(&checker_matching, envelope, number);
}

static bool has_unpaired(struct checker_envelope envelope)
{
    return checker_matching_first(&checker_matching, envelope) != NULL;
}

static void start(void)
{
    checker_uses_headers = checker_needs(NEED_HEADERS) && checker_control_comm() != MPI_COMM_NULL;
    checker_traffic = (struct checker_traffic){catch_up, describe_traffic, is_stray, has_unpaired};
    checker_headers_start();
    checker_buffered_start();
    checker_requests_start();
    if (checker_uses_headers)
        checker_potential_start();
}

static void finish(void)
{
    if (checker_uses_headers)
        checker_control_flush();
    {
        CHECKER_LOCK_BLOCK();
        catch_up();
    }
    checker_potential_finish();
    CHECKER_LOCK_BLOCK();
    for (const struct checker_message *stray = NULL;
         (stray = checker_matching_stray(&checker_matching, stray));)
        checker_message_report_pending(stray, false);
    checker_buffered_finish();
    checker_probes_finish();
    checker_requests_finish();
    checker_copies_finish();
    checker_transfers_finish();
}

static pmpi_interceptor *request_handler(const struct pmpi_function *function)
{
    switch (function->subtype) {
    case PMPI_REQUEST_CANCEL:
        return checker_call_cancel;
    case PMPI_REQUEST_FREE:
        return checker_call_free;
    case PMPI_REQUEST_GET_STATUS:
        return checker_call_get_status;
    case PMPI_REQUEST_GENERALIZED:
        return checker_call_other;
    default:
        return checker_call_partition;
    }
}

static pmpi_interceptor *handler_for(const struct pmpi_function *function)
{
    if (!checker_follows_requests())
        return NULL;
    switch (function->family) {
    case PMPI_FAMILY_send:
        return checker_call_send;
    case PMPI_FAMILY_recv:
        return checker_call_recv;
    case PMPI_FAMILY_sendrecv:
        return checker_call_sendrecv;
    case PMPI_FAMILY_probe:
        return checker_call_probe;
    case PMPI_FAMILY_mrecv:
        return checker_call_mrecv;
    case PMPI_FAMILY_start:
        return checker_call_start;
    case PMPI_FAMILY_completion:
        return checker_call_complete;
    case PMPI_FAMILY_request:
        return request_handler(function);
    default:
        break;
    }
    if (function->does == PMPI_DOES_peek_at_request)
        return checker_call_is_complete;
    if (function->does == PMPI_DOES_enqueue_wait)
        return checker_call_wait_enqueue;
    pmpi_interceptor *handler = checker_buffered_handler_for(function);
    return !handler && PMPI_HAS(function, request) ? checker_call_other : handler;
}

/* A receive that was freed while active has to reach its buffer before the program can know. */
static bool watches(const struct pmpi_function *function)
{
    return checker_guards_are_on() && !(function->flags & (PMPI_ANYTIME | PMPI_NO_CODE));
}

static void after(struct pmpi_call *call, int code)
{
    (void)call, (void)code;
    CHECKER_LOCK_BLOCK();
    checker_transfers_deliver();
}

static void comm_freed(struct checker_comm *comm, const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    checker_buffered_forget(comm);
    if (call->function->does == PMPI_DOES_disconnect)
        checker_time_doubt(); /* it waits until the communicator's messages have been received */
}

const struct checker_family checker_p2p_family = {.comm_freed = comm_freed,
                                                  .start = start,
                                                  .finish = finish,
                                                  .handler_for = handler_for,
                                                  .watches = watches,
                                                  .after = after};
