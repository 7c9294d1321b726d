/* Explains a wait by comparing what the two threads did since they last met. Each activity in which
 * the late thread spent more time than the waiting one gets a share in proportion to that excess.
 * Waiting is such an activity, and passes its share on to whatever was blamed for it. */
#ifndef VT_ANALYZER_WAITS_BLAME_H
#define VT_ANALYZER_WAITS_BLAME_H

#include "analyzer/model/trace.h"
#include "util/must.h"

enum {
    ACTIVITY_WAITING = 0,
    MEETINGS = 32
};

struct wait {
    uint32_t thread, cause; /* positions in trace->threads */
    int64_t met;            /* when both last were in a collective that needs everyone */
    int64_t from, to;
    int64_t amount; /* less than `to` - `from` in a polling loop */
    int64_t unseen; /* the part of it before the late thread's first event */

    /* For observers. */
    uint32_t kind;           /* enum wait_kind */
    uint32_t function, site; /* of the call that waited */
    uint32_t cause_site;
};

/* `time` spent somewhere between `from` and `to`. */
struct stretch {
    int64_t from, to, time;
    uint32_t activity; /* equal in all threads that do the same thing */
    uint32_t place;    /* what is blamed for it */
};

/* What one thread did. Old stretches are merged or dropped. */
struct history {
    VT_ARRAY(struct stretch) stretches; /* by `to` */
    int64_t start;                      /* nothing is known before this */
    int64_t horizon;                    /* what ends before this may be dropped */
    struct meeting {
        uint32_t other;
        int64_t time;
    } meetings[MEETINGS]; /* the latest waits of one for the other, by other % MEETINGS */
};

struct share {
    uint32_t place;
    bool passed_on;
    int64_t time;
    double weight;
};

struct blamer {
    size_t threads;
    struct history *histories; /* by thread */
    size_t limit;              /* of stretches in a history */
    VT_ARRAY(struct share) shares;

    /* Private. */
    struct balance {
        int64_t late, waiting;
        uint64_t round;
    } * balances; /* by activity */
    uint64_t round;
    VT_ARRAY(uint32_t) positions; /* by place and by whether it is passed on */
};

void blamer_begin(struct blamer *blamer, size_t threads, size_t activities);
void blamer_release(struct blamer *blamer);

void blamer_compact(struct blamer *blamer, uint32_t thread);

VT_INLINE void blamer_record(struct blamer *blamer, uint32_t thread, struct stretch stretch)
{
    struct history *history = &blamer->histories[thread];
    if (VT_UNLIKELY(history->stretches.count >= blamer->limit))
        blamer_compact(blamer, thread);
    MUST_PUSH(&history->stretches, stretch);
}

/* Splits the wait into blamer->shares, whose times add up to its amount, and records it
 * in the thread's history. If the histories explain nothing, all goes to the place `fallback`,
 * as does the unseen part. `polling` is the activity of the polls that the wait may begin with. */
void blamer_explain(struct blamer *blamer, const struct wait *wait, uint32_t polling,
                    uint32_t fallback);

/* Instead of blamer_explain(): blames one place for all of the wait. */
void blamer_assign(struct blamer *blamer, const struct wait *wait, uint32_t place);

#endif
