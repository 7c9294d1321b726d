/* The loads and stores of the program's threads in a window, as far as they can be seen.
 * Watchpoints see accesses to a few elements: the first, and later those that others write or are
 * likely to. A copy of the start of the memory shows stores to bytes that no other rank has
 * written. Both need GLOBAL:RMA:RACE. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_RMA_LOCAL_ACCESS_H
#define VT_CHECKER_CHECKS_RMA_LOCAL_ACCESS_H

#include "checker/checks/rma/window.h"

/* Collective over the world. */
void checker_local_access_start(void);

void checker_local_access_begin(struct checker_window *window);

/* The rest do nothing for a window that is not watched. */

void checker_local_access_end(struct checker_window *window);

/* At the start and at the end of each call that synchronises the window. */
void checker_local_access_look(struct checker_window *window, const struct pmpi_call *call);
void checker_local_access_resume(struct checker_window *window, const struct pmpi_call *call);

/* A write has reached that span of this member's memory, and may well do so again. */
void checker_local_access_watch(struct checker_window *window, struct checker_span span);

/* This process writes that span of some member's memory. Ranks mostly run the same code, so another
 * may be writing the same span here. */
void checker_local_access_guess(struct checker_window *window, struct checker_span span);

/* This process is about to have MPI write to that span of a member's memory. */
void checker_local_access_note_remote_write(const struct checker_window *window, int rank,
                                            struct checker_span span);

#endif
