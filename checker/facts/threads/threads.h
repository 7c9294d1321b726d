/* Whether the program's other threads can still act, as far as /proc tells. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_THREADS_THREADS_H
#define VT_CHECKER_FACTS_THREADS_THREADS_H

#include <stdbool.h>
#include <stdint.h>

/* Call them around a call that starts MPI. The threads that the call starts are MPI's; those that
 * other threads start meanwhile are the program's. */
void checker_threads_before_init(void);
void checker_threads_after_init(void);

/* Whether the thread with that id is neither MPI's nor ours. */
bool checker_thread_is_programs(int thread);

/* Visits those, the calling one too. `visit` may be NULL. Returns how many there are. */
int checker_threads_visit(void (*visit)(int thread));

/* False if the program has never called pthread_create(). It is cheap. */
bool checker_threads_are_several(void);

/* From now on each new thread of the program first calls `started`, unless that is NULL. */
void checker_threads_follow(void (*started)(void));

/* And before that it calls `delay`, with the function that it is to run. */
void checker_threads_delay(void (*delay)(const void *function));

/* Whether an OpenMP run time is known to have started the thread. */
bool checker_thread_is_of_openmp(int thread);

/* Whether a module of that name is an OpenMP run time. */
bool checker_is_openmp_runtime(const char *module);

enum checker_thread_state {
    CHECKER_THREAD_PARKED, /* it waits with no time limit for another thread of this process */
    CHECKER_THREAD_RUNNING,
    CHECKER_THREAD_TIMED,     /* it sleeps, or waits with a time limit */
    CHECKER_THREAD_IN_KERNEL, /* it waits for input, a signal or another process */
    CHECKER_THREAD_WAKEABLE,  /* as parked, but the handler of a signal that is due may wake it */
    CHECKER_THREAD_UNKNOWN
};

struct checker_thread {
    int id;
    enum checker_thread_state state;
    char name[16];
    const void *function; /* in which it started, or NULL */
};

enum {
    CHECKER_MOST_THREADS_NAMED = 4
};

struct checker_threads {
    bool parked;      /* all of them */
    uint64_t wakeups; /* if parked: changes whenever one of them runs */
    double cpu_seconds;
    int named_count;
    struct checker_thread named[CHECKER_MOST_THREADS_NAMED]; /* some that are not parked */
};

/* Looks at the program's threads, except those for whose id `is_waiting` holds. One that
 * queues for the mutex `lock`, which the caller has, is not parked. */
struct checker_threads checker_threads_survey(bool (*is_waiting)(int thread), const void *lock);

/* Tells the CPU time that polling takes from that of the program's work between the polls. All
 * zeros will do at first. */
struct checker_polls {
    uint64_t calls, requests; /* count them up */
    double since, cpu_seconds;
    long sleeps, preemptions;
};

/* Whether the calling thread, or with `whole_process` any, has computed between the polls since
 * this last had enough to go on. */
bool checker_polls_show_work(struct checker_polls *polls, bool whole_process, double now);

#endif
