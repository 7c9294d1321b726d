/* The calls on the partitions of a request. */
#include "checker/checks/p2p/calls.h"

#include "checker/checks/potential/potential.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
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

/* For the replay: what the sender or the receiver does in the current transfer. */
static uint64_t event_of(const struct checker_request *request, bool is_senders)
{
    return vt_hash_add(request->pair, 2 * request->starts + is_senders);
}

static void announce_if_ready(const struct checker_request *send)
{
    if (send->comm && send->ready_count == partition_count(send))
        checker_potential_announce(send->world_peer, event_of(send, true));
}

/* Returns whether the partition is fine, else words in `reason`. */
static bool take(struct checker_request *request, const struct pmpi_call *call, int partition,
                 char reason[REASON_SIZE])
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
    request->ready_count++;
    if (request->more_claims && request->active)
        checker_claims_take(&request->more_claims[partition], 1, call, &request->origin, true);
    announce_if_ready(request);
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
        if (!take(request, call, list ? list[i] : (int)i, reason))
            return false;
    }
    return true;
}

/* The requests with one envelope are matched in the order in which they are made. */
void checker_partitions_name(struct checker_request *request)
{
    static struct vt_map made;
    if (!request->comm)
        return;
    bool sends = request->kind == CHECKER_SEND;
    struct checker_envelope envelope = checker_request_envelope(request);
    uint64_t key = vt_hash_add(vt_hash_bytes(0, &envelope, sizeof envelope),
                               (uint64_t)(sends ? request->world_peer : checker_job.rank));
    uint64_t number = vt_map_get_number(&made, key + sends) + 1;
    while (!vt_map_put_number(&made, key + sends, number))
        checker_await_memory();
    request->pair = vt_hash_add(key, number);
    request->starts = 0;
}

/* MPI owns each of them from the call that marks it as ready. */
void checker_partitions_divide(struct checker_request *send)
{
    struct checker_buffer whole = send->claim.buffer;
    size_t count = (size_t)partition_count(send);
    struct checker_buffer *parts = whole.type && count > 0 ? malloc(count * sizeof *parts) : NULL;
    if (!parts)
        return;
    MPI_Count items = whole.count / (MPI_Count)count;
    for (size_t i = 0; i < count; i++) {
        int64_t offset = (int64_t)i * items * whole.type->layout.extent;
        parts[i] = (struct checker_buffer){checker_pointer((intptr_t)whole.base + offset), items,
                                           whole.type, false};
    }
    checker_request_add_buffers(send, parts, count);
    free(parts);
}

void checker_partitions_start(struct checker_request *request)
{
    bool sends = request->kind == CHECKER_SEND;
    if (sends) {
        free(request->ready);
        request->ready = calloc((size_t)partition_count(request) + 1, sizeof *request->ready);
        request->ready_count = 0;
    }
    if (!request->comm)
        return;
    request->starts++;
    checker_potential_release(request->dependency);
    request->dependency =
        checker_potential_expect(sends ? CHECKER_ON_PARTITIONED_RECEIVE : CHECKER_ON_PARTITIONS,
                                 request->world_peer, event_of(request, !sends), request->tag);
    if (sends)
        announce_if_ready(request);
    else
        checker_potential_announce(request->world_peer, event_of(request, false));
}

bool checker_partitions_are_ready(const struct checker_request *send)
{
    return !send->ready || send->ready_count == partition_count(send);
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
    /* After a restart, Open MPI 5 may let a test succeed before all partitions are ready. */
    if (!asks && !request->active && checker_partitions_are_ready(request))
        return checker_request_refuse(call, request, "The request has not been started.");
    if (!take_all(request, call, reason))
        return checker_request_refuse(call, request, reason);
    memcpy(&call->args.other[position], &request->flight, sizeof request->flight);
    int code = pmpi_forward(call);
    CHECKER_LOCK_BLOCK();
    checker_clock_blind();
    return code;
}
