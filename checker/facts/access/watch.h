/* The program's own loads and stores, seen through the processor's four watchpoints. Nothing is
 * protected and no signal is sent, so the program is not disturbed. They see one thread: the first
 * to ask for one. The caller holds the engine's lock. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_WATCH_H
#define VT_CHECKER_FACTS_ACCESS_WATCH_H

#include "checker/engine/report/stack.h"

/* Set `address`, `size` and `touched`. It must stay in place until it is ended. */
struct checker_watch {
    int64_t address, size; /* cut down to the first 1, 2, 4 or 8 bytes, as their alignment allows */
    bool gives_way;        /* another may take its place, and so end it */
    /* Gets the first access between two MPI calls, at the start of the second. It may end the
     * watch. `stack` is that of the access. */
    void (*touched)(struct checker_watch *watch, const struct checker_stack *stack);
    bool is_on;
};

/* False if there is no room, or without watchpoints: on another processor than
 * x86-64, or where perf_event_open() is forbidden. */
bool checker_watch_begin(struct checker_watch *watch);

/* Accepts a watch that has ended or never began. */
void checker_watch_end(struct checker_watch *watch);

/* For the start and the end of each MPI call. Both take the lock themselves. `last_poll` is the
 * return address of the call before, if that was a test. */
void checker_watches_deliver(const void *last_poll);
void checker_watches_resume(void);

void checker_watches_finish(void);

/* Whether a load at `address` may be none of the program's doing. */
bool checker_load_may_be_innocent(const void *address, const void *last_poll);

#endif
