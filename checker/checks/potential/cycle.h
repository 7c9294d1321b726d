/* The search for a cycle of replays that have stopped.
 *
 * A stopped replay waits for one other, so a search is one message that follows those waits. It
 * ends at a replay that has reached what is needed of it. Each replay on its way that would rather
 * be the leader starts it anew, so it comes back only to the one leader of a cycle, which passes
 * its send. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_CYCLE_H
#define VT_CHECKER_CHECKS_POTENTIAL_CYCLE_H

#include "checker/checks/potential/replay.h"
#include "checker/engine/report/report.h"

enum {
    CHECKER_MOST_STOPS_SHOWN = 8,
    /* From this lag on, a search also follows sends whose messages have not been received yet. */
    CHECKER_PRESSING_LAG = 16384
};

/* Where one replay of a cycle has stopped. Its packed wait follows, then its packed request. */
struct checker_stop {
    int32_t rank, partner;
    struct checker_envelope envelope;
    uint16_t wait_size, request_size;
    uint32_t kind;
};

/* `stops` has the first few of a cycle of `length` replays. */
struct checker_cycle {
    const void *stops;
    size_t size;
    int length;
};

void checker_cycle_start(void);

/* Starts a search at a replay that has stopped. */
void checker_cycle_search(struct checker_replay *replay);

/* The receipt has come for a send that `is_in_cycle`. */
void checker_cycle_confirm(const struct checker_dependency *send);

/* For a send whose message had not been received when it was found in a cycle: whether it has been
 * since, and by the thread that had stopped. */
bool checker_cycle_is_confirmed(const struct checker_dependency *send);

/* explain.c */
struct checker_report *checker_cycle_report(struct checker_cycle cycle);

#endif
