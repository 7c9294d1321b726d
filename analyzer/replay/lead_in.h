/* Runs through the part of a thread that lies before an interval, and only counts what matching
 * needs to go on from there. That takes a small part of the time of a replay. */
#ifndef VT_ANALYZER_REPLAY_LEAD_IN_H
#define VT_ANALYZER_REPLAY_LEAD_IN_H

#include "analyzer/model/cursor.h"

/* It ends where the thread is outside MPI and its polling loops, with no request or epoch open.
 * All zeros is an empty one. */
struct lead_in {
    struct cursor_place end;   /* has its own copy of the items */
    struct leaf first_call;    /* the one that initialised MPI, or else the first; or function 0 */
    struct vt_map messages[2]; /* numbers of sends and of receives, by channel */
    struct vt_map collectives; /* 1 + the next number, by sequence */
    bool may_communicate, is_damaged; /* the thread, before the limit */
};

/* Whether a wait at `time` is for a sender or a receiver can depend on all that happened since its
 * call began. Returns when that was, for such a call of the thread, or else `time`. */
int64_t lead_in_limit(struct cursor *cursor, int64_t time);

/* The longest one that it finds before `limit`. It stops early at what it cannot count. */
struct lead_in lead_in_find(struct cursor *cursor, int64_t limit);

void lead_in_forget_counts(struct lead_in *lead_in);
void lead_in_release(struct lead_in *lead_in);

#endif
