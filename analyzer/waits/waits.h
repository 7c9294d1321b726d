/* Who waited where and for whom, what caused it, and the critical path. One replay finds all.
 * docs/waits.md defines the terms. */
#ifndef VT_ANALYZER_WAITS_WAITS_H
#define VT_ANALYZER_WAITS_WAITS_H

#include "analyzer/waits/efficiency.h"
#include "analyzer/waits/last_call.h"

enum {
    SEVERAL_RANKS = -1,
    ROOT_CAUSES = 4
};

/* Somewhere a rank spends time: a region, an MPI call, or the User_Code before the call at `site`.
 */
struct place {
    uint32_t rank, function, site;
    int64_t calls, bytes; /* of an MPI call; `bytes` counts the operations that it ends */
    int64_t time;         /* spent there, without waits */
    bool never_returned;  /* the last call there */
    int64_t direct;       /* waits for this rank that it is to blame for */
    int64_t indirect;     /* waits that those led to */
    int64_t critical;     /* time on the critical path */
};

struct wait_row {
    enum wait_kind kind;
    uint32_t rank, function, site;
    int32_t cause_rank;  /* SEVERAL_RANKS if it is not known, or there are too many rows */
    uint32_t cause_site; /* without its callers */
    int64_t count, time, longest;
    uint32_t longest_thread; /* a position in trace->threads */
    int64_t longest_from, longest_to;
    /* The places most to blame, the first most of all. Beyond ROOT_CAUSES, times are estimates. */
    struct root_cause {
        uint32_t place;
        int64_t time;
    } roots[ROOT_CAUSES];
};

struct waits {
    VT_ARRAY(struct wait_row) rows; /* of the selected ranks, by falling time */
    VT_ARRAY(struct place) places;  /* of all ranks */
    int64_t critical_time;          /* the length of the critical path */
    uint32_t critical_thread;       /* where it ends, and when */
    int64_t critical_end;
    struct efficiency efficiency;
    struct last_calls last_calls; /* empty if the job ended normally */
};

/* `companion`, unless NULL, takes part in replay_run_timed(); it must leave operations' user fields
 * alone.
 */
struct waits waits_compute(struct trace *trace, const struct selection *selection,
                           const struct replay_visitor *companion);

struct wait;

/* Looks on while waits are computed. `wait` is called on a thread of its own, in the order in which
 * the calls that waited return. */
struct waits_observer {
    struct replay_visitor visitor; /* a second companion */
    void (*wait)(void *context, const struct wait *wait);
};

/* `observer` may be NULL. */
struct waits waits_observe(struct trace *trace, const struct selection *selection,
                           const struct replay_visitor *companion,
                           const struct waits_observer *observer);
void waits_release(struct waits *waits);

const char *waits_place_name(const struct trace *trace, const struct place *place);
const char *waits_place_class(const struct trace *trace, const struct place *place);

#endif
