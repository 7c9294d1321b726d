/* The state of the replays, for the files of this folder. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_REPLAY_H
#define VT_CHECKER_CHECKS_POTENTIAL_REPLAY_H

#include "checker/checks/potential/potential.h"

/* A mark has, from the top: the number of waits before it plus 1, the thread, and whether the next
 * wait is for the operation that was begun there. */
enum {
    CHECKER_MARK_BLOCKS = 1,
    CHECKER_MOST_REPLAYS = 64,
    CHECKER_MARK_STEP = 2 * CHECKER_MOST_REPLAYS
};

#define CHECKER_MARK_UNKNOWN UINT64_MAX

static inline int checker_mark_thread(checker_mark mark)
{
    return (int)(mark % CHECKER_MARK_STEP / 2);
}

static inline bool checker_mark_reaches(checker_mark reached, checker_mark needed)
{
    return reached / CHECKER_MARK_STEP >= needed / CHECKER_MARK_STEP;
}

struct checker_partner;

/* Tells a sender at which mark the receive of its message was begun, or a process at which mark an
 * event happened. */
struct checker_receipt {
    uint64_t number;
    checker_mark mark;
};

struct checker_dependency {
    struct checker_dependency *next; /* in its replay */
    struct checker_partner *partner; /* NULL until a receive is paired */
    checker_mark needs;              /* of the partner; unknown until a receipt or header tells */
    checker_mark begun, awaited;     /* our own marks */
    uint64_t number; /* of a send's message or an event; of a receive, its place among ours */
    int64_t bytes;
    struct checker_envelope envelope; /* what a receive asks for */
    int rank;                         /* the partner's */
    int source;                       /* of the message that a receive has got */
    int references;
    uint8_t kind;
    bool is_optional;
    bool has_asked;   /* the partner will tell when it is met */
    bool has_request; /* `origin` is another call than `wait` */
    bool is_in_cycle; /* it is to be reported, if its message is ever received */
    struct checker_dependency *older, *newer; /* among the receives from any source */
    struct checker_receipt receipt;           /* of a matched probe, as far as it is known */
    struct checker_origin wait, origin;
};

static inline bool checker_dependency_is_buffering(const struct checker_dependency *dependency)
{
    return dependency->kind == CHECKER_ON_BUFFERING ||
           dependency->kind == CHECKER_ON_PARTITIONED_RECEIVE;
}

/* Whether the replay is free to pass the wait. It stops there only to see whether there is a cycle.
 */
static inline bool checker_dependency_can_be_passed(const struct checker_dependency *dependency)
{
    return dependency->is_optional && checker_dependency_is_buffering(dependency);
}

/* Of the call that began the operation. */
static inline const struct checker_stack *
checker_dependency_stack(const struct checker_dependency *dependency)
{
    return dependency->has_request ? dependency->origin.stack : dependency->wait.stack;
}

/* The waits of one thread that have not been passed yet. */
struct checker_replay {
    struct checker_dependency *first, *last;
    checker_mark end;
    checker_mark goal; /* up to there it asks for news */
    struct checker_dependency *oldest_wildcard, *newest_wildcard;
    int hasty_searches; /* it has just been in a cycle, and so looks for the next ones at once */
    _Atomic bool is_taken;
};

extern struct checker_replay checker_replays[CHECKER_MOST_REPLAYS];
extern int checker_replay_count;

/* The calling thread's. NULL if the check is off, or there are too many threads. */
struct checker_replay *checker_replay_own(void);

static inline checker_mark checker_replay_reached(const struct checker_replay *replay)
{
    return replay->first ? replay->first->awaited : replay->end;
}

/* In waits. */
static inline uint64_t checker_replay_lag(const struct checker_replay *replay)
{
    return (replay->end - checker_replay_reached(replay)) / CHECKER_MARK_STEP;
}

/* Asks other processes for what the replay needs to reach `goal`, now and as it goes on. */
void checker_replay_pursue(struct checker_replay *replay, checker_mark goal);

/* Passes the first wait, as if its send was buffered; or all waits. */
void checker_replay_skip(struct checker_replay *replay);
void checker_replay_skip_all(struct checker_replay *replay);

/* From now on the sends with the stack of this one count as buffered. If its wait is optional, that
 * holds only for such waits. */
void checker_replay_exempt(const struct checker_dependency *send);

/* Sends the receipts that have not left yet. */
void checker_replay_flush(void);

void checker_replay_visit_partners(void (*visit)(int rank, void *context), void *context);

/* No more receipts or headers will come, so what lacks one is met. */
void checker_replay_close(void);

/* Some receives may be complete and not paired, and another process waits for their receipts. */
extern bool checker_replay_wants_pairing;

void checker_replay_start(void);

/* lag.c. Pursues the goal, and searches for a cycle now and then. Returns for how many seconds the
 * replay has stood still. */
double checker_lag_push(struct checker_replay *replay, checker_mark goal, double now);

#endif
