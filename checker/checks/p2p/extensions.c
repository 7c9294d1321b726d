/* MPICH's own calls on requests. The program's handle need not be the request that is in flight. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/p2p/transfer.h"
#include "checker/engine/handles/peek.h"
#include "checker/engine/lock.h"
#include "pmpi/sizes.h"

/* This may run in a callback of MPI's progress engine, where nothing can wait for a header. So the
 * program only gets its buffers back, and their contents are not checked later. */
static void give_back(struct checker_request *request, const struct pmpi_call *call)
{
    int done = 0;
    int cancelled = 0;
    MPI_Status status;
    if (request->kind == CHECKER_RECEIVE && request->claim.owner)
        checker_peek(&request->flight, request->flight == request->persistent, &done, &status);
    if (done)
        PMPI_REAL(Test_cancelled)(&status, &cancelled);
    checker_request_return_buffers(request, call,
                                   done && !cancelled ? pmpi_status_bytes(&status) : 0);
    request->claim.contested = true;
    if (request->companion)
        request->companion->contested = true;
    checker_clock_blind();
}

int checker_call_is_complete(struct pmpi_call *call)
{
    union pmpi_value *argument =
        &call->args.other[pmpi_position_of(call->function, PMPI_IS_REQUEST)];
    const union pmpi_value handle = *argument;
    bool stale = false;
    CHECKER_LOCK_BLOCK();
    struct checker_request *request = checker_request_find((MPI_Request)handle.integer, &stale);
    if (!request)
        return pmpi_forward(call);
    argument->integer = (intptr_t)request->flight;
    int code = pmpi_forward(call);
    *argument = handle;
    if (call->returned.integer && request->active && !request->concluded)
        give_back(request, call);
    return code;
}

/* A GPU stream takes over the requests, which only the other MPIX_*_enqueue calls can have made. */
int checker_call_wait_enqueue(struct pmpi_call *call)
{
    int count = PMPI_HAS(call->function, count) ? call->args.count : 1;
    {
        CHECKER_LOCK_BLOCK();
        for (int i = 0; i < count && call->args.request; i++) {
            bool stale = false;
            struct checker_request *request = checker_request_find(call->args.request[i], &stale);
            if (request && request->kind == CHECKER_OTHER && !request->companion) {
                call->args.request[i] = request->flight;
                checker_request_delete(request);
            }
        }
    }
    return pmpi_forward(call);
}
