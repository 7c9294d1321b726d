#include "checker/checks/rma/operations.h"

#include "checker/checks/p2p/p2p.h"
#include "checker/checks/params/params.h"
#include "checker/checks/rma/arrival.h"
#include "checker/checks/rma/epochs.h"
#include "checker/checks/rma/races.h"
#include "checker/checks/rma/target.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/memory/claims.h"
#include "checker/facts/order/clock.h"
#include "pmpi/families.h"

enum {
    MOST_PENDING = 4096,      /* on one window; the buffers of further ones are not followed */
    MOST_UNFINISHED = 1 << 20 /* bytes of records for one peer */
};

enum role {
    ORIGIN,
    RESULT,
    COMPARE,
    ROLES
};

struct checker_operation {
    struct checker_companion companion;
    struct checker_operation *next, **link; /* `link` is NULL once it is complete */
    struct checker_window *window;
    struct checker_peer *peer;
    struct checker_claim claims[ROLES];
    int64_t fetched;            /* bytes */
    struct checker_text record; /* of one that fetches, and so is complete once its data is here */
    struct checker_buffer_use *uses;
    bool has_request; /* or its call is still under way */
    struct checker_origin origin;
};

static struct checker_pool pool;

static void close_one(struct checker_operation *operation, const struct pmpi_call *call)
{
    for (int role = 0; role < ROLES; role++) {
        checker_claim_inspect(&operation->claims[role], call);
        checker_claim_check(&operation->claims[role], call);
    }
    checker_window_races_send(operation->window, operation->peer, &operation->record);
    checker_window_races_end_uses(&operation->uses);
}

static void release_one(struct checker_operation *operation)
{
    for (int role = 0; role < ROLES; role++) {
        checker_claim_return(&operation->claims[role], NULL, operation->fetched);
        checker_type_release(operation->claims[role].buffer.type);
    }
    *operation->link = operation->next;
    if (operation->next)
        operation->next->link = operation->link;
    operation->link = NULL;
    operation->window->pending_count--;
    checker_text_free(&operation->record);
    checker_window_races_end_uses(&operation->uses);
    if (!operation->has_request)
        checker_pool_give(&pool, operation);
}

/* What is read from a peer may be a sign from any rank that has written there. */
static void heed_reads(const struct checker_window *window, const struct checker_peer *peer)
{
    if (peer->has_read && window->members)
        checker_clock_acquire(checker_peer_world_rank(window, peer));
}

void checker_operations_close(struct checker_window *window, struct checker_peer *peer,
                              const struct pmpi_call *call)
{
    for (struct checker_operation *operation = peer->pending; operation;
         operation = operation->next)
        close_one(operation, call);
    if (call->function->subtype != STF_WIN_FLUSH_LOCAL)
        checker_window_races_send(window, peer, &peer->unfinished);
}

/* Another thread may have begun more since they were closed. */
void checker_operations_release(struct checker_window *window, struct checker_peer *peer)
{
    for (struct checker_operation *operation = peer->pending, *next = NULL; operation;
         operation = next) {
        next = operation->next;
        release_one(operation);
    }
    heed_reads(window, peer);
    peer->has_read &= checker_job.threaded;
}

static void complete_request(struct checker_companion *companion, const struct pmpi_call *call)
{
    struct checker_operation *operation = (struct checker_operation *)companion;
    CHECKER_LOCK_BLOCK();
    if (!operation->link) {
        checker_clock_blind(); /* a flush by another thread may have been too early for it */
        return;
    }
    close_one(operation, call);
    heed_reads(operation->window, operation->peer);
    release_one(operation);
}

static void release_request(struct checker_companion *companion)
{
    struct checker_operation *operation = (struct checker_operation *)companion;
    CHECKER_LOCK_BLOCK();
    operation->has_request = false;
    if (!operation->link)
        checker_pool_give(&pool, operation);
}

static void list_buffers(const struct pmpi_call *call, struct checker_buffer buffers[ROLES])
{
    const struct pmpi_function *function = call->function;
    const struct pmpi_args *args = &call->args;
    bool counted = PMPI_HAS(function, target_count);
    memset(buffers, 0, ROLES * sizeof *buffers);
    if (checker_operation_writes(call))
        buffers[ORIGIN] =
            checker_buffer_of(args->sendbuf, counted ? args->sendcount : 1, args->sendtype, false);
    if (PMPI_HAS(function, recvbuf))
        buffers[RESULT] =
            checker_buffer_of(args->recvbuf, counted ? args->recvcount : 1, args->recvtype, true);
    if (function->subtype == STF_COMPARE_AND_SWAP)
        buffers[COMPARE] = checker_buffer_of(args->compare_addr, 1, args->sendtype, false);
}

static struct checker_operation *follow(struct checker_window *window, struct checker_peer *peer,
                                        const struct pmpi_call *call,
                                        const struct checker_buffer buffers[ROLES])
{
    struct checker_operation *operation = checker_pool_take(&pool, sizeof *operation);
    *operation = (struct checker_operation){
        .companion = {.complete = complete_request, .release = release_request},
        .next = peer->pending,
        .link = &peer->pending,
        .window = window,
        .peer = peer,
        .has_request = true};
    if (operation->next)
        operation->next->link = &operation->next;
    peer->pending = operation;
    window->pending_count++;
    checker_origin_capture(&operation->origin, call);
    for (int role = 0; role < ROLES; role++) {
        operation->claims[role].buffer = buffers[role];
        checker_type_hold(buffers[role].type);
        checker_window_races_use(&buffers[role], &operation->origin, &operation->uses);
    }
    checker_claims_take(operation->claims, ROLES, call, &operation->origin, true);
    return operation;
}

/* A flush by another thread could come before the data. */
static void *stage_result(const struct checker_operation *operation, const struct pmpi_call *call)
{
    const struct checker_claim *claim = &operation->claims[RESULT];
    struct checker_region region;
    if (!claim->guard || checker_job.threaded || !checker_buffer_region(&claim->buffer, &region) ||
        !checker_region_is_dense(&region) || region.layout->low != 0)
        return NULL;
    return checker_guard_stage(claim->guard, call);
}

/* Returns its record, unless there are too many. */
static struct checker_operation *begin(struct checker_window *window, struct pmpi_call *call,
                                       const struct checker_buffer buffers[ROLES],
                                       const struct checker_buffer *target)
{
    CHECKER_LOCK_BLOCK();
    struct checker_peer *peer = checker_window_peer(window, call->args.dest);
    bool is_passive = checker_window_lock_on(window, peer->rank) != CHECKER_UNLOCKED;
    bool is_fenced = !is_passive && !window->is_started && window->is_fenced;
    bool fetches = PMPI_HAS(call->function, recvbuf);
    if (is_fenced && !window->has_fenced_operation) {
        window->has_fenced_operation = true;
        checker_origin_capture(&window->fenced_operation_at, call);
    }
    peer->has_read |= fetches && is_passive;
    struct checker_operation *operation =
        window->pending_count < MOST_PENDING ? follow(window, peer, call, buffers) : NULL;
    struct checker_text *records = !operation                                ? NULL
                                   : fetches                                 ? &operation->record
                                   : peer->unfinished.size < MOST_UNFINISHED ? &peer->unfinished
                                                                             : NULL;
    if (window->pending_count >= MOST_PENDING && !operation)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_OVERLAP) |
                              CHECKER_BIT(CHECK_MEMORY_MODIFICATION) | CHECKER_BIT(CHECK_RMA_RACE),
                          "a window had more than 4,096 pending operations");
    else if (operation && !records)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "the notes on unfinished operations for one target filled 1 MiB");
    const struct checker_claim *given = operation ? &operation->claims[ORIGIN] : NULL;
    bool is_summed = given && given->summed && target->type && !target->type->padded &&
                     checker_buffer_bytes(&given->buffer) == checker_buffer_bytes(target);
    checker_window_races_note(window, peer,
                              &(struct checker_remote_access){
                                  call, target, records, operation ? &operation->origin : NULL,
                                  is_summed ? given->checksum : 0, is_fenced});
    if (!operation && fetches && PMPI_HAS(call->function, request))
        checker_clock_keep_blind(1);
    void *stage = operation ? stage_result(operation, call) : NULL;
    if (stage)
        call->args.recvbuf = stage;
    if (operation)
        operation->fetched = checker_buffer_bytes(target);
    return operation;
}

static int launch(struct checker_window *window, struct pmpi_call *call,
                  const struct checker_buffer buffers[ROLES], const struct checker_buffer *target)
{
    struct checker_operation *operation = begin(window, call, buffers, target);
    int code = pmpi_forward(call);
    if (buffers[RESULT].type)
        call->args.recvbuf = (void *)buffers[RESULT].base;
    if (code != MPI_SUCCESS && operation) {
        CHECKER_LOCK_BLOCK();
        operation->fetched = 0;
        if (operation->link)
            release_one(operation);
    }
    if (code == MPI_SUCCESS && PMPI_HAS(call->function, request))
        checker_request_adopt(call, &(struct checker_attachment){
                                        .companion = operation ? &operation->companion : NULL});
    else if (operation)
        release_request(&operation->companion);
    return code;
}

int checker_call_one_sided(struct pmpi_call *call)
{
    const struct pmpi_args *args = &call->args;
    struct checker_window *window = checker_window_of(args->win);
    if (!window || args->dest == MPI_PROC_NULL)
        return PMPI_HAS(call->function, request) ? checker_call_other(call) : pmpi_forward(call);
    if (VT_UNLIKELY(args->dest < 0 || args->dest >= window->size)) {
        struct checker_fault fault;
        checker_fault_set(&fault, MPI_ERR_RANK, "Target %d is outside a window of size %d.",
                          args->dest, window->size);
        return checker_params_reject(call, &fault, true);
    }
    struct checker_buffer buffers[ROLES];
    list_buffers(call, buffers);
    for (int role = 0; role < ROLES; role++) {
        if (!checker_memory_check(call, &buffers[role]))
            return checker_refuse(call, MPI_ERR_BUFFER);
    }
    struct checker_buffer target;
    struct checker_report *report = NULL;
    int error = MPI_ERR_RMA_SYNC;
    {
        CHECKER_LOCK_BLOCK();
        target = checker_target_of(window, call);
        if (!(report = checker_epoch_check_operation(window, call)))
            report = checker_target_check(window, call, &buffers[ORIGIN], &target, &buffers[RESULT],
                                          &error);
        if (VT_UNLIKELY(window->has_misplaced) && !report && checker_buffer_bytes(&target) > 0)
            checker_report_on_unlock(checker_arrival_check_call(window, call));
    }
    if (checker_errors_object(call, &report))
        return checker_refuse(call, error);
    int code = launch(window, call, buffers, &target);
    checker_errors_conclude(report, code);
    return code;
}
