/* The one lock of the collector, for everything but a thread's own block. Recursive. Never call
 * the dynamic loader while holding it: a library's constructor may be waiting to record. */
#ifndef VT_COLLECTOR_CORE_STREAMS_LOCK_H
#define VT_COLLECTOR_CORE_STREAMS_LOCK_H

#include <stdbool.h>

/* errno and FE_INEXACT are the same after the outermost vt_unlock() as before its vt_lock(), and
 * the thread cannot be cancelled in between. */
void vt_lock(void);
void vt_unlock(void);

/* For a signal handler, whose thread may have stopped in anything that the holder waits for. False
 * if the lock was not free within a second. */
bool vt_lock_briefly(void);

/* For assertions: whether some thread has it. */
bool vt_lock_is_held(void);

/* In the child of a fork() that was made with the lock held. */
void vt_lock_reset(void);

#endif
