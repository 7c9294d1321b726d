/* MPI_Init, MPI_Finalize, MPI_Abort and exit(), and which calls are legal outside them. */
#ifndef VT_CHECKER_LIFECYCLE_H
#define VT_CHECKER_LIFECYCLE_H

#include "pmpi/call.h"

/* Before the first MPI call. */
void checker_lifecycle_start(void);

/* Both are collective over checker_job_comm: checking begins, or ends, in `call`. `members` are all
 * ranks. */
struct checker_comm;
void checker_lifecycle_begin(const struct pmpi_call *call);
void checker_lifecycle_end(const struct pmpi_call *call, struct checker_comm *members);

/* The handler of a function that starts or ends MPI, or NULL. */
pmpi_interceptor *checker_lifecycle_handler_for(const struct pmpi_function *function);

/* For a call outside CHECKER_RUNNING: whether the checks should see it. It ends the job if the call
 * is illegal now. */
bool checker_lifecycle_allows(const struct pmpi_call *call);

#endif
