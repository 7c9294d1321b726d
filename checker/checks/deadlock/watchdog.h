/* GLOBAL:DEADLOCK:NO_PROGRESS for blocking calls that MPI gets as they are, for example since their
 * peers may lack the checker. A thread looks at them; it is started by the first such call. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_WATCHDOG_H
#define VT_CHECKER_CHECKS_DEADLOCK_WATCHDOG_H

#include "pmpi/call.h"

/* Returns `run(call)`, under the watchdog if the call is of that kind. */
int checker_watchdog_run(struct pmpi_call *call, pmpi_interceptor *run);

/* Returns pmpi_forward(call), under the watchdog. For a call that may block where no wait of ours
 * follows it. */
int checker_watchdog_forward(struct pmpi_call *call);

#endif
