/* What happens when the checker runs out of memory. It lives on a reserve until the current call
 * can tell all ranks, and then none of them checks any more: see checker_job.unchecked. */
#ifndef VT_CHECKER_ENGINE_REPORT_SHORTAGE_H
#define VT_CHECKER_ENGINE_REPORT_SHORTAGE_H

#include "checker/engine/family.h"

extern const struct checker_family checker_shortage_family;

/* Stops checking if memory has run out. Hold no lock. */
void checker_shortage_poll(void);

/* The rank whose shortage has stopped the checks, or -1. */
int checker_shortage_rank(void);

#endif
