/* The one thread of our own, for what must happen whatever the program is doing. It takes no
 * signals and makes no MPI calls. */
#ifndef VT_COLLECTOR_CORE_MONITOR_H
#define VT_COLLECTOR_CORE_MONITOR_H

#include <pthread.h>

/* Before the start: has `task` run with pauses of `seconds`. A task must not call vt_thread(), or
 * this thread would count as one of the program's. It records on a track. */
void vt_monitor_add(void (*task)(void), double seconds);

/* For a task that is running: changes its pauses. */
void vt_monitor_set_pause(double seconds);

/* After a stop, the same tasks go on. */
void vt_monitor_start(void);

/* Waits for the task that is running. */
void vt_monitor_stop(void);

/* Starts a thread that takes none of the program's signals. Returns 0 or an errno value. */
int vt_start_own_thread(pthread_t *started, void *(*run)(void *unused));

#endif
