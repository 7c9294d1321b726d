/* Notes that a check has left something out, for the summary and the report files:
 *
 *   if (window->pending_count == MOST_PENDING)
 *       CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE), "a window had too many pending operations");
 *
 * Use it wherever a budget, a table's size or a shortage makes a check pass over what it would have
 * examined. It allocates nothing, takes no lock and is safe in a signal handler. Uses no MPI type.
 */
#ifndef VT_CHECKER_ENGINE_CUT_SHORT_H
#define VT_CHECKER_ENGINE_CUT_SHORT_H

#include "checker/engine/checks.h"

enum {
    CHECKER_REASON_SIZE = 160
};

/* One place in the checker's code. */
struct checker_cut {
    uint64_t checks;
    const char *reason;
    _Atomic uint64_t count;
    const struct checker_cut *next;
};

/* `checks` is a constant mask, and `reason` a literal that says what the program did, with no full
 * stop. Nothing is noted if all of those checks are off. */
#define CHECKER_CUT_SHORT(checks, reason)                                             \
    do {                                                                              \
        _Static_assert(sizeof(reason) <= CHECKER_REASON_SIZE, "the reason must fit"); \
        static struct checker_cut checker_this_cut = {(checks), (reason), 0, 0};      \
        checker_cut_count(&checker_this_cut);                                         \
    } while (0)

void checker_cut_count(struct checker_cut *cut);

/* The list of those that this process has counted. */
const struct checker_cut *checker_cuts(void);

#endif
