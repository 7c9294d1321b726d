/* A few numbers that all ranks share through a file beside the trace, since a job that is stuck
 * cannot be reached through MPI. The file exists only while it holds a number other than 0. */
#ifndef VT_COLLECTOR_CORE_FAILURE_VOTES_H
#define VT_COLLECTOR_CORE_FAILURE_VOTES_H

#include "collector/core/files/plan.h"

struct vt_board {
    int64_t stuck;     /* ranks that have been in one call for DEADLOCK-TIMEOUT */
    int64_t round;     /* changes whenever one of them goes on */
    int64_t confirmed; /* ranks that were still stuck after all were, in this round */
    int64_t ready;     /* ranks that know that the job is to end */
    int64_t closed;    /* ranks whose trace is closed */
};

void vt_board_locate(const struct vt_trace_plan *plan);

/* Locks and reads the board. False on failure, of which the first is reported. */
bool vt_board_take(struct vt_board *board);

/* Writes and unlocks it. False if the numbers could not be written. */
bool vt_board_return(const struct vt_board *board);

#endif
