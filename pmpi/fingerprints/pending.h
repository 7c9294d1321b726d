/* Operations whose data is read in a later call: at a request's start or completion, at the end of
 * a split read, or when a window is synchronised. All of this is thread-safe. */
#ifndef VT_PMPI_FINGERPRINTS_PENDING_H
#define VT_PMPI_FINGERPRINTS_PENDING_H

#include "pmpi/fingerprints/payload.h"

/* Records what a receive or a read has got, as its status tells; or all, if `status` is NULL. */
void pmpi_record_gotten(const struct pmpi_call *call, struct pmpi_payload *gotten, uint32_t ticket,
                        const MPI_Status *status);

/* After a call that has begun or prepared an operation. Takes over both payloads; `given` has been
 * recorded, unless the operation is persistent. */
void pmpi_pending_add(const struct pmpi_call *call, struct pmpi_payload *given,
                      struct pmpi_payload *gotten);

/* These run the call through `next`. */
int pmpi_pending_start(struct pmpi_call *call, pmpi_interceptor *next);
int pmpi_pending_complete(struct pmpi_call *call, pmpi_interceptor *next); /* or look at requests */
int pmpi_pending_free(struct pmpi_call *call, pmpi_interceptor *next);
int pmpi_pending_end_split(struct pmpi_call *call, pmpi_interceptor *next);
int pmpi_pending_synchronise(struct pmpi_call *call, pmpi_interceptor *next);

#endif
