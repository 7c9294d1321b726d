/* The replay that runs on many cores and machines. The ranks are split into shares of neighbours.
 * Each share is worked on by one thread at a time, and tells the others what they need by notices.
 * The trace passes through in windows of time:
 *
 *   read      Any worker decodes the next batch of steps of each thread, and shows the events to
 *             the thread visitors. The window ends where the first batch does.
 *   start     Each share makes operations of its steps. A send is copied to its receiver's share.
 *   match     Messages, collectives and epochs are matched, by their real times alone. Whoever may
 *             have waited for an operation of another share gets a copy of it.
 *   follow    The follower takes the steps of each rank in order. It leaves a mark where an
 *             operation starts. Where one finishes it gets the marks of its causes, or the rank
 *             stops until those are there. Rounds of notices go on until no rank can move.
 *
 * Invariants:
 * - The windows, and how far each rank has come when one ends, do not depend on the shares.
 * - A follower that learns of other ranks only through marks computes the same for any shares.
 * - Ranks that wait for each other in a circle, as a wrong clock or a damaged trace can make them,
 *   are freed one by one, the earliest first.
 *
 * Memory grows with the threads and the operations under way, not with the length of the trace. */
#ifndef VT_ANALYZER_REPLAY_SHARES_SHARES_H
#define VT_ANALYZER_REPLAY_SHARES_SHARES_H

#include "analyzer/model/cursor.h"
#include "analyzer/replay/shares/step.h"

#include <assert.h>

/* The follower's state where an operation starts. Of a collective, the largest `ideal` counts. */
struct mark {
    int64_t ideal, synced;
    uint64_t history, path;
    struct stay {
        int64_t since;
        int64_t from; /* a thread, or -1 */
    } stay;           /* of the path on this thread */
};

/* `is.partner`, `is.collective` and the user fields are valid only in `retired`. The `ordinal` of a
 * collective is a number that its members have in common. */
struct shared_operation {
    struct operation is;

    /* Private. */
    struct shared_operation *awaited; /* the other end, if this one may have waited for it */
    struct gathering *gathering;
    struct subscriber *subscribers; /* the copies that still need its mark */
    struct share_rank *waiters;
    uint64_t id; /* by which notices name it, or 0 */
    uint32_t holds;
    union {
        uint32_t home;     /* of a message, the rank that matches it */
        uint32_t position; /* of a collective, its rank in the communicator */
    };
    uint8_t need; /* and its enum collective_need */
    bool is_copy, marked, followed, silent;

    struct mark mark; /* for the follower to set */
};

enum cause_kind {
    CAUSE_SEND, /* of a receive or a probe */
    CAUSE_RECEIVE,
    CAUSE_ROOT,
    CAUSE_LOWER_RANK,
    CAUSE_LAST_MEMBER,
    CAUSE_WIN_POST,
    CAUSE_WIN_COMPLETE,
    CAUSE_WIN_UNLOCK
};

/* An operation whose start another one needed, or may have. It started no later than that one
 * finished, unless it is a send on another host's clock. */
struct cause {
    enum cause_kind kind;
    bool marked;   /* false in a circle: then `ideal` and the mark mean nothing */
    int64_t ideal; /* the largest of all the operations that it stands for */
    const struct shared_operation *operation;
};

struct causes {
    size_t count;
    struct cause items[2];
};

struct share {
    const struct trace *trace;
    uint32_t index, count; /* among those of the whole team */
    struct index_range ranks, threads;
    void *state; /* from the visitor's `begin` */
};

enum {
    EXPECTED_TURNS = 3
};

/* Any function but the first may be NULL. Calls for different shares run at once. */
struct share_visitor {
    void *context;
    void *(*begin)(void *context, struct share *share); /* in the order of the shares */

    /* As in analyzer/replay/replay.h, but in no order. Both ends of a message are retired by the
     * receiver's share. */
    void (*retired)(struct share *share, struct operation *operation);

    /* Takes steps of one rank, of which there is at least one, and returns the first that it could
     * not take yet, or `end`. It must call share_mark() for each STEP_START and share_pass() for
     * each STEP_FINISH. */
    const struct step *(*follow)(struct share *share, const struct step *step,
                                 const struct step *end);
    void (*notice)(struct share *share, uint32_t from, const void *data, size_t size);

    /* Between two windows. Returns whether the whole team should `pause`. */
    bool (*tidy)(struct share *share);
    /* Called once in each process, while no share runs. It may exchange data with the team. */
    void (*pause)(void *context);
    /* Whether nothing that began before the plan's `end` is left to be followed. */
    bool (*is_done)(struct share *share);
    /* The thread is likely to be followed in so many turns, from EXPECTED_TURNS down to 1, so its
     * state is worth fetching. */
    void (*expect)(struct share *share, uint32_t thread, int turns);
};

struct share_plan {
    const char *pass; /* for progress reports */
    struct share_visitor visitor;
    const struct thread_visitor *thread_visitors;
    size_t thread_visitor_count;

    /* What is over before this time may be skipped. Messages that lose an end so are not retired.
     */
    int64_t start;
    /* Reading stops once all that began before this time is over; 0 for never. The operations that
     * this cuts short are abandoned. */
    int64_t end;
    const bool *ranks;     /* unless NULL, the others need not be read */
    bool ignores_messages; /* they become no operations */
    bool is_serial;        /* one share in each process */
};

/* The whole team calls it. The shares are gone afterwards, but not their states. */
void shares_run(struct trace *trace, const struct share_plan *plan);

/* How work is split. It has no effect on results, but for the choice of whom to free in a circle
 * and for how finely old history is kept. Tests set small numbers. */
struct share_sizes {
    size_t fewest_ranks; /* in a share; with fewer, notices would cost more than they gain */
    size_t all_batches;  /* bytes of one batch of each thread, together */
    size_t least_batch;
    size_t cores; /* 0 for those that the process may use */

    /* For the follower: stretches in a thread's history, and pieces of a share's paths. */
    size_t most_history, most_pieces;
};

extern struct share_sizes shares_sizes;

/* The rest is for `follow` and `notice`. */

void share_publish_mark(struct share *share, struct shared_operation *operation);

/* Call it once operation->mark is set. */
VT_INLINE void share_mark(struct share *share, struct shared_operation *operation)
{
    operation->marked = true;
    if (operation->subscribers != NULL || operation->waiters != NULL ||
        operation->gathering != NULL)
        share_publish_mark(share, operation);
}

/* Private. */
void share_pass_other(struct share *share, struct shared_operation *operation);
void share_free(struct share *share, struct shared_operation *operation);

/* Whether the other end of a message can be a cause of this step. */
VT_INLINE bool share_may_have_awaited(const struct step *step)
{
    const struct shared_operation *operation = step->words->operation;
    return (operation->is.kind != STF_SEND && step->kind != STEP_TAKE) ||
           operation->awaited->is.started <= step->time;
}

VT_INLINE struct cause share_cause_of_message(const struct shared_operation *operation)
{
    const struct shared_operation *awaited = operation->awaited;
    return (struct cause){operation->is.kind == STF_SEND ? CAUSE_RECEIVE : CAUSE_SEND,
                          awaited->marked, awaited->mark.ideal, awaited};
}

/* Whether the step finishes a completed send or receive, whose only cause, if it has any, is marked
 * and is share_cause_of_message(). Then share_find_causes() need not be called. */
VT_INLINE bool share_is_plain_message(const struct step *step)
{
    const struct shared_operation *operation = step->words->operation;
    const struct operation *is = &operation->is;
    return step->kind == STEP_FINISH && is->outcome == STF_COMPLETED &&
           (is->kind == STF_SEND || (is->kind == STF_POST && !is->queued && !is->undescribed)) &&
           (operation->awaited == NULL ||
            (operation->awaited->marked && share_may_have_awaited(step)));
}

/* For a STEP_FINISH or STEP_TAKE. If it returns false, the follower must stop before that step. */
bool share_find_causes(struct share *share, const struct step *step, struct causes *causes);

/* With its last hold, the operation is retired and freed. */
VT_INLINE void share_let_go(struct share *share, struct shared_operation *operation)
{
    assert(operation->holds > 0);
    if (--operation->holds == 0)
        share_free(share, operation);
}

/* After this the operation and its causes may be gone. */
VT_INLINE void share_pass(struct share *share, const struct step *finish)
{
    struct shared_operation *operation = finish->words->operation;
    struct shared_operation *awaited = operation->awaited;
    assert(finish->kind == STEP_FINISH && operation->marked && !operation->followed);
    operation->followed = true;
    operation->awaited = NULL;
    if (awaited != NULL)
        share_let_go(share, awaited);
    else if (operation->is.kind != STF_SEND)
        share_pass_other(share, operation);
    share_let_go(share, operation);
}

/* Whether the ideal network too makes this send wait for its receive. */
VT_INLINE bool share_send_needs_receive(const struct operation *send)
{
    const int64_t rendezvous_bytes = 32768;
    return !(send->flags & STF_BUFFERED) &&
           (send->flags & STF_SYNCHRONOUS || send->sent >= rendezvous_bytes);
}

uint32_t share_of_rank(const struct share *share, uint32_t rank);
uint32_t share_process(const struct share *share, uint32_t index);

/* Returns room for a notice that the visitor of the share `to` gets in the next round. */
void *share_notify(struct share *share, uint32_t to, size_t size);

/* Lets a rank go on that `follow` has stopped for a reason of its own. */
void share_wake(struct share *share, uint32_t rank);

/* Calls `visit` for the mark of each operation or copy that the share has. */
void share_visit_marks(struct share *share, void (*visit)(void *context, const struct mark *mark),
                       void *context);

#endif
