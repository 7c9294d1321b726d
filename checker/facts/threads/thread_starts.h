/* Who started each thread, and in which function. This part lives in libVTmc.so itself, whose
 * pthread_create() passes each call on. It notes nothing before the first call of by_mpi(). */
#ifndef VT_CHECKER_FACTS_THREADS_THREAD_STARTS_H
#define VT_CHECKER_FACTS_THREADS_THREAD_STARTS_H

#include <stdbool.h>

struct checker_thread_start {
    const void *function; /* NULL if the start was not seen */
    bool by_mpi;
};

struct checker_thread_starts {
    /* Says whether the threads that the calling one starts from now on are MPI's. Those that they
     * start in turn are too. */
    void (*by_mpi)(bool is_mpi);

    struct checker_thread_start (*find)(int thread);

    /* Whether a thread that is not MPI's has been started, or is about to be. */
    const _Atomic bool *has_started_any;

    /* Or NULL. Each such thread calls it first. */
    void (*_Atomic *on_start)(void);
};

extern const struct checker_thread_starts veritrace_thread_starts;

#endif
