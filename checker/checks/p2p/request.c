#include "checker/checks/p2p/request.h"

#include "checker/checks/params/arrays.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/facts/leaks/leaks.h"

#include <stdatomic.h>

/* Keeps the partitioned operations of a communicator apart from its other messages. */
#define PARTITIONED_MARK UINT64_C(0x5041525449544e53)

bool checker_uses_headers;

static struct checker_pool pool;

static struct checker_leaks leaks = {
    .check = CHECK_REQUEST_NOT_FREED,
    .noun = "request",
    .cure = "Each needs a wait or a test that succeeds, and a persistent one MPI_Request_free."};

struct checker_request *checker_request_new(enum checker_request_kind kind,
                                            const struct pmpi_call *call)
{
    struct checker_request *request = checker_pool_take(&pool, sizeof *request);
    request->kind = kind;
    request->flags = call->function->flags;
    request->handle = request->persistent = request->flight = MPI_REQUEST_NULL;
    request->has_substitute = request->active = request->concluded = false;
    request->cancelling = request->unposted = request->overdue = request->is_staged = false;
    request->last_call = 0;
    atomic_init(&request->awaited_in, NULL);
    request->room = INT64_MAX;
    request->ready = NULL;
    request->comm = NULL;
    request->early_sum.is_taken = false;
    request->copy = NULL;
    request->posting = NULL;
    request->dependency = NULL;
    request->is_optional = false;
    request->claim.buffer = (struct checker_buffer){0};
    request->claim.array = NULL;
    request->claim.owner = NULL;
    request->claim.guard = NULL;
    request->claim.lifetime.pin = NULL;
    request->claim.lifetime.is_held = false;
    request->claim.listed = request->claim.locked = request->claim.contested = false;
    request->more_claims = NULL;
    request->more_count = 0;
    request->companion = NULL;
    request->meeting = NULL;
    request->site = NULL;
    request->started_at = NULL;
    checker_origin_capture(&request->origin, call);
    checker_activity++;
    return request;
}

void checker_request_aim(struct checker_request *request, struct checker_comm *comm,
                         struct checker_buffer buffer, int peer, int tag)
{
    request->claim.buffer = buffer;
    checker_type_hold(buffer.type);
    request->peer = peer;
    request->tag = tag;
    request->comm = comm;
    if (comm) {
        checker_comm_hold(comm);
        request->world_peer = checker_comm_world_rank(comm, peer);
    }
}

struct checker_envelope checker_request_envelope(const struct checker_request *request)
{
    const struct checker_comm *comm = request->comm;
    struct checker_envelope envelope = {comm->identity, comm->rank, request->tag};
    if (request->flags & PMPI_PARTITIONED)
        envelope.identity ^= PARTITIONED_MARK;
    if (request->kind == CHECKER_RECEIVE) {
        envelope.source = request->peer == MPI_ANY_SOURCE ? CHECKER_ANY : request->peer;
        envelope.tag = request->tag == MPI_ANY_TAG ? CHECKER_ANY : request->tag;
    }
    return envelope;
}

void checker_request_add_buffers(struct checker_request *request,
                                 const struct checker_buffer *buffers, size_t count)
{
    size_t total = request->more_count + count;
    struct checker_claim *claims =
        count > 0 ? realloc(request->more_claims, total * sizeof *claims) : NULL;
    for (size_t i = 0; claims && i < count; i++) {
        request->more_claims = claims;
        claims[request->more_count++] = (struct checker_claim){.buffer = buffers[i]};
        checker_type_hold(buffers[i].type);
    }
}

void checker_request_publish(struct checker_request *request, const struct pmpi_call *call)
{
    if (request->flags & PMPI_PERSISTENT) {
        request->persistent = request->flight;
        checker_claims_prepare(&request->claim, 1, call);
        checker_claims_prepare(request->more_claims, request->more_count, call);
    }
    request->handle = *call->args.request =
        checker_request_enter(request, request->flight, &request->has_substitute);
    request->site = checker_leaks_add(&leaks, call, &request->origin, call->args.request);
}

void checker_request_renew(struct checker_request *request, MPI_Request *handle)
{
    request->persistent = request->flight;
    checker_request_retire(request->handle, request->has_substitute);
    request->handle = *handle =
        checker_request_enter(request, request->flight, &request->has_substitute);
}

void checker_request_inspect(struct checker_request *request, const struct pmpi_call *call)
{
    if (request->claim.lifetime.is_held)
        checker_claim_inspect(&request->claim, call);
    for (size_t i = 0; i < request->more_count; i++)
        checker_claim_inspect(&request->more_claims[i], call);
}

void checker_request_return_buffers(struct checker_request *request, const struct pmpi_call *call,
                                    int64_t written)
{
    checker_claim_return(&request->claim, call, written);
    for (size_t i = 0; i < request->more_count; i++) {
        struct checker_claim *claim = &request->more_claims[i];
        checker_claim_return(claim, call, checker_buffer_bytes(&claim->buffer));
        if (request->companion && claim->contested)
            request->companion->contested = true;
    }
}

void checker_request_delete(struct checker_request *request)
{
    if (request->handle != MPI_REQUEST_NULL)
        checker_request_retire(request->handle, request->has_substitute);
    checker_leaks_remove(request->site);
    checker_potential_release(request->dependency);
    checker_type_release(request->claim.buffer.type);
    if (VT_UNLIKELY(request->more_claims || request->started_at || request->ready)) {
        for (size_t i = 0; i < request->more_count; i++)
            checker_type_release(request->more_claims[i].buffer.type);
        free(request->more_claims);
        free(request->started_at);
        free(request->ready);
    }
    if (request->comm)
        checker_comm_release(request->comm);
    checker_pool_give(&pool, request);
    checker_activity++;
}

static void add_arrays(struct checker_request *request, const struct pmpi_call *call)
{
    struct checker_buffer arrays[CHECKER_MOST_ARRAYS];
    const char *names[CHECKER_MOST_ARRAYS];
    size_t first = request->more_count;
    checker_request_add_buffers(request, arrays, checker_arrays_in_use(call, arrays, names));
    for (size_t i = first; i < request->more_count; i++)
        request->more_claims[i].array = names[i - first];
}

void checker_request_adopt(struct pmpi_call *call, const struct checker_attachment *attachment)
{
    static const struct checker_attachment nothing;
    attachment = attachment ? attachment : &nothing;
    if (!checker_follows_requests() || *call->args.request == MPI_REQUEST_NULL) {
        if (attachment->companion)
            attachment->companion->release(attachment->companion);
        return;
    }
    CHECKER_LOCK_BLOCK();
    enum pmpi_family family = call->function->family;
    bool is_collective = family == PMPI_FAMILY_collective || family == PMPI_FAMILY_comm_create;
    struct checker_request *request =
        checker_request_new(is_collective ? CHECKER_COLLECTIVE : CHECKER_OTHER, call);
    request->flight = *call->args.request;
    request->companion = attachment->companion;
    request->meeting = attachment->meeting;
    request->active = !(request->flags & PMPI_PERSISTENT);
    checker_request_add_buffers(request, attachment->buffers, attachment->buffer_count);
    add_arrays(request, call);
    if (request->active)
        checker_claims_take(request->more_claims, request->more_count, call, &request->origin,
                            true);
    checker_request_publish(request, call);
}

int checker_request_refuse(const struct pmpi_call *call, const struct checker_request *request,
                           const char *reason)
{
    struct checker_report *report =
        checker_errors_are_fatal(call) ? checker_report_new(CHECK_REQUEST_ILLEGAL_CALL) : NULL;
    checker_report_text(report, "%s", reason);
    checker_report_call(report, call, "Error occurred at:");
    if (request)
        checker_report_origin(report, &request->origin, "The request was made at:");
    if (request && request->active && request->started_at)
        checker_report_origin(report, request->started_at, "It was started at:");
    checker_report_emit(report);
    return checker_fail(call, MPI_ERR_REQUEST);
}

bool checker_follows_requests(void)
{
    return checker_any_on(~checker_checks_needing(NEED_NO_REQUESTS));
}

void checker_requests_start(void)
{
    checker_leaks_set_limit(&leaks, "CHECK-MAX-REQUESTS", checker_options.max_requests);
}

/* The program's memory is its own again, even where it has left a request behind. */
static void return_buffers(struct checker_request *request)
{
    checker_request_return_buffers(request, NULL, 0);
}

void checker_requests_finish(void)
{
    checker_leaks_report(&leaks);
    checker_request_table_finish(return_buffers);
}
