/* LOCAL:THREAD:UNORDERED_CALLS: which calls of two threads must not overlap.
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_THREADS_UNORDERED_H
#define VT_CHECKER_CHECKS_THREADS_UNORDERED_H

#include "checker/checks/threads/hold.h"

/* How long it is worth holding the call, as far as its handles and its message go. */
enum checker_patience checker_unordered_patience(const struct checker_hold *hold);

/* Fills its `handles`. */
void checker_unordered_describe(struct checker_hold *hold);

/* A report if `arriving` must not begin while `held` may be under way. It sets `*is_error` if the
 * program cannot go on with both. */
struct checker_report *checker_unordered_compare(const struct checker_hold *held,
                                                 const struct checker_hold *arriving,
                                                 bool *is_error);

/* A probe of that thread has found the message which its status describes. */
void checker_unordered_note_probe(const struct pmpi_call *call, int thread);

/* The call may be taking messages, so earlier probes for those say nothing any more. */
void checker_unordered_forget_probes(const struct pmpi_call *call);

#endif
