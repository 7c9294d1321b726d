/* Cycles that lead through receives from any source. One is a deadlock only if no other source ever
 * sends a message that fits any of them, which is known in MPI_Finalize. So its leader keeps it,
 * then asks the rank of each such receive, and reports it unless one objects. The caller holds the
 * engine's lock. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_WILDCARDS_H
#define VT_CHECKER_CHECKS_POTENTIAL_WILDCARDS_H

#include "checker/checks/potential/cycle.h"

/* A receive from any source at which a replay has stopped. */
struct checker_wildcard {
    int rank;
    int source; /* of the message that it has got */
    struct checker_envelope asked;
    uint64_t order;
};

void checker_wildcards_start(void);

/* `places` is a hash of the cycle's stacks, and `send` the wait of its leader. */
void checker_wildcards_keep(uint64_t places, struct checker_dependency *send,
                            const struct checker_wildcard *wildcards, size_t count,
                            struct checker_cycle cycle);

bool checker_wildcards_are_kept(void);

/* Call the first once all ranks have paired their receives, and the second once its questions and
 * their answers have been delivered. */
void checker_wildcards_ask(void);
void checker_wildcards_report(void);

#endif
