/* The state of one share, for the files of this folder. */
#ifndef VT_ANALYZER_REPLAY_SHARES_SHARE_H
#define VT_ANALYZER_REPLAY_SHARES_SHARE_H

#include "analyzer/replay/shares/batch.h"
#include "util/must.h"

struct share_site {
    uint32_t process;
    struct index_range ranks;
};

/* What all shares of a process read. It changes only between phases. */
struct share_common {
    const struct share_plan *plan;
    struct portion portion;
    uint32_t *shares;                  /* by rank */
    VT_ARRAY(struct share_site) sites; /* by share */
    bool *whole;                       /* by rank, as it was before the pass */
    bool has_stale_times; /* TIMER-SKIP: a receive may be stamped long before its send */
    bool lacks_events;
    int64_t horizon; /* the window ends before this time; INT64_MAX for the last one */
    int64_t earlier_horizon;
    uint64_t window; /* its number */
};

/* The notices, by the phase that takes them:
 *
 *   start    BATCH
 *   match    SEND, SEND_END, ROOT, TALLY, SYNC
 *   follow   RECEIVE, MEMBER, RELEASE, SUBSCRIBE, and in later rounds MARK and VISITOR */
enum notice_kind {
    NOTICE_BATCH,     /* steps from the process that has read them */
    NOTICE_SEND,      /* a copy, for the receiver */
    NOTICE_SEND_END,  /* that send has finished since */
    NOTICE_RECEIVE,   /* a copy, for the sender */
    NOTICE_ROOT,      /* a copy, for the other members */
    NOTICE_TALLY,     /* what a share's members of a collective have done in this window */
    NOTICE_MEMBER,    /* a copy of one of them */
    NOTICE_SYNC,      /* a window's synchronisation, for the share that keeps its epochs */
    NOTICE_RELEASE,   /* a copy, from that share for one who may have waited */
    NOTICE_SUBSCRIBE, /* from that share too: the copy needs the original's mark */
    NOTICE_MARK,
    NOTICE_VISITOR
};

struct notice {
    uint32_t size; /* of the words that follow, in bytes */
    uint32_t kind, from, to;
    int64_t words[];
};

/* An operation on its way to another share, where the pointers in `is` mean nothing. */
struct operation_copy {
    struct operation is;
    struct mark mark;
    uint32_t begin_thread, end_thread;
    uint32_t position;
    bool marked;
    uint64_t id;
    uint64_t purpose; /* depends on the notice */
};

struct mark_notice {
    uint64_t id; /* of the copy */
    struct mark mark;
};

struct subscriber {
    struct subscriber *next;
    uint32_t share;
    uint64_t id;
};

typedef VT_ARRAY(struct shared_operation *) operation_list;

enum {
    RECENT_REQUESTS = 16,
    CLEARED_AT_ONCE = 32,
    /* The operations and steps of thousands of ranks do not fit into the cache. */
    FETCHED_AHEAD = 6,
    FETCHED_STEP_BYTES = 384
};

struct share_thread {
    const struct thread *is;
    struct batch *batches, *last_batch, *used_batch;
    size_t position;                                  /* in the first batch */
    struct shared_operation *recent[RECENT_REQUESTS]; /* open operations, by number */
    uint64_t highest;
    struct vt_map requests;          /* those that had to make room */
    struct shared_operation *taking; /* the receive of the open matched probe */
    operation_list releases;         /* copies, oldest first */
};

enum rank_state {
    RANK_IDLE, /* out of steps, or stopped by the follower */
    RANK_READY,
    RANK_NEEDS_SEND, /* for a receive that has finished; the next window may bring it */
    RANK_NEEDS_MARK
};

struct share_rank {
    uint32_t rank;
    uint32_t open_threads;
    vt_bytes steps;
    size_t followed; /* bytes of them */
    enum rank_state state;
    bool is_freed;                /* from a circle, for its next step */
    struct share_rank **waits_in; /* the list that it is on */
    struct share_rank *next_waiter;

    uint64_t unrecorded; /* receives without a start so far */
    int64_t sync_ended;  /* its latest synchronisation of a window */

    /* For messages.c. */
    bool lists_sends, is_crowded, has_new_sends;
    size_t queued;
    int64_t resumed;      /* the end of its last gap */
    operation_list sends; /* with `lists_sends`, the unmatched ones to it, by time */
    size_t sorted_sends, taken_sends;
    operation_list matched; /* with several threads, the receives that may still trade messages */
};

/* What a rank's matching has to do, in the order of its steps. */
struct action {
    enum action_kind {
        ACTION_POST,
        ACTION_LOOK, /* a probe, or a receive that does not say what it got, has finished */
        ACTION_SKIP,
        ACTION_GAP
    } kind;
    uint32_t rank;
    union {
        struct shared_operation *operation;
        uint64_t channel;
    };
    int64_t number;
};

struct share_state {
    struct share is;
    const struct share_common *common;
    bool follows; /* there is a follower, so causes and marks are needed */
    void (*retired)(struct share *share, struct operation *operation); /* the visitor's */
    struct share_rank *ranks;
    struct share_thread *threads;

    /* share.c */
    operation_list spare; /* has room for all */
    VT_ARRAY(struct shared_operation *) slabs;
    const struct shared_operation *early; /* the last that was found to start before some time */
    struct vt_map copies, originals;      /* by id */
    uint64_t ids;
    vt_bytes inbox, outbox;

    /* operations.c, messages.c and collectives.c */
    size_t takers;         /* threads that are `taking` */
    struct vt_map numbers; /* to 1 + the number of a rank's next collective or message */
    operation_list departures, arrivals, expiring;
    VT_ARRAY(struct action) actions;
    struct vt_map channels; /* to the last of a ring of unpaired sends, or of receives */
    struct vt_map gatherings;
    VT_ARRAY(struct gathering *) changed, spare_gatherings;
    struct vt_map parties, positions; /* by communicator; by that and rank */

    /* epochs.c */
    uint64_t syncs;
    VT_ARRAY(struct sync) arbitration;
    struct vt_map epochs; /* by window */

    /* follow.c */
    VT_ARRAY(struct share_rank *) ready; /* has room for all */
    struct share_rank *running;
    size_t ranks_needing_marks;

    /* shares.c */
    bool wants_pause, is_done;
};

VT_INLINE struct share_state *share_state_of(const struct share *share)
{
    return (struct share_state *)share;
}

VT_INLINE bool share_has_rank(const struct share_state *share, uint32_t rank)
{
    return rank >= share->is.ranks.first && rank < share->is.ranks.end;
}

VT_INLINE struct share_rank *share_rank(const struct share_state *share, uint32_t rank)
{
    assert(share_has_rank(share, rank));
    return &share->ranks[rank - share->is.ranks.first];
}

VT_INLINE struct share_thread *share_thread(const struct share_state *share, uint32_t thread)
{
    assert(thread >= share->is.threads.first && thread < share->is.threads.end);
    return &share->threads[thread - share->is.threads.first];
}

VT_INLINE bool share_is_finished(const struct shared_operation *operation)
{
    return operation->is.outcome != OPERATION_UNDER_WAY;
}

void share_add_slab(struct share_state *share);

/* An operation that is under way, with one hold and otherwise zeros. Its mark is not initialised.
 */
VT_INLINE struct shared_operation *share_allocate(struct share_state *share, int64_t started)
{
    if (VT_UNLIKELY(share->spare.count <= FETCHED_AHEAD))
        share_add_slab(share);
    struct shared_operation *operation = share->spare.items[--share->spare.count];
    vt_prefetch(share->spare.items[share->spare.count - FETCHED_AHEAD], sizeof *operation);
    /* The compiler would clear all at once with a string instruction, which is slow to start. */
#pragma GCC unroll 16
    for (size_t at = 0; at < offsetof(struct shared_operation, mark); at += CLEARED_AT_ONCE)
        memset((char *)operation + at, 0,
               MIN(offsetof(struct shared_operation, mark) - at, CLEARED_AT_ONCE));
    operation->is.outcome = OPERATION_UNDER_WAY;
    operation->is.peer = STF_NONE;
    operation->holds = 1;
    operation->is.started = started;
    return operation;
}

VT_INLINE struct shared_operation *share_hold(struct shared_operation *operation)
{
    assert(operation->holds > 0);
    operation->holds++;
    return operation;
}

VT_INLINE void share_drop(struct share_state *share, struct shared_operation *operation)
{
    share_let_go(&share->is, operation);
}

/* Whether it has an operation that started before `time`, which must be the same in each call. */
bool share_has_earlier(struct share_state *share, int64_t time);

VT_INLINE uint64_t share_take_numbers(struct share_state *share, uint64_t key, uint64_t count)
{
    return portion_take_numbers(&share->common->portion, &share->numbers, key, count);
}

/* An id that no other share gives. */
uint64_t share_new_id(struct share_state *share);

/* Returns room for the words of a notice. */
void *share_post(struct share_state *share, enum notice_kind kind, uint32_t to, size_t size);

struct operation_copy share_copy_of(const struct shared_operation *operation, uint64_t id);

/* Has the operation's mark sent to the copy `id`, once there is one. */
void share_subscribe(struct shared_operation *operation, uint32_t to, uint64_t id);

/* Posts a copy, which will get the mark too. Returns its id. */
uint64_t share_post_copy(struct share_state *share, enum notice_kind kind, uint32_t to,
                         struct shared_operation *operation, uint64_t purpose);

/* The copy has one hold for the caller, and another until nothing more is to come for it. */
struct shared_operation *share_take_copy(struct share_state *share,
                                         const struct operation_copy *copy);
void share_close_copy(struct share_state *share, struct shared_operation *copy);

VT_INLINE void share_post_mark(struct share_state *share, uint32_t to, uint64_t id,
                               struct mark mark)
{
    struct mark_notice *notice = share_post(share, NOTICE_MARK, to, sizeof *notice);
    *notice = (struct mark_notice){id, mark};
}

VT_INLINE void share_make_ready(struct share_state *share, struct share_rank *rank)
{
    assert(rank->state != RANK_READY);
    rank->state = RANK_READY;
    share->ready.items[share->ready.count++] = rank;
}

VT_INLINE void share_wake_all(struct share_state *share, struct share_rank **waiters)
{
    for (struct share_rank *rank; (rank = *waiters) != NULL; *waiters = rank->next_waiter) {
        share->ranks_needing_marks--;
        share_make_ready(share, rank);
    }
}

void share_begin(struct share_state *share);
void share_release(struct share_state *share);

#endif
