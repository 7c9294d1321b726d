/* GLOBAL:MSG:DATA_TRANSMISSION_CORRUPTED for one-sided calls: whether data gets to where it is put.
 * It comes with GLOBAL:RMA:RACE, whose records it uses.
 *
 * The target of an active epoch compares its memory with the checksums of the puts. A passive
 * target has no moment at which it could, but for memory that MPI has allocated, each member reads
 * a pattern from the others before the program has the window. */
#ifndef VT_CHECKER_CHECKS_RMA_ARRIVAL_H
#define VT_CHECKER_CHECKS_RMA_ARRIVAL_H

#include "checker/checks/rma/window.h"

static inline bool checker_arrivals_are_checked(void)
{
    return checker_on(CHECK_RMA_RACE) && checker_on(CHECK_MSG_CORRUPTED);
}

/* Collective, once the members know one another's sizes. Hold no lock. */
void checker_arrival_probe(struct checker_window *window);

/* A report if the call's target is known to be reached in the wrong place. The caller holds the
 * engine's lock. */
struct checker_report *checker_arrival_check_call(struct checker_window *window,
                                                  const struct pmpi_call *call);

/* MPI has ended an exposure epoch in `call`, and no other rank can begin the next. Hold no lock. */
void checker_arrival_check_epoch(struct checker_window *window, const struct pmpi_call *call);

#endif
