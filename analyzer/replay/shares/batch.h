/* Reads the steps of one thread, a batch at a time. It needs nothing of other ranks. */
#ifndef VT_ANALYZER_REPLAY_SHARES_BATCH_H
#define VT_ANALYZER_REPLAY_SHARES_BATCH_H

#include "analyzer/replay/portion.h"
#include "analyzer/replay/shares/scout.h"
#include "analyzer/replay/shares/shares.h"

/* In a batch, the `function` and `site` of these steps are those of the call that they are in. */

/* The words of a STEP_START. A wildcard has been resolved. No other open operation of the thread
 * has the same `number`. */
struct batch_start {
    int64_t operation[offsetof(struct operation, begin) / sizeof(int64_t)]; /* its first fields */
    int64_t entered;
    int64_t persistent[]; /* only for a collective */
};

/* The words of a STEP_FINISH, whose `detail` is the outcome. */
struct batch_finish {
    uint64_t number;
    int64_t entered;
    int64_t bytes;  /* -1 unless a record gave them */
    int32_t thread; /* that started it; -1 if that was not recorded */
    bool is_receive, undescribed;

    /* Left out unless the start may be unknown, or there was overhead in the call. */
    struct batch_finish_rest {
        int64_t peer, tag;
        uint32_t comm;
        int64_t overhead_start, overhead;
    } rest[];
};

struct batch_source {
    struct trace *trace;
    const struct share_plan *plan;
    const struct portion *portion;
    const bool *is_mpi; /* by function */
};

struct batch {
    struct batch *next;
    vt_bytes steps;
};

/* Set the first five fields and zero the rest. It must then stay in place. */
struct batch_reader {
    const struct batch_source *source;
    const struct thread *thread;
    struct scout *scout; /* of its rank */
    size_t size;         /* of a batch, in bytes, about */
    size_t window;       /* as in struct stf_reader */

    struct batch *batch; /* what batch_read() fills; whoever takes it leaves a used one or NULL */
    bool is_full, is_over;
    int64_t reach; /* no later step is earlier than this; INT64_MAX after the last */
    int64_t earlier_reach;
    struct batch_state *state; /* private */
};

/* With `stops` the thread is treated as if it had no more events. */
void batch_read(struct batch_reader *reader, struct stf_scratch *scratch, bool stops);

/* Frees a list of batches. */
void batch_free(struct batch *batch);

#endif
