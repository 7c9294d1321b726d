/* LOCAL:BUFFER:INSUFFICIENT_BUFFER. The buffers of the process and of communicators are followed in
 * the worst case that the standard allows: a message keeps its space until the sender can know,
 * from the order of calls, that it and all older ones have been received. Those of sessions are
 * left to MPI. */
#ifndef VT_CHECKER_CHECKS_P2P_BUFFERED_H
#define VT_CHECKER_CHECKS_P2P_BUFFERED_H

#include "checker/checks/p2p/request.h"

void checker_buffered_start(void);

/* The handler of a function that attaches, flushes or detaches a buffer, or NULL. */
pmpi_interceptor *checker_buffered_handler_for(const struct pmpi_function *function);

/* The caller of these holds the engine's lock. */

/* MPI has answered `code` to a buffered send. If that is a success, its header has left with
 * CHECKER_HEADER_WANTS_RECEIPT. Takes over `dependency`. */
void checker_buffered_add(const struct checker_request *send, const struct pmpi_call *call,
                          int code, checker_time sent_at, struct checker_dependency *dependency);

/* This process has completed the receive of a buffered message. */
void checker_buffered_received(const struct checker_message *message);

/* Reports the sends that needed the space of a message which has never been received. */
void checker_buffered_finish(void);

/* The communicator is freed, and its buffer goes with it. */
void checker_buffered_forget(const struct checker_comm *comm);

#endif
