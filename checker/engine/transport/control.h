/* The control channel's life, and its fast path. checker/engine/progress/progress.h has the rest.
 */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_CONTROL_H
#define VT_CHECKER_ENGINE_TRANSPORT_CONTROL_H

#include "checker/engine/progress/progress.h"

/* Both are collective. */
void checker_control_open(void);
void checker_control_close(void);

/* Both take in a frame if there is one, say whether they did, and need the lock. The first also
 * looks in MPI, if not every time; the second only looks in the mailbox, and costs one load. */
bool checker_control_step(void);
bool checker_control_glance(void);

/* The job is ending, and to make progress in MPI would do harm: frames are no longer taken from it.
 */
void checker_control_avoid_mpi(void);

#endif
