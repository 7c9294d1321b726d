/* Whether the program's other threads can still act, as far as /proc tells. Uses no MPI type. */
#ifndef VT_CHECKER_DEADLOCK_THREADS_H
#define VT_CHECKER_DEADLOCK_THREADS_H

#include <stdbool.h>
#include <stdint.h>

/* Call them around MPI_Init: the threads that appear in between are MPI's, not the program's. */
void checker_threads_before_init(void);
void checker_threads_after_init(void);

struct checker_threads {
    /* Each sleeps with no time limit, on something that only this process can signal. */
    bool parked;
    uint64_t wakeups; /* if parked: changes whenever one of them runs */
    double cpu_seconds;
};

/* Looks at the program's threads, except those for whose id `is_waiting` holds. One that
 * queues for the mutex `lock`, which the caller has, is not parked. */
struct checker_threads checker_threads_survey(bool (*is_waiting)(int thread), const void *lock);

#endif
