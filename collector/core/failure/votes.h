/* A few numbers that all ranks share through a file beside the trace, since a job that is stuck
 * cannot be reached through MPI. The file exists only while it holds a number other than 0. */
#ifndef VT_COLLECTOR_CORE_FAILURE_VOTES_H
#define VT_COLLECTOR_CORE_FAILURE_VOTES_H

#include "collector/core/files/plan.h"

struct vt_votes {
    int64_t stuck;     /* ranks that have been in one call for DEADLOCK-TIMEOUT */
    int64_t round;     /* changes whenever one of them goes on */
    int64_t confirmed; /* ranks that were still stuck after all were, in this round */
    int64_t ready;     /* ranks that know that the job is to end */
    int64_t closed;    /* ranks whose trace is closed */
};

void vt_votes_locate(const struct vt_trace_plan *plan);

/* Locks and reads the votes. False on failure, of which the first is reported. */
bool vt_votes_lock(struct vt_votes *votes);

/* Writes and unlocks them. False if the numbers could not be written. */
bool vt_votes_unlock(const struct vt_votes *votes);

#endif
