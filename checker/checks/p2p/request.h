/* The record of a request, or of the operation of a blocking call.
 * The caller holds the engine's lock, unless a function says otherwise. */
#ifndef VT_CHECKER_CHECKS_P2P_REQUEST_H
#define VT_CHECKER_CHECKS_P2P_REQUEST_H

#include "checker/checks/p2p/p2p.h"
#include "checker/checks/p2p/posting.h"
#include "checker/engine/handles/requests.h"
#include "checker/facts/memory/claims.h"

struct checker_copy;
struct checker_leak_site;

enum checker_request_kind {
    CHECKER_SEND,
    CHECKER_RECEIVE,
    CHECKER_COLLECTIVE,
    CHECKER_OTHER
};

/* The checksum of a short send, which is taken before it begins. */
struct checker_early_sum {
    bool is_taken;
    uint64_t value;
};

struct checker_request {
    enum checker_request_kind kind;
    uint32_t flags;         /* of the function that made it */
    MPI_Request handle;     /* the program's: MPI's own, unless that was in use */
    MPI_Request persistent; /* MPI's, or MPI_REQUEST_NULL */
    MPI_Request flight;     /* the one to test */
    bool has_substitute;
    bool active;
    bool concluded; /* the program has seen it complete, perhaps without completing it */
    bool cancelling;
    bool unposted;    /* a blocking receive that waits for a header */
    bool overdue;     /* and whose message has come without one */
    bool is_staged;   /* `flight` fills the stage of the claim's guard */
    bool is_optional; /* the call that completes it could end without it */
    uint64_t last_call;
    const struct pmpi_call *_Atomic awaited_in; /* in a threaded job; else NULL */

    /* Of a send or a receive. `comm` is held; it is NULL if no headers are exchanged. */
    struct checker_comm *comm;
    MPI_Comm comm_handle;
    MPI_Datatype datatype;
    int peer, tag;
    int world_peer;
    uint64_t number; /* of a send's header */
    int64_t room;    /* see checker_memory_check_room() */
    bool *ready;     /* by partition, or NULL */
    int ready_count;
    uint64_t pair, starts; /* if partitioned: a name that its partner has too; how often it began */
    struct checker_early_sum early_sum;
    struct checker_copy *copy;
    struct checker_posting *posting;
    struct checker_dependency *dependency; /* of an active send or partitioned receive; or NULL */
    struct checker_claim claim;

    struct checker_claim *more_claims;
    size_t more_count;
    struct checker_companion *companion;
    const struct checker_meeting *meeting;
    struct checker_leak_site *site;
    struct checker_origin *started_at; /* of a persistent request */
    struct checker_origin origin;
};

/* Whether any check that is on needs headers. */
extern bool checker_uses_headers;

/* A record with no handle, for the operation that `call` begins. */
struct checker_request *checker_request_new(enum checker_request_kind kind,
                                            const struct pmpi_call *call);

/* Sets what a send or a receive needs. `comm` may be NULL. */
void checker_request_aim(struct checker_request *request, struct checker_comm *comm,
                         struct checker_buffer buffer, int peer, int tag);

/* Whether its headers hold more than the envelope. */
static inline bool checker_request_is_compared(const struct checker_request *request)
{
    return request->comm && VT_LIKELY(!request->comm->foreign);
}

/* The envelope that a send bears, or that a receive asks for. */
struct checker_envelope checker_request_envelope(const struct checker_request *request);

void checker_request_add_buffers(struct checker_request *request,
                                 const struct checker_buffer *buffers, size_t count);

/* Enters `flight` in the table, and gives the program its handle. */
void checker_request_publish(struct checker_request *request, const struct pmpi_call *call);

/* MPI_Start has put another request in the place of `persistent`. */
void checker_request_renew(struct checker_request *request, MPI_Request *handle);

/* See checker_claim_inspect(). */
void checker_request_inspect(struct checker_request *request, const struct pmpi_call *call);

/* Gives back the buffers. See checker_claim_return(). */
void checker_request_return_buffers(struct checker_request *request, const struct pmpi_call *call,
                                    int64_t written);

/* Takes it out of the table and frees it. The caller releases its companion. */
void checker_request_delete(struct checker_request *request);

/* Reports LOCAL:REQUEST:ILLEGAL_CALL if errors are fatal, and fails the call. `request` may be
 * NULL. Hold no lock. */
int checker_request_refuse(const struct pmpi_call *call, const struct checker_request *request,
                           const char *reason) VT_COLD;

#define CHECKER_STALE_REQUEST "The handle is a copy of one that has been completed or freed."

void checker_requests_start(void);
void checker_requests_finish(void);

/* Whether any check that is on needs to follow requests. */
bool checker_follows_requests(void);

#endif
