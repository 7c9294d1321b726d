/* A call that never returned waits to the end of the trace, and so does a polling loop. Such waits
 * have no message to carry a mark, so process 0 explains them, from the ends of the threads. */
#ifndef VT_ANALYZER_WAITS_LAST_WAITS_H
#define VT_ANALYZER_WAITS_LAST_WAITS_H

#include "analyzer/waits/histories.h"
#include "analyzer/waits/last_call.h"

/* How a thread has ended. */
struct thread_end {
    uint64_t path;
    int64_t time, synced;
    bool finalized; /* then `final_path` counts */
    uint64_t final_path;
    struct stay stay, final_stay;

    /* Its last wait, if `amount` is above 0. */
    int64_t from, amount;
    struct place_key place;
    uint32_t cause; /* a thread; itself if none is known */
    uint32_t poll_function;
    bool polled;
};

typedef VT_ARRAY(struct thread_stretch) thread_stretches;

/* Of this process's shares. All zeros is empty. */
struct last_waits {
    VT_ARRAY(struct thread_end) ends; /* by thread */
    thread_stretches stretches, polls;
};

/* For each share in turn, after causality_finish(). `last_calls` is empty after a normal end. */
void last_waits_add_ends(struct last_waits *waits, const struct causality *causality,
                         const struct last_calls *last_calls);

/* The whole team calls it. Gives the ends of all threads to process 0, and to the others too if
 * there is any last wait. Returns whether there is. */
bool last_waits_share_ends(struct last_waits *waits, const struct vt_team *team);

/* For each share, if there is any. */
void last_waits_add_histories(struct last_waits *waits, const struct attribution *attribution);

/* The whole team calls it. On process 0, counts them in `all`, which has the results so far and a
 * runner for each thread, and brings the ends' paths up to date. */
void last_waits_count(struct last_waits *waits, struct attribution *all,
                      const struct last_calls *last_calls);

void last_waits_release(struct last_waits *waits);

#endif
