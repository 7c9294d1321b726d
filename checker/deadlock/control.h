/* The control channel's life, and its fast path. checker/progress.h has the rest. */
#ifndef VT_CHECKER_DEADLOCK_CONTROL_H
#define VT_CHECKER_DEADLOCK_CONTROL_H

#include "checker/progress.h"

/* Both are collective. */
void checker_control_open(void);
void checker_control_close(void);

/* Makes progress in MPI, and takes in at most one frame; returns whether it did. Needs the lock. */
bool checker_control_step(void);

#endif
