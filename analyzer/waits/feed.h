/* Carries a digest of the replay to a consumer on another core, in order and in batches. */
#ifndef VT_ANALYZER_WAITS_FEED_H
#define VT_ANALYZER_WAITS_FEED_H

#include "util/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum feed_type {
    FEED_ENTER, /* an MPI call at `function` and `site` begins; `amount` is 1 if it counts */
    FEED_LEAVE, /* it ends, with `amount` bytes; `function` and `site` are the MPI call around it */
    FEED_REGION,   /* `function` and `site` are now the innermost region, or 0 */
    FEED_ASIDE,    /* polls or overhead take `amount` of the time that follows */
    FEED_OVERHEAD, /* overhead inside an MPI call takes the next `amount` of time */
    FEED_CALLS,    /* `amount` failed polls */
    FEED_GAP,
    FEED_MARK,   /* the mark with the tag `site` stands for the thread's present */
    FEED_SYNCED, /* no wait will look further back than `time` */
    FEED_CAUSE,  /* `thread` at the tag `function` and at `site`; `time` is the wait's `met`, and
                    `amount` its `to` */
    FEED_WAIT,   /* for the cause before it, from `time` on; `function` is that of its polls */
    FEED_TEAM,   /* after a REGION: an enum feed_team, in the OpenMP construct at `function` and
                    `site` */
    FEED_RUN_START,
    FEED_RUN_END
};

enum feed_team {
    TEAM_NOTHING,
    TEAM_BEGIN, /* of a parallel region */
    TEAM_END,
    TEAM_ARRIVAL, /* at a barrier; again after each task that the thread runs there */
    TEAM_DEPARTURE
};

enum feed_aside {
    ASIDE_OTHER,
    ASIDE_FIRST_POLLS, /* of a loop that may turn out to be a wait */
    ASIDE_MORE_POLLS
};

struct feed_item {
    uint8_t type;
    uint8_t kind; /* of a wait; else an enum feed_aside or feed_team */
    bool flag; /* a wait is shown; an ENTER is nested; a call never returned; a REGION is in MPI */
    uint32_t thread, function, site;
    int64_t time, amount;
};

enum {
    FEED_BATCH = 1 << 12,
    FEED_BATCHES = 8
};

typedef void feed_consumer(void *context, const struct feed_item *items, size_t count);

/* Private. */
struct feed {
    struct feed_item *next, *end;
    struct feed_item *items;
    size_t counts[FEED_BATCHES];
    size_t produced, consumed;
    bool threaded, closed;
    feed_consumer *consume;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

struct feed *feed_open(feed_consumer *consume, void *context);
void feed_flush(struct feed *feed);

/* Frees the feed once everything has been consumed. */
void feed_close(struct feed *feed);

VT_INLINE void feed_put(struct feed *feed, struct feed_item item)
{
    *feed->next++ = item;
    if (VT_UNLIKELY(feed->next == feed->end))
        feed_flush(feed);
}

#endif
