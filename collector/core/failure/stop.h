/* Ends a job from outside MPI, with a whole trace: when STOPFILE-NAME appears, or when all ranks
 * are stuck. Both add a task to the monitor. */
#ifndef VT_COLLECTOR_CORE_FAILURE_STOP_H
#define VT_COLLECTOR_CORE_FAILURE_STOP_H

#include "collector/core/files/plan.h"

void vt_stop_watch_file(const struct vt_trace_plan *plan, int rank, int world_size);

/* Both functions run on the monitor's thread. */
struct vt_stuck_watch {
    /* Whether the process has waited in MPI, and done nothing else, since the last call. */
    bool (*is_still_waiting)(void);
    void (*say_where)(void);
};

/* Call after vt_stop_watch_file(). */
void vt_stop_watch_ranks(const struct vt_stuck_watch *watch);

/* Once the monitor has stopped: takes back what this process has told the others. */
void vt_stop_withdraw(void);

#endif
