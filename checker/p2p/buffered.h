/* LOCAL:BUFFER:INSUFFICIENT_BUFFER. The attached buffer is followed in the worst case that the
 * standard allows: a message keeps its space until it and all older ones have been received. */
#ifndef VT_CHECKER_P2P_BUFFERED_H
#define VT_CHECKER_P2P_BUFFERED_H

#include "checker/p2p/request.h"

void checker_buffered_start(void);

int checker_buffer_attach(struct pmpi_call *call);
int checker_buffer_detach(struct pmpi_call *call);

/* MPI has answered `code` to a buffered send. If that is a success, its header has left with
 * CHECKER_HEADER_WANTS_RECEIPT. The caller holds the engine's lock. */
void checker_buffered_add(const struct checker_request *send, const struct pmpi_call *call,
                          int code);

#endif
