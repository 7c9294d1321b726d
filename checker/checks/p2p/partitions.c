/* The calls on the partitions of a request. */
#include "checker/checks/p2p/calls.h"

#include "checker/engine/lock.h"
#include "checker/facts/order/clock.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    REASON_SIZE = 120
};

static int partition_count(const struct checker_request *request)
{
    const struct checker_origin *origin = &request->origin;
    return (int)origin->args[PMPI_POSITION(pmpi_functions[origin->function], partitions)].integer;
}

/* Returns whether the partition is fine, else words in `reason`. */
static bool take(struct checker_request *request, int partition, char reason[REASON_SIZE])
{
    int count = partition_count(request);
    if (partition < 0 || partition >= count) {
        snprintf(reason, REASON_SIZE, "Partition %d is outside a request that has %d.", partition,
                 count);
        return false;
    }
    if (request->kind != CHECKER_SEND || !request->ready)
        return true;
    if (request->ready[partition]) {
        snprintf(reason, REASON_SIZE, "Partition %d is marked as ready a second time.", partition);
        return false;
    }
    request->ready[partition] = true;
    return true;
}

static bool take_all(struct checker_request *request, const struct pmpi_call *call,
                     char reason[REASON_SIZE])
{
    const struct pmpi_args *args = &call->args;
    bool has_list = PMPI_HAS(call->function, partition_list);
    const int *list = has_list ? args->partition_list : NULL;
    if (has_list && !list)
        return true;
    int first = has_list ? 0 : args->first_partition;
    int last = has_list ? args->partitions - 1 : args->last_partition;
    CHECKER_LOCK_BLOCK();
    for (int64_t i = first; i <= last; i++) {
        if (!take(request, list ? list[i] : (int)i, reason))
            return false;
    }
    return true;
}

void checker_partitions_start(struct checker_request *send)
{
    free(send->ready);
    send->ready = calloc((size_t)partition_count(send) + 1, sizeof *send->ready);
}

bool checker_partitions_are_ready(const struct checker_request *send)
{
    return !send->ready || !memchr(send->ready, false, (size_t)partition_count(send));
}

int checker_call_partition(struct pmpi_call *call)
{
    int position = pmpi_position_of(call->function, PMPI_IS_REQUEST);
    bool asks = call->function->flags & PMPI_POLL;
    bool stale = false;
    char reason[REASON_SIZE];
    struct checker_request *request = NULL;
    {
        CHECKER_LOCK_BLOCK();
        request = checker_request_find((MPI_Request)pmpi_argument(call, position).integer, &stale);
    }
    if (!request)
        return stale ? checker_request_refuse(call, NULL, CHECKER_STALE_REQUEST)
                     : pmpi_forward(call);
    if (!(request->flags & PMPI_PARTITIONED) ||
        request->kind == (asks ? CHECKER_SEND : CHECKER_RECEIVE))
        return checker_request_refuse(call, request,
                                      asks ? "The request is not that of a partitioned receive."
                                           : "The request is not that of a partitioned send.");
    if (!asks && !request->active)
        return checker_request_refuse(call, request, "The request has not been started.");
    if (!take_all(request, call, reason))
        return checker_request_refuse(call, request, reason);
    memcpy(&call->args.other[position], &request->flight, sizeof request->flight);
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    checker_clock_blind();
    return code;
}
