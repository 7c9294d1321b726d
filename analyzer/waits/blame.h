/* Explains a wait by comparing what the two threads did since they last met. Each activity in which
 * the late thread spent more time than the waiting one gets a part in proportion to that excess.
 * Waiting is such an activity, and passes its part on to whatever was blamed for it. */
#ifndef VT_ANALYZER_WAITS_BLAME_H
#define VT_ANALYZER_WAITS_BLAME_H

#include "analyzer/model/trace.h"
#include "util/must.h"

/* In an activity: it is waiting, for the thread in the other bits. */
#define ACTIVITY_WAITING (UINT32_C(1) << 31)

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

/* `time` spent somewhere between `from` and `to`. A negative one takes back an earlier one. A wait
 * with place 0 tells only that the two threads met at `from`. */
struct stretch {
    int64_t from, to, time;
    uint32_t activity; /* equal in all threads that do the same thing; not 0 */
    uint32_t place;    /* what is blamed for it */
};

/* What one thread did. It only grows, but for blame_compact(). All zeros is empty. */
struct history {
    VT_ARRAY(struct stretch) stretches; /* by `to` */
    uint64_t removed;                   /* stretches, by merging and dropping */
    uint64_t after_wait; /* no stretch from this position on is a wait for another thread */
    size_t merged;       /* the first few stand for many */
    int64_t start;       /* nothing is known before this */
    int64_t horizon;     /* what ends before this may be dropped */
};

/* A history up to some point. */
struct history_view {
    const struct stretch *stretches;
    size_t count;
    int64_t start;
};

struct blame_part {
    uint32_t place;
    bool passed_on;
    int64_t time;
    double weight;
};

struct place_note {
    uint64_t round;
    int64_t number;
};

struct blamer {
    size_t limit; /* of stretches in a history */
    VT_ARRAY(struct blame_part) parts;

    /* Private. */
    struct balance {
        int64_t late, waiting;
        uint64_t round;
    } * balances; /* by activity */
    uint64_t round;
    VT_ARRAY(struct place_note) notes; /* by place and by whether it is passed on */
};

/* `threads` is the number in the whole trace. */
void blame_begin(struct blamer *blamer, size_t threads, size_t activities);
void blame_release(struct blamer *blamer);

VT_INLINE void blame_record(struct history *history, struct stretch stretch)
{
    MUST_PUSH(&history->stretches, stretch);
}

/* Stands for the history as it is now. */
VT_INLINE uint64_t blame_position(const struct history *history)
{
    return history->removed + history->stretches.count;
}

VT_INLINE struct history_view blame_view(const struct history *history, uint64_t position)
{
    size_t count = position > history->removed ? (size_t)(position - history->removed) : 0;
    return (struct history_view){history->stretches.items, MAX(count, history->merged),
                                 history->start};
}

/* The part of a view that a wait needs if the two threads met at `time`, or later. */
struct history_view blame_view_since(struct history_view view, int64_t time);

/* Merges or drops the old stretches of a history that has too many. */
void blame_compact(struct blamer *blamer, struct history *history);

/* When the two threads last met, as far as the waiting one knows. */
int64_t blame_last_meeting(const struct history *own, const struct wait *wait);

/* Splits the wait into blamer->parts, whose times add up to its amount, and records it in `own`.
 * `met` is blame_last_meeting(). If the histories explain nothing, all goes to the place that
 * `fallback` returns, as does the unseen part. `polling` is the activity of the polls that the wait
 * may begin with. */
void blame_explain(struct blamer *blamer, struct history *own, const struct history_view *theirs,
                   const struct wait *wait, int64_t met, uint32_t polling,
                   uint32_t (*fallback)(void *context), void *context);

/* Instead of blame_explain(): blames one place for all of the wait. */
void blame_assign(struct blamer *blamer, struct history *own, const struct wait *wait,
                  uint32_t place);

#endif
