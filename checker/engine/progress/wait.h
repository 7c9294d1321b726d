/* Waits, as the families that describe their own needs see them. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_WAIT_H
#define VT_CHECKER_ENGINE_PROGRESS_WAIT_H

#include "checker/engine/progress/snapshot.h"
#include "checker/engine/report/report.h"

struct checker_wait;

/* All but `done` run with the engine's lock held, and on any thread. */
struct checker_wait_methods {
    /* Tries to finish the call. It runs with no lock held. */
    bool (*done)(struct checker_wait *wait);

    /* Adds a fact for each need that is still open. With CHECKER_ONE_OF, one that is met counts. */
    void (*describe)(struct checker_wait *wait, struct checker_snapshot *snapshot);

    /* May be NULL. Another `seconds` have been spent waiting. */
    void (*charge)(struct checker_wait *wait, double seconds);

    /* MPI does not need the wait, so it ends once checker_job.unchecked is set. */
    bool only_checks;
};

/* Embed it, at the start of your own state. */
struct checker_wait {
    const struct checker_wait_methods *methods;
    const struct pmpi_call *call;
    enum checker_wait_mode mode;
};

/* Polls until the wait is done. */
void checker_wait_run(struct checker_wait *wait);

/* A test or probe has found nothing. A loop of these counts as a wait, for
 * GLOBAL:DEADLOCK:NO_PROGRESS, unless the program computes in between. Call it with no lock held.
 */
void checker_wait_missed(struct checker_wait *wait);

/* Count it up, under the lock, whenever the process starts or completes some communication. */
extern uint64_t checker_activity;

/* What checker/checks/p2p/ adds to a snapshot. It sets both functions when it starts. */
struct checker_traffic {
    void (*catch_up)(void);                              /* before the needs are described */
    void (*describe)(struct checker_snapshot *snapshot); /* the TRAFFIC and STRAY facts */
};

extern struct checker_traffic checker_traffic;

#endif
