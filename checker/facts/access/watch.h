/* The program's own loads and stores, seen through the four watchpoints that each thread has.
 * Nothing is protected and no signal is sent, so the program is not disturbed. What a thread does
 * inside MPI is not seen. Where the system gives no watchpoints, the summary says so.
 * The caller holds the engine's lock. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_WATCH_H
#define VT_CHECKER_FACTS_ACCESS_WATCH_H

#include "checker/engine/report/stack.h"
#include "checker/facts/types/layout.h"

enum checker_watch_scope {
    CHECKER_OWN_THREAD,   /* the one that begins it; all while the watches are widened */
    CHECKER_ALL_THREADS,  /* of the program, also those that start later */
    CHECKER_OTHER_THREADS /* it borrows their watchpoints, and is meant to be brief */
};

/* Set the members up to `looked`, and zero the rest. It must stay in place until it is ended. */
struct checker_watch {
    int64_t address, size; /* cut down to the first 1, 2, 4 or 8 bytes, as their alignment allows */
    enum checker_watch_scope scope;
    bool gives_way; /* another may take its place, and so end it */
    bool sees_only_stores;
    /* Or empty. Optimised code loads whole vectors of which it uses a part. So a vector load that
     * may reach outside this span does not count if it is another thread's, or if it is taken apart
     * and the span is small. */
    struct checker_span object;
    /* Gets the first access since the last look, with its stack. It may end the watch. */
    void (*touched)(struct checker_watch *watch, const struct checker_stack *stack);
    /* Or NULL. Comes after that at each look: all accesses so far have been told. */
    void (*looked)(struct checker_watch *watch);

    bool is_on;
    int owner;
    const void *access;
    int doubt; /* for `touched`: 0, or the width of a vector of which only a part may be used */
};

/* False if there is no room. */
bool checker_watch_begin(struct checker_watch *watch);

/* Accepts a watch that has ended or never began. */
void checker_watch_end(struct checker_watch *watch);

/* Tells the watches of the accesses so far. */
void checker_watches_look(void);

/* Counts the reasons for which every watch is to see all threads. */
void checker_watches_widen(int change);
bool checker_watches_are_wide(void);

/* For the start and the end of each MPI call. Both look, and take the lock themselves. `poll` is
 * the return address of the call, if that was a test. */
void checker_watches_enter_mpi(void);
void checker_watches_leave_mpi(const void *poll);

void checker_watches_finish(void);

#endif
