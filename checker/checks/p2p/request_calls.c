/* Starting, cancelling and freeing requests: the LOCAL:REQUEST checks. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/p2p/transfer.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/progress/wait.h"

#include <stdlib.h>

/* Only the calling thread may free the request, so the record stays without the lock. */
static struct checker_request *find(MPI_Request handle, bool *stale)
{
    CHECKER_LOCK_BLOCK();
    return checker_request_find(handle, stale);
}

static int begin(struct checker_request *request, const struct pmpi_call *call)
{
    if (request->kind == CHECKER_SEND && !(request->flags & PMPI_PARTITIONED))
        return checker_send_begin(request, call);
    if (request->kind == CHECKER_RECEIVE && !(request->flags & PMPI_PARTITIONED))
        return checker_receive_begin(request, call);
    if (request->flags & PMPI_PARTITIONED) /* its partitions change hands later, one by one */
        checker_partitions_start(request);
    else
        checker_claims_take(request->more_claims, request->more_count, call, &request->origin,
                            true);
    int code = PMPI_REAL(Start)(&request->flight);
    request->active = code == MPI_SUCCESS;
    if (!request->active)
        checker_request_return_buffers(request, NULL, 0);
    return code;
}

static int start_one(const struct pmpi_call *call, MPI_Request *handle)
{
    bool stale = false;
    struct checker_request *request = find(*handle, &stale);
    if (!request)
        return stale ? checker_request_refuse(call, NULL, CHECKER_STALE_REQUEST)
                     : PMPI_REAL(Start)(handle);
    if (!(request->flags & PMPI_PERSISTENT))
        return checker_request_refuse(call, request, "Only a persistent request can be started.");
    if (request->active)
        return checker_request_refuse(call, request, "The request is started while it is active.");
    if (request->kind == CHECKER_SEND && !(request->flags & PMPI_PARTITIONED) &&
        !checker_send_check_readable(call, &request->claim.buffer, &request->early_sum))
        return checker_fail(call, MPI_ERR_BUFFER);
    if (request->kind == CHECKER_RECEIVE && request->comm && !(request->flags & PMPI_PARTITIONED)) {
        CHECKER_LOCK_BLOCK();
        checker_receive_look_ahead(request);
    }
    if (request->companion && request->companion->start)
        request->companion->start(request->companion);

    CHECKER_LOCK_BLOCK();
    if (!request->started_at && checker_on(CHECK_REQUEST_ILLEGAL_CALL))
        request->started_at = malloc(sizeof *request->started_at);
    if (request->started_at)
        checker_origin_capture(request->started_at, call);
    request->concluded = request->cancelling = false;
    checker_activity++;
    int code = begin(request, call);
    if (code != MPI_SUCCESS)
        request->flight = request->persistent;
    else if (request->flight != request->persistent && !request->is_staged)
        checker_request_renew(request, handle);
    return code;
}

int checker_call_start(struct pmpi_call *call)
{
    int count = PMPI_HAS(call->function, count) ? call->args.count : 1;
    int code = MPI_SUCCESS;
    for (int i = 0; i < count && code == MPI_SUCCESS; i++)
        code = start_one(call, &call->args.request[i]);
    return code;
}

/* Another thread may be waiting for the request, so the lock is held from the start. */
int checker_call_cancel(struct pmpi_call *call)
{
    bool stale = false;
    struct checker_request *request = NULL;
    {
        CHECKER_LOCK_BLOCK();
        request = checker_request_find(*call->args.request, &stale);
        if (request && request->kind != CHECKER_COLLECTIVE &&
            !(request->flags & PMPI_PARTITIONED)) {
            MPI_Request flight = request->flight;
            checker_activity++;
            if (request->active)
                checker_transfer_cancel(request);
            return PMPI_REAL(Cancel)(&flight);
        }
    }
    if (request)
        return checker_request_refuse(call, request,
                                      request->kind == CHECKER_COLLECTIVE
                                          ? "A collective operation cannot be cancelled."
                                          : "A partitioned operation cannot be cancelled.");
    return stale && !checker_job.threaded
               ? checker_request_refuse(call, NULL, CHECKER_STALE_REQUEST)
               : pmpi_forward(call);
}

static VT_COLD void report_premature_free(const struct checker_request *request,
                                          const struct pmpi_call *call)
{
    struct checker_report *report = checker_report_new(CHECK_REQUEST_PREMATURE_FREE);
    checker_report_text(report, "An active receive request is freed, so MPI will never tell when "
                                "the buffer is filled.");
    checker_report_call(report, call, "It is freed at:");
    checker_report_origin(report, &request->origin, "The request was made at:");
    if (request->started_at)
        checker_report_origin(report, request->started_at, "It was started at:");
    checker_report_emit(report);
}

int checker_call_free(struct pmpi_call *call)
{
    bool stale = false;
    struct checker_request *request = find(*call->args.request, &stale);
    if (!request)
        return stale ? checker_request_refuse(call, NULL, CHECKER_STALE_REQUEST)
                     : pmpi_forward(call);
    bool is_unfinished = request->active && !request->concluded;
    if (is_unfinished && request->kind == CHECKER_COLLECTIVE)
        return checker_request_refuse(call, request,
                                      "The request of an active collective cannot be freed.");
    if (is_unfinished && request->flags & PMPI_PARTITIONED)
        return checker_request_refuse(call, request,
                                      "An active partitioned request cannot be freed.");
    if (is_unfinished && request->kind == CHECKER_RECEIVE && !request->cancelling)
        report_premature_free(request, call);

    struct checker_companion *companion = request->companion;
    {
        CHECKER_LOCK_BLOCK();
        int code = checker_transfer_abandon(request);
        if (code != MPI_SUCCESS)
            return code;
        checker_request_delete(request);
        *call->args.request = MPI_REQUEST_NULL;
    }
    if (companion)
        companion->release(companion);
    return MPI_SUCCESS;
}

int checker_call_other(struct pmpi_call *call)
{
    int code = pmpi_forward(call);
    if (code == MPI_SUCCESS)
        checker_request_adopt(call, NULL);
    return code;
}
