/* The control channel's life, and its fast path. checker/progress.h has the rest. */
#ifndef VT_CHECKER_DEADLOCK_CONTROL_H
#define VT_CHECKER_DEADLOCK_CONTROL_H

#include "checker/progress.h"

/* Both are collective. */
void checker_control_open(void);
void checker_control_close(void);

/* Both take in a frame if there is one, say whether they did, and need the lock. The first makes
 * progress in MPI if it finds none; the second only looks in the mailbox, and costs one load. */
bool checker_control_step(void);
bool checker_control_glance(void);

/* The bytes of the next message in the mailbox, if that is whole, in turn, and from that rank on
 * that topic; else NULL. Looks at an empty mailbox up to `glances` times. The message stays until
 * the second function drops it, or it is taken in. */
const void *checker_control_expect(int rank, enum checker_topic topic, int glances);
void checker_control_skip(int rank);

#endif
