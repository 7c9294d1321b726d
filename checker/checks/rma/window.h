/* What this process knows of a window. The caller holds the engine's lock, unless a function is a
 * handler or says otherwise. */
#ifndef VT_CHECKER_CHECKS_RMA_WINDOW_H
#define VT_CHECKER_CHECKS_RMA_WINDOW_H

#include "checker/checks/memory/memory.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/progress/meeting.h"
#include "checker/facts/memory/lifetime.h"
#include "checker/facts/order/accesses.h"
#include "util/map.h"

struct checker_operation;
struct checker_local_access;

/* One member's memory. */
struct checker_target {
    int64_t size, unit;
    int64_t excess; /* how much of `size` lies beyond the variable or the heap block */
    int64_t scalar_kind, scalar_size; /* what it is declared as, or 0 */
    int64_t is_probed;                /* see checker_arrival_probe() */
};

/* Calls of MPI_Win_post, or of MPI_Win_complete, between two members. */
struct checker_signals {
    struct checker_sync_counter given; /* counts ours */
    uint64_t heard, used;              /* theirs */
    int assertions;                    /* of the last that was heard */
    uint64_t *clock;                   /* likewise; or NULL */
    bool is_awaited; /* the peer is in the group of the epoch that they end or begin */
};

/* A member that this one has had dealings with. */
struct checker_peer {
    int rank;
    enum checker_lock_kind lock;
    struct checker_origin locked_at;
    uint64_t locked_mark;                /* of the replay, for an exclusive lock; or 0 */
    struct checker_sync_counter holding; /* open while others are told of the lock */
    uint64_t lock_notice;
    struct checker_signals posts, completions;

    bool is_misplaced; /* MPI does not reach its memory where that is */
    int64_t shift;     /* but so many bytes further on; 0 if that is unknown */

    struct checker_operation *pending; /* not complete here */
    struct checker_text unfinished;    /* records of accesses that are not complete there */
    bool has_read;                     /* since the last completion */
    uint64_t written_in;               /* 1 more than `fences` at the last write */
    struct vt_map reached;             /* of a dynamic window: the spans that it was asked about */
};

struct checker_window {
    struct checker_log log; /* of this member's memory; its identity is the window's */
    MPI_Win handle;
    struct checker_comm *members; /* or NULL: then nothing is exchanged */
    int rank, size;
    bool is_dynamic, is_shared;
    bool has_misplaced; /* some peer is */
    bool is_polled;     /* the program has called MPI_Win_sync */
    struct checker_origin made_at;

    int64_t base;
    struct checker_target own;
    struct checker_target *targets; /* NULL if all are like `own` */
    struct checker_lifetime lifetime;
    struct checker_exposure *exposures;
    struct checker_local_access *local; /* or NULL */

    uint64_t fences;
    int fence_assertions;
    bool is_fenced;            /* the last fence may have begun an epoch */
    bool has_fenced_operation; /* and an operation has made use of that */
    bool is_started, is_posted;
    int locks;
    struct checker_peer all; /* stands for MPI_Win_lock_all */
    struct checker_origin fenced_at, fenced_operation_at, started_at, posted_at;
    struct vt_map peers;
    size_t pending_count;
};

/* Hold no lock. NULL for a window that we never saw made. */
struct checker_window *checker_window_of(MPI_Win handle);

/* NULL if it has been freed. */
struct checker_window *checker_window_named(uint64_t identity);

struct checker_peer *checker_window_peer(struct checker_window *window, int rank);

/* for (size_t i = 0; (peer = checker_window_next_peer(window, &i));) */
struct checker_peer *checker_window_next_peer(const struct checker_window *window, size_t *cursor);

static inline int checker_peer_world_rank(const struct checker_window *window,
                                          const struct checker_peer *peer)
{
    return checker_comm_world_rank(window->members, peer->rank);
}

/* The lock under which this process reaches that member now. */
enum checker_lock_kind checker_window_lock_on(const struct checker_window *window, int rank);

/* Hold no lock. `call` has made the window, or is about to attach memory to it. */
void checker_window_made(const struct pmpi_call *call);
void checker_window_attach(struct checker_window *window, struct checker_span span);

/* Before MPI_Win_free, and after it with its result. */
void checker_window_retire(struct checker_window *window);
void checker_window_freed(struct checker_window *window, int code);

/* Memory of this process that is, or in a dynamic window ever was, part of a window. */
struct checker_exposure {
    struct checker_interval interval;
    struct checker_window *window;
    struct checker_exposure *next;
};

/* As checker_intervals_find(). */
bool checker_exposures_find(struct checker_span span,
                            bool (*visit)(struct checker_interval *exposure, void *context),
                            void *context);

void checker_windows_start(void);
void checker_windows_visit(void (*visit)(struct checker_window *window));

#endif
