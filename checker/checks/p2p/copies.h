/* Sends from a copy, for MPI_Sendrecv_replace and MPI_Isendrecv. The caller holds the engine's
 * lock. */
#ifndef VT_CHECKER_CHECKS_P2P_COPIES_H
#define VT_CHECKER_CHECKS_P2P_COPIES_H

#include "checker/checks/p2p/request.h"

/* Gives the send a copy, so that its buffer is free at once. */
int checker_copy_make(struct checker_request *send);

/* Sends the copy. */
int checker_copy_launch(struct checker_request *send);

/* The send is over for the program. If MPI has not completed it, the copy stays until then. */
void checker_copy_drop(struct checker_request *send, bool completed);

/* Frees the copies that MPI is done with. */
void checker_copies_finish(void);

#endif
