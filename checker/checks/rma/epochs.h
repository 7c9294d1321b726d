/* LOCAL:RMA:EPOCH: which calls the state of a window allows. Each function returns a report on what
 * is wrong, or NULL. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_RMA_EPOCHS_H
#define VT_CHECKER_CHECKS_RMA_EPOCHS_H

#include "checker/checks/rma/window.h"

/* For a call that synchronises, or MPI_Win_free. */
struct checker_report *checker_epoch_check_call(struct checker_window *window,
                                                const struct pmpi_call *call);

/* For a put, a get or an atomic operation. */
struct checker_report *checker_epoch_check_operation(struct checker_window *window,
                                                     const struct pmpi_call *call);

/* For MPI_Win_start, once the posts have been heard. */
struct checker_report *checker_epoch_check_posts(const struct checker_window *window,
                                                 const struct pmpi_call *call);

/* Whether an epoch is still open in MPI_Finalize. */
struct checker_report *checker_epoch_check_end(const struct checker_window *window);

/* The assertions that a call is given, or 0. */
int checker_epoch_assertions(const struct pmpi_call *call);

/* Whether the operation changes its target. */
bool checker_operation_writes(const struct pmpi_call *call);

#endif
