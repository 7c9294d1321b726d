/* The life of one send or receive, whichever call begins or ends it. The caller holds the engine's
 * lock. */
#ifndef VT_CHECKER_CHECKS_P2P_TRANSFER_H
#define VT_CHECKER_CHECKS_P2P_TRANSFER_H

#include "checker/checks/p2p/request.h"

/* MPI_Isend, or the form that the mode in `flags` asks for. */
int checker_real_send(uint32_t flags, const struct checker_buffer *buffer, MPI_Datatype datatype,
                      int dest, int tag, MPI_Comm comm, MPI_Request *request);

/* As checker_memory_check_readable(). To sum a buffer is to try it, so that a short one is read
 * only once. Hold no lock. */
bool checker_send_check_readable(const struct pmpi_call *call, const struct checker_buffer *buffer,
                                 struct checker_early_sum *sum);

/* Both set `flight`, and leave the request active unless they fail. */
int checker_send_begin(struct checker_request *send, const struct pmpi_call *call);
int checker_receive_begin(struct checker_request *receive, const struct pmpi_call *call);

/* Looks at the header that a receive would get if it began now, since Open MPI writes a message
 * that is too long past the buffer. A report is emitted only when the lock is released. */
enum checker_outlook {
    CHECKER_NOTHING_IN_SIGHT,
    CHECKER_IN_SIGHT,
    CHECKER_REPORTED
};

enum checker_outlook checker_receive_look_ahead(struct checker_request *receive);

/* Gives a receive the place in the order of matching that `posting` has. */
void checker_receive_assume(struct checker_request *receive, struct checker_posting *posting);

/* Pairs a receive that is matched, if that takes no more than waiting for headers. */
void checker_receive_pair(const struct checker_request *receive);

/* Partitioned operations are matched once, when they are made. */
void checker_partitioned_introduce(struct checker_request *request);

/* Call it before MPI_Cancel. */
void checker_transfer_cancel(struct checker_request *request);

/* MPI has completed `flight` with `code`. With several requests, call the first for all of them
 * before the second. Both do nothing the second time, and for a request that is not active. */
void checker_transfer_learn(struct checker_request *request, int code, const MPI_Status *status);
void checker_transfer_conclude(struct checker_request *request, const struct pmpi_call *call,
                               int code, const MPI_Status *status);

/* The program frees the request. Frees MPI's too, at once or when it has finished. */
int checker_transfer_abandon(struct checker_request *request);

/* Adds what an active request still needs. Returns false if that is nothing. */
bool checker_transfer_describe(const struct checker_request *request,
                               struct checker_snapshot *snapshot, bool with_origin);

/* The need of a receive or a probe that has no message in sight. */
void checker_describe_receiving(struct checker_snapshot *snapshot, const struct checker_comm *comm,
                                struct checker_envelope envelope,
                                const struct checker_origin *origin);

/* Looks after the receives that were freed while active; the first only after those
 * whose data has yet to be moved to their buffers. */
void checker_transfers_deliver(void);
void checker_transfers_sweep(void);
void checker_transfers_finish(void);

#endif
