/* Finds, for each MPI call, whose step it had to wait for, and when it would have returned on a
 * network without latency or limit. List its visitor before those that read the timelines. */
#ifndef VT_ANALYZER_WAITS_CAUSALITY_H
#define VT_ANALYZER_WAITS_CAUSALITY_H

#include "analyzer/model/selection.h"
#include "analyzer/replay/replay.h"
#include "analyzer/waits/feed.h"

#define PLACE_OVERHEAD UINT32_MAX /* as a function: VeriTrace's own work */

/* X(name, text). The first four are found by analyzer/waits/releases.c. */
#define WAIT_KINDS(X)                     \
    X(LATE_SENDER, "late_sender")         \
    X(LATE_POST, "late_post")             \
    X(EARLY_WAIT, "early_wait")           \
    X(LOCK_CONTENTION, "lock_contention") \
    X(LATE_RECEIVER, "late_receiver")     \
    X(WAIT_AT_BARRIER, "wait_at_barrier") \
    X(WAIT_AT_NXN, "wait_at_nxn")         \
    X(EARLY_REDUCE, "early_reduce")       \
    X(LATE_BROADCAST, "late_broadcast")   \
    X(EARLY_SCAN, "early_scan")           \
    X(WAIT_AT_CREATE, "wait_at_create")   \
    X(WAIT_AT_FENCE, "wait_at_fence")     \
    X(WAIT_AT_FREE, "wait_at_free")       \
    X(WAIT_AT_IO, "wait_at_io")           \
    X(NEVER_RETURNED, "never_returned")

#define AS_WAIT_KIND(name, text) name,
enum wait_kind {
    WAIT_KINDS(AS_WAIT_KIND) WAIT_KIND_COUNT,
    RELEASE_KINDS = LATE_RECEIVER
};
#undef AS_WAIT_KIND

const char *causality_wait_name(enum wait_kind kind);

/* What it is to wait for that operation; NEVER_RETURNED if its record does not tell. */
enum wait_kind causality_wait_for(const struct operation *operation);

/* The moment at which a thread started an operation. */
struct mark {
    const struct thread *thread; /* NULL for none */
    uint32_t site;
    uint32_t tag; /* tells it from all other marks that are in use */
    int64_t time, ideal, synced;
};

/* The last of the steps that the open call depends on. */
struct candidate {
    enum wait_kind kind;
    bool shown; /* by the selection's filter */
    struct mark cause;
};

enum call_role {
    ROLE_OTHER, /* not MPI */
    ROLE_NETWORK,
    ROLE_IO,
    ROLE_INIT,
    ROLE_FINALIZE
};

enum call_role causality_role_of(const struct function *function);

/* The state of one thread after its latest event. */
struct timeline {
    int64_t time, ideal;
    uint32_t depth;      /* of MPI calls */
    enum call_role role; /* of the outermost one */
    /* When all had arrived at its latest collective that needs everyone, and at the one before. */
    int64_t synced, synced_before;

    /* The run lasts from the end of MPI_Init to the start of MPI_Finalize, as far as it is
     * selected. The figures are final after causality_finish(). */
    bool uses_mpi, initialises, ended;
    int64_t begin, end, ideal_end;
    int64_t computation, io, overhead;
    int64_t last_work;     /* `end`, whatever is selected */
    int64_t polling_since; /* if its process died while it waited in a polling loop; else -1 */

    /* Private. */
    const struct timeline *leader; /* whose clock it follows until it calls MPI */
    bool finished_some;
    int64_t since;  /* the latest start or end of an MPI call */
    int64_t needed; /* the ideal time before which it cannot return */
    int64_t polls_due, overhead_due;
    int64_t overhead_end;  /* of the latest */
    int64_t late_overhead; /* since the open call began its operations; it follows the wait */
    int64_t bytes;         /* of the operations that the open call ends */
    struct candidate candidate;
    struct {
        uint32_t function;
        int64_t from, to, busy;
    } polls;
    const struct operation *probe;
    const struct operation *matching; /* the receive that the open MPI_Mprobe has begun */
    struct release {
        struct mark mark;
        uint32_t window;
    } releases[RELEASE_KINDS];
};

/* An access, exposure or lock epoch that is open towards one peer. */
struct epoch {
    const struct thread *thread;
    int32_t peer;
    enum stf_rma_sync type;
};

struct causality {
    const struct trace *trace;
    const struct selection *selection;
    struct timeline *timelines; /* by thread */
    struct feed *feed;          /* the caller may set it, to learn of the waits */
    uint8_t *roles;             /* by function */

    /* Private. */
    VT_ARRAY(struct mark) marks; /* by tag; the first tags are those of the releases */
    VT_ARRAY(uint32_t) free_marks;
    VT_ARRAY(struct epoch) * epochs; /* by window, oldest first */
    size_t probes;
    uint32_t mprobe; /* the function, or UINT32_MAX */
};

/* Only time in the selection's interval counts, and only that is made ideal. */
struct replay_visitor causality_begin(struct causality *causality, const struct trace *trace,
                                      const struct selection *selection);
void causality_finish(struct causality *causality);
void causality_release(struct causality *causality);

#endif
