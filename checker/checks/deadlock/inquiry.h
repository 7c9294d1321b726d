/* The search for a deadlock, which every blocked process leads for itself.
 *
 * It asks the ranks that it waits for, and those that they wait for, for a snapshot. Only a blocked
 * process answers, so silence means that a rank may still act. If the snapshots form a knot, and a
 * second round shows that none of its ranks has done anything meanwhile, then all were blocked at
 * one instant, and will stay so. One rank of the knot reports. The caller holds the lock. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_INQUIRY_H
#define VT_CHECKER_CHECKS_DEADLOCK_INQUIRY_H

#include "checker/engine/progress/snapshot.h"
#include "checker/engine/report/report.h"

/* The blocked process, as the inquiry sees it. */
struct checker_blocked_process {
    uint64_t activity; /* a new value starts a new inquiry */
    double waited;
    void (*describe)(struct checker_snapshot *snapshot);
};

void checker_inquiry_start(void);

/* Answers questions, and takes the next step if it is time. Call it only while blocked. */
void checker_inquiry_advance(const struct checker_blocked_process *self, double now);

/* Answers questions for a process that is not blocked: it computes between its polls. */
void checker_inquiry_tell_of_work(void);

#endif
