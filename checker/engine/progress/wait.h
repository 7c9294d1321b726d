/* The progress engine. Every blocking call of the checker waits here, and so keeps answering other
 * ranks and looking for deadlocks. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_WAIT_H
#define VT_CHECKER_ENGINE_PROGRESS_WAIT_H

#include "checker/engine/envelope.h"
#include "checker/engine/family.h"
#include "checker/engine/progress/snapshot.h"
#include "checker/engine/progress/wait_mode.h"
#include "checker/engine/report/report.h"

/* Start it first, so that it finishes last. Its finish() delivers all control messages and then
 * closes the channel. */
extern const struct checker_family checker_progress_family;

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

/* Polls until `done(context)`, which runs with no lock held. `meeting` may be NULL. Does not return
 * from a deadlock, and returns early once checker_job.unchecked is set. */
void checker_progress_wait(const struct pmpi_call *call, const struct checker_meeting *meeting,
                           bool (*done)(void *context), void *context);

/* A test or probe has found nothing. A loop of these counts as a wait, for
 * GLOBAL:DEADLOCK:NO_PROGRESS, unless the program computes in between. Call it with no lock held.
 */
void checker_wait_missed(struct checker_wait *wait);

/* Every wait calls this about once a millisecond, with no lock held. `waited` is how long that wait
 * has lasted, in seconds. It hears of a job that is ending, in which case it may not return. */
void checker_progress_poll(double waited);

/* From a family's start(): has that call `poll` too. */
void checker_progress_add_poll(void (*poll)(void));

/* A thread in a wait. All from `listed` on is the observer's, and only that is set at first. */
struct checker_waiter {
    struct checker_wait *wait;
    double since, last_tick;
    bool polling;
    bool listed;
    int thread;
    struct checker_waiter *next;
    struct checker_origin origin;
};

/* How the search for deadlocks follows the waits. Its family sets this when it starts. */
extern struct checker_wait_observer {
    /* About once a millisecond, with the engine's lock held. */
    void (*waiting)(struct checker_waiter *waiter, double now);
    /* The wait of a waiter that is `listed` is over. */
    void (*ended)(struct checker_waiter *waiter);
    /* As often as waiting(), for a thread that has made so many more tests, of so many requests, in
     * vain. Returns for how long the process has communicated nothing. */
    double (*polling)(struct checker_wait *wait, uint64_t calls, uint64_t requests);
} checker_wait_observer;

/* Count it up, under the lock, whenever the process starts or completes some communication. */
extern uint64_t checker_activity;

/* What checker/checks/p2p/ knows of messages. It sets the functions when it starts. */
struct checker_traffic {
    void (*catch_up)(void);                              /* before the needs are described */
    void (*describe)(struct checker_snapshot *snapshot); /* the TRAFFIC and STRAY facts */
    /* Whether that message's header is here, and fits no receive. */
    bool (*is_stray)(struct checker_envelope envelope, uint64_t number);
    /* Whether a header that fits is here, and is not paired. */
    bool (*has_unpaired)(struct checker_envelope envelope);
};

extern struct checker_traffic checker_traffic;

#endif
