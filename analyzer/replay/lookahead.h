/* Looks ahead for what matching must know when an operation starts, though the trace tells only
 * at its end: whether it takes place, and whom a wildcard receive hears from. */
#ifndef VT_ANALYZER_REPLAY_LOOKAHEAD_H
#define VT_ANALYZER_REPLAY_LOOKAHEAD_H

#include "analyzer/replay/portion.h"

struct envelope {
    int64_t peer, tag;
};

/* What becomes of one thread's operations. */
struct fates {
    struct vt_map voided;         /* the numbers of those that are cancelled or fail */
    VT_ARRAY(uint32_t) wildcards; /* for each wildcard POST, 1 + a position in `envelopes`, or 0 */
    VT_ARRAY(struct envelope) envelopes;

    /* Private. */
    struct vt_map envelope_positions;
    struct vt_map open_wildcards; /* from number to 1 + position in `wildcards` */
    bool ends_others;             /* the thread completes operations of other threads */
};

static inline bool lookahead_is_wildcard(const union event_keys *keys)
{
    return keys->post.peer == STF_ANY || keys->post.tag == STF_ANY;
}

/* One entry for each thread of the trace. */
struct fates *lookahead_run(struct trace *trace, const struct portion *portion);
void lookahead_release(const struct trace *trace, struct fates *fates);

#endif
