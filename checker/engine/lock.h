/* The engine's lock. It guards datatypes, buffers, requests, messages and waits, and is held across
 * nonblocking MPI calls, so that a handle is never reused before its record is gone. It is
 * recursive, and costs two increments unless the job is threaded. */
#ifndef VT_CHECKER_ENGINE_LOCK_H
#define VT_CHECKER_ENGINE_LOCK_H

#include "checker/engine/job.h"
#include "util/compiler.h"

#include <assert.h>

struct checker_holder {
    unsigned depth;
    bool has_mutex;
    void (*after_unlock)(void); /* or NULL: runs once, when the lock is free again */
};

extern VT_THREAD_LOCAL struct checker_holder checker_holder;

void checker_lock_mutex(void);
void checker_unlock_fully(void);

/* Whether this thread holds it. */
static inline bool checker_is_locked(void)
{
    return checker_holder.depth > 0;
}

static inline int checker_lock(void)
{
    if (checker_holder.depth++ == 0 && checker_job.threaded)
        checker_lock_mutex();
    return 0;
}

static inline void checker_unlock(const int *unused)
{
    (void)unused;
    if (--checker_holder.depth == 0 && (checker_holder.has_mutex || checker_holder.after_unlock))
        checker_unlock_fully();
}

/* Holds the lock to the end of the block, also if an error handler of the program throws. */
#define CHECKER_LOCK_BLOCK() \
    const int checker_locked __attribute__((cleanup(checker_unlock), unused)) = checker_lock()

/* How many threads are queueing for the lock. */
int checker_lock_contenders(void);

/* What they sleep on. */
const void *checker_lock_address(void);

#endif
