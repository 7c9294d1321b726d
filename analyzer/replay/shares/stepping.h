/* Makes steps of a thread's events, for analyzer/replay/shares/batch.c. */
#ifndef VT_ANALYZER_REPLAY_SHARES_STEPPING_H
#define VT_ANALYZER_REPLAY_SHARES_STEPPING_H

#include "analyzer/replay/shares/batch.h"

/* A send or receive whose fate is not known yet is undecided, and holds back the steps from it on.
 */
struct pending {
    uint64_t number, event;
    size_t offset;
    bool undecided, is_wildcard;
};

/* An operation that ends with the call that is open. */
struct ending {
    uint64_t number;
    int64_t bytes;
    int32_t thread;
    uint32_t depth;
    uint8_t outcome;
    bool is_receive, undescribed;
    bool is_started; /* its start is known to have been recorded */
    uint32_t comm;
    int64_t peer, tag;
};

struct visit {
    const struct thread_visitor *visitor;
    void *state;
};

struct batch_state {
    vt_bytes steps; /* those of the reader's batch, while it is read */
    vt_bytes held;  /* back, for the next batch */
    int64_t time;
    int64_t overhead_start, overhead_end; /* of the latest OVERHEAD */
    uint32_t rank, thread, depth, mpi_depth;
    bool has_no_voids, ignores_messages;
    uint64_t events, unnumbered;
    const bool *is_mpi;
    VT_ARRAY(struct pending) pending; /* the numbered starts among `steps` */
    size_t decided;                   /* the first few of those are known to be */
    VT_ARRAY(struct ending) endings;
    struct cursor cursor;
    size_t visit_count;
    struct visit visits[];
};

/* Takes at least one event, and more until the steps have that size. False at the end of the
 * thread. */
bool stepping_read_until(struct batch_state *state, size_t size);

void stepping_decide(struct batch_state *state, struct pending *pending, struct fate fate);

/* Adds a call that takes no time, and that no visitor sees. */
void stepping_add_call(struct batch_state *state, const struct leaf *first);

/* After the last event. */
void stepping_end(struct batch_state *state);

#endif
