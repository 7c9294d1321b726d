/* The handlers of the family. None is called with the engine's lock held. */
#ifndef VT_CHECKER_CHECKS_P2P_CALLS_H
#define VT_CHECKER_CHECKS_P2P_CALLS_H

#include "checker/checks/p2p/request.h"

/* messages.c */
pmpi_interceptor checker_call_send, checker_call_recv, checker_call_sendrecv;

/* probes.c */
pmpi_interceptor checker_call_probe, checker_call_mrecv;

/* Reports the messages that were matched and never received. Needs the lock. */
void checker_probes_finish(void);

/* completion.c */
pmpi_interceptor checker_call_complete, checker_call_get_status;

/* Waits for the operations of a blocking call, and deletes them. `status` gets that of the first;
 * `second` may be NULL. */
int checker_complete_blocking(const struct pmpi_call *call, struct checker_request *first,
                              struct checker_request *second, MPI_Status *status);

/* request_calls.c */
pmpi_interceptor checker_call_start, checker_call_cancel, checker_call_free;

/* extensions.c */
pmpi_interceptor checker_call_is_complete, checker_call_wait_enqueue;

/* partitions.c. All but the first need the lock. */
pmpi_interceptor checker_call_partition;
void checker_partitions_name(struct checker_request *request);
void checker_partitions_divide(struct checker_request *send);
void checker_partitions_start(struct checker_request *request);
bool checker_partitions_are_ready(const struct checker_request *send);

/* NULL if no headers are exchanged on it. */
static inline struct checker_comm *checker_comm_with_headers(MPI_Comm handle)
{
    struct checker_comm *comm = checker_uses_headers ? checker_comm_of(handle) : NULL;
    return checker_comm_is_followed(comm) ? comm : NULL;
}

#endif
