/* The buffers that active requests own. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_MEMORY_CLAIMS_H
#define VT_CHECKER_FACTS_MEMORY_CLAIMS_H

#include "checker/engine/report/origin.h"
#include "checker/facts/access/intervals.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/memory/guard.h"
#include "checker/facts/memory/lifetime.h"

/* Zero it and set `buffer`. It must stay in place while it is taken. */
struct checker_claim {
    struct checker_interval interval;
    struct checker_buffer buffer;
    const char *array; /* its parameter if it holds counts, displacements or datatypes, or NULL */
    const struct checker_origin *owner; /* NULL unless it is taken */
    bool listed;
    bool was_on_heap;                          /* when its persistent request was made */
    const struct checker_return *was_in_frame; /* then, or NULL */
    bool contested; /* it overlaps another buffer, so its contents prove nothing */
    bool summed;    /* `checksum` is that of all its bytes, when it was taken */
    uint64_t checksum;
    bool is_constant; /* an array of a persistent collective, which has `first_checksum` */
    uint64_t first_checksum;
    bool locked; /* in Valgrind */
    unsigned lock;
    void *validity;
    struct checker_guard *guard; /* or NULL */
    struct checker_lifetime lifetime;
};

/* Warns if one of the call's buffers overlaps one that an active request owns, or another of the
 * call's own, unless both are only read. Leave out what MPI_IN_PLACE stands for. Returns whether
 * it found an overlap, after which the contents of the buffers prove nothing. It takes
 * the lock itself. */
bool checker_memory_check_overlap(const struct pmpi_call *call,
                                  const struct checker_buffer *buffers, size_t count);

/* Whether the buffer has such an overlap with one that an active request owns. Reports nothing. */
bool checker_claims_conflict(const struct checker_buffer *buffer);

/* Checks the buffers of one request for overlap, and makes them its own. `owner` must last until
 * they are given back. With `untouched`, the program may neither write nor receive into them. */
void checker_claims_take(struct checker_claim *claims, size_t count, const struct pmpi_call *call,
                         const struct checker_origin *owner, bool untouched);

/* For the buffers of a persistent request that `call` makes, before they are first taken. */
void checker_claims_prepare(struct checker_claim *claims, size_t count,
                            const struct pmpi_call *call);

/* Reports a buffer that is gone. Call it before MPI gets a chance to write there. */
void checker_claim_inspect(struct checker_claim *claim, const struct pmpi_call *call);

/* The same for all buffers that were freed before the program could know MPI to be done. */
void checker_claims_inspect_early_frees(const struct pmpi_call *call);

/* Reports what the program has done to the buffer so far, and looks no more. */
void checker_claim_check(struct checker_claim *claim, const struct pmpi_call *call);

/* Gives a buffer back, if it is taken; MPI has written its first `written` bytes. Checks it
 * first, unless `call`, which completes the request, is NULL. In MPI_Request_free and MPI_Finalize
 * it is then still an error for the buffer to be gone too early. */
void checker_claim_return(struct checker_claim *claim, const struct pmpi_call *call,
                          int64_t written);

#endif
