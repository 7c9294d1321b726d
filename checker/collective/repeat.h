/* A blocking reduction or barrier that repeats an earlier one, argument for argument, uses that
 * call's part again. The members meet as ever, but this rank's arguments are not checked anew. */
#ifndef VT_CHECKER_COLLECTIVE_REPEAT_H
#define VT_CHECKER_COLLECTIVE_REPEAT_H

#include "checker/collective/part.h"

/* For a call that gave no cause for a report. Takes a reference if the part can serve again. */
void checker_repeat_offer(struct checker_part *part, const struct pmpi_call *call);

/* The part of the call that this one repeats, with a reference for the caller, or NULL. */
struct checker_part *checker_repeat_find(const struct checker_comm *comm,
                                         const struct pmpi_call *call);

/* Gives up all parts, and with them their communicators. */
void checker_repeats_forget(void);

#endif
