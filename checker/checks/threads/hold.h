/* Holds a thread back at the start of an MPI call, while the program's other threads can still run.
 *
 * Programs order their threads in ways that cannot be seen, such as atomics. So nothing is
 * inferred: a call may take any time, and what another thread does while this one is held is not
 * ordered with the call. Holding is bounded, and only the first calls from each stack are held,
 * with ever fewer later ones. Uses the engine's lock, which the caller must not have. */
#ifndef VT_CHECKER_CHECKS_THREADS_HOLD_H
#define VT_CHECKER_CHECKS_THREADS_HOLD_H

#include "checker/engine/report/origin.h"
#include "util/map.h"

struct checker_call_buffers;

/* Of threads that are held while no other can run, the one that waits least goes on first. */
enum checker_patience {
    CHECKER_NOT_HELD,
    CHECKER_PASSES_ON, /* sends, and the starts of one-sided operations */
    CHECKER_LEARNS,    /* receives and waits; calls with handles that can be freed */
    CHECKER_MEETS,     /* collective calls, frees, and the receive of a probed message */
    CHECKER_COMPLETES  /* flushes and unlocks */
};

/* An MPI call that has not begun. Set the first three members and zero the rest. */
struct checker_hold {
    const struct pmpi_call *call;
    enum checker_patience patience;
    int thread;

    struct checker_origin origin;
    struct vt_map handles;                /* belongs to unordered.c */
    struct checker_call_buffers *buffers; /* or NULL */
    _Atomic bool is_over;                 /* a race has been found */

    struct checker_hold *next;
    uint64_t site, number;
    double limit; /* in seconds */
};

/* The calls that are held, under the engine's lock. */
extern struct checker_hold *checker_holds;

/* How many of them are in checker_hold_wait(). Any thread may read it. */
extern _Atomic int checker_holds_waiting;

/* Counts the call, and says whether to hold it. */
bool checker_hold_is_due(struct checker_hold *hold);

/* Adds it to checker_holds. The caller has the lock. */
void checker_hold_enter(struct checker_hold *hold);

/* Whether another thread can run. If so, the second waits until none can, time is up, or the hold
 * `is_over`; meanwhile all watches see all threads. */
bool checker_hold_is_useful(const struct checker_hold *hold);
void checker_hold_wait(struct checker_hold *hold);

void checker_hold_leave(struct checker_hold *hold);

#endif
