#include "checker/p2p/shortcut.h"

#include "checker/deadlock/control.h"
#include "checker/deadlock/wait.h"
#include "checker/lock.h"
#include "checker/memory/device.h"
#include "checker/p2p/calls.h"
#include "checker/p2p/holding.h"
#include "checker/p2p/transfer.h"
#include "checker/p2p/verdict.h"
#include "util/hash.h"

enum {
    ROUTE_BITS = 6,
    LONGEST = 512,      /* bytes: MPI sends them without waiting for the receiver */
    LONGEST_CALL = 256, /* bytes of the packed call */
    SIGHTINGS = 3,      /* of the same call, which has then passed the checks of the long way */
    GLANCES = 2048      /* at the mailbox, before the wait is left to the long way */
};

struct key {
    const void *place; /* of a send its stack, of a receive its caller */
    const void *buffer;
    int64_t count;
    uint64_t datatype, comm;
    int32_t peer, tag;
};

struct route {
    struct key key;
    enum {
        UNTRIED = SIGHTINGS,
        OPEN,
        CLOSED
    } state; /* before that, the number of sightings */
    struct checker_comm *comm;
    struct checker_buffer buffer;
    int world_peer;
    struct checker_header header; /* the one to send, or to expect */
    char call[LONGEST_CALL];
};

static struct route routes[1 << ROUTE_BITS];

void checker_shortcuts_forget(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(routes); i++)
        routes[i].key.place = NULL;
}

VT_INLINE bool is_ordinary(const struct pmpi_call *call)
{
    return call->function->flags == 0 && !checker_job.threaded && checker_clock_bytes == 0 &&
           !checker_any_on(CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS) |
                           CHECKER_BIT(CHECK_MEMORY_INITIALIZATION)) &&
           checker_on(CHECK_MSG_CORRUPTED) && !checker_claims_exist();
}

static VT_NOINLINE void open_route(struct route *route, const struct pmpi_call *call, bool receives)
{
    const struct key *key = &route->key;
    route->state = CLOSED;
    route->comm = checker_comm_with_headers(call->args.comm);
    route->buffer =
        checker_buffer_of(key->buffer, key->count, (MPI_Datatype)key->datatype, receives);
    const struct checker_type *type = route->buffer.type;
    if (!route->comm || !type || !type->predefined || type->padded ||
        type->layout.extent != type->size || key->count * type->size > LONGEST ||
        key->peer == MPI_ANY_SOURCE || key->tag == MPI_ANY_TAG || checker_device_present() ||
        !checker_memory_is_in_place(call, &route->buffer))
        return;
    route->world_peer = checker_comm_world_rank(route->comm, key->peer);
    route->header = (struct checker_header){
        .envelope = {route->comm->identity, receives ? key->peer : route->comm->rank, key->tag},
        .flags = CHECKER_HEADER_SUMMED | CHECKER_HEADER_SURE};
    checker_header_describe(&route->header, &route->buffer);
    if (!receives) {
        char packed[CHECKER_ORIGIN_MAX_PACKED];
        struct checker_origin origin;
        checker_origin_capture(&origin, call);
        route->header.origin_size = (uint32_t)checker_origin_pack(&origin, packed);
        if (route->header.origin_size > LONGEST_CALL)
            return;
        memcpy(route->call, packed, route->header.origin_size);
    }
    route->state = OPEN;
}

VT_INLINE struct route *route_of(const struct key *key, const struct pmpi_call *call, bool receives)
{
    uint64_t hash = ((uintptr_t)key->place + (uintptr_t)key->buffer + ((uint64_t)key->peer << 20)) *
                    VT_HASH_MULTIPLIER;
    struct route *route = &routes[hash >> (64 - ROUTE_BITS)];
    if (VT_UNLIKELY(memcmp(&route->key, key, sizeof *key) != 0)) {
        route->key = *key;
        route->state = 0;
    }
    if (VT_UNLIKELY(route->state == UNTRIED))
        open_route(route, call, receives);
    if (VT_UNLIKELY(route->state < UNTRIED))
        route->state++;
    return route->state == OPEN ? route : NULL;
}

/* MPI has not taken the message at once. */
static VT_COLD int await_send(const struct route *route, const struct pmpi_call *call,
                              MPI_Request flight, uint64_t number)
{
    struct checker_request *send = NULL;
    {
        CHECKER_LOCK_BLOCK();
        send = checker_request_new(CHECKER_SEND, call);
        checker_request_aim(send, route->comm, route->buffer, route->key.peer, route->key.tag);
        send->flight = flight;
        send->number = number;
        send->active = true;
    }
    return checker_complete_blocking(call, send, NULL, MPI_STATUS_IGNORE);
}

bool checker_shortcut_send(const struct pmpi_call *call, int *code)
{
    const struct pmpi_args *args = &call->args;
    if (!is_ordinary(call))
        return false;
    const struct checker_stack *stack = checker_stack_capture(call->caller);
    const struct key key = {
        stack,      args->sendbuf, args->sendcount, PMPI_KEY(args->sendtype), PMPI_KEY(args->comm),
        args->dest, args->sendtag};
    struct route *route = stack ? route_of(&key, call, false) : NULL;
    if (!route || checker_would_hold(stack) ||
        !checker_memory_checksum_bytes(key.buffer, route->header.bytes, &route->header.checksum))
        return false;
    uint64_t number = checker_header_repeat(route->world_peer, &route->header);
    if (number == 0)
        return false;
    MPI_Request flight = MPI_REQUEST_NULL;
    int done = 0;
    checker_activity++;
    *code = PMPI_REAL(Isend)(key.buffer, (int)key.count, args->sendtype, key.peer, key.tag,
                             args->comm, &flight);
    if (VT_LIKELY(*code == MPI_SUCCESS))
        *code = PMPI_REAL(Test)(&flight, &done, MPI_STATUS_IGNORE);
    if (VT_UNLIKELY(!done) && *code == MPI_SUCCESS)
        *code = await_send(route, call, flight, number);
    return true;
}

static bool is_expected(const struct route *route, const struct checker_header *header)
{
    const struct checker_header *expected = &route->header;
    return memcmp(&header->envelope, &expected->envelope, sizeof header->envelope) == 0 &&
           header->signature == expected->signature && header->bytes == expected->bytes &&
           header->flags == expected->flags;
}

/* Takes the header in as the long way does, so that the report is the same. */
static VT_COLD void report_corruption(const struct route *route, const struct pmpi_call *call,
                                      uint64_t checksum)
{
    CHECKER_LOCK_BLOCK();
    struct checker_origin origin;
    checker_origin_capture(&origin, call);
    checker_control_glance();
    struct checker_posting *posting = checker_posting_new(route->header.envelope, MPI_REQUEST_NULL);
    posting->matched = posting->summed = true;
    posting->checksum = checksum;
    if (checker_posting_pair(posting) == CHECKER_PAIRED) {
        posting->origin = &origin;
        checker_judge_payload(posting);
    }
    checker_posting_abandon(posting);
}

bool checker_shortcut_receive(const struct pmpi_call *call, int *code)
{
    const struct pmpi_args *args = &call->args;
    if (!is_ordinary(call) || !checker_matching_is_idle())
        return false;
    const struct key key = {
        call->caller,         args->recvbuf, args->recvcount, PMPI_KEY(args->recvtype),
        PMPI_KEY(args->comm), args->source,  args->recvtag};
    struct route *route = route_of(&key, call, true);
    const struct checker_header *header =
        route ? checker_control_expect(route->world_peer, CHECKER_TOPIC_HEADER, GLANCES) : NULL;
    if (!header || !is_expected(route, header) || checker_headers_in_doubt(route->comm->identity))
        return false;
    checker_activity++;
    *code = PMPI_REAL(Recv)(args->recvbuf, (int)key.count, args->recvtype, key.peer, key.tag,
                            args->comm, args->status);
    uint64_t checksum = 0;
    if (*code == MPI_SUCCESS &&
        checker_memory_checksum_bytes(key.buffer, header->bytes, &checksum) &&
        VT_UNLIKELY(checksum != header->checksum))
        report_corruption(route, call, checksum);
    else
        checker_header_skip(route->world_peer);
    return true;
}
