/* Matching must know at the start of a send or receive what the trace tells only at its end:
 * whether it takes place, and whom a wildcard hears from. A batch finds that out by reading on. For
 * a request that stays open too long for that, a scout reads the rank's blocks in advance, once,
 * and keeps the fates of such requests only. */
#ifndef VT_ANALYZER_REPLAY_SHARES_SCOUT_H
#define VT_ANALYZER_REPLAY_SHARES_SCOUT_H

#include "analyzer/model/cursor.h"

enum {
    SCOUT_DISTANCE = 256 /* events; an end that is nearer to its start is not kept */
};

struct fate {
    bool voided;
    int64_t peer, tag; /* of a wildcard */
};

/* One for each rank. Set `lock` and zero the rest. */
struct scout {
    pthread_mutex_t lock;

    /* Private. */
    bool has_skimmed, has_read, has_wildcards, has_voids;
    VT_ARRAY(struct fate) fates;
    struct vt_map positions;
};

static inline bool scout_is_voiding(int64_t outcome)
{
    return outcome == STF_CANCELLED || outcome == STF_FAILED;
}

/* Changes `*fate` if the operation of the cursor's thread has one that was kept. Returns whether
 * any operation of the rank is cancelled or fails. Thread-safe. */
bool scout_find(struct scout *scout, const struct cursor *cursor, uint64_t number, bool is_wildcard,
                struct fate *fate);
void scout_release(struct scout *scout);

#endif
