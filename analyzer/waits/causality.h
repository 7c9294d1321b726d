/* Follows a share's threads, and finds for each MPI call whose step it had to wait for, and when it
 * would have returned on a network without latency or limit. */
#ifndef VT_ANALYZER_WAITS_CAUSALITY_H
#define VT_ANALYZER_WAITS_CAUSALITY_H

#include "analyzer/waits/attribution.h"

const char *causality_wait_name(enum wait_kind kind);

/* What it is to wait for a retired operation; NEVER_RETURNED if its record does not tell. */
enum wait_kind causality_wait_for(const struct operation *operation);

enum call_role {
    ROLE_OTHER, /* not MPI */
    ROLE_NETWORK,
    ROLE_IO,
    ROLE_INIT,
    ROLE_FINALIZE
};

enum call_role causality_role_of(const struct function *function);

/* A thread's run lasts from the end of MPI_Init to the start of MPI_Finalize, as far as it is
 * selected. */
struct thread_run {
    bool uses_mpi, initialises;
    int64_t begin, end, ideal_end;
    int64_t computation, io, overhead;
    int64_t last_work; /* `end`, whatever is selected */
};

typedef VT_ARRAY(struct thread_run) thread_runs;

/* The state of one thread after its latest step. */
struct timeline {
    int64_t time, ideal;
    uint32_t depth;      /* of MPI calls */
    enum call_role role; /* of the outermost one */
    /* When all had arrived at its latest collective that needs everyone, and at the one before. */
    int64_t synced, synced_before;
    bool ended;

    /* These two are final after causality_finish(). */
    struct thread_run run;
    int64_t polling_since; /* if its process died while it waited in a polling loop; else -1 */

    struct {
        uint32_t function;
        int64_t from, to, busy;
    } polls;

    /* Private. */
    const struct timeline *leader; /* whose clock it follows until it calls MPI */
    const struct thread *thread;
    struct runner *runner; /* or NULL */
    int64_t plain_until; /* before this, a call of the network has nothing special to account for */
    bool only_leaves;    /* it has stopped at a step of which all is done but the edge */
    bool finished_some;
    int64_t since;  /* the latest start or end of an MPI call */
    int64_t needed; /* the ideal time before which it cannot return */
    int64_t polls_due, overhead_due;
    int64_t overhead_end;        /* of the latest */
    int64_t late_overhead;       /* since the open call began its operations; it follows the wait */
    int64_t bytes;               /* of the operations that the open call ends */
    struct wait_cause candidate; /* the last of the steps that the open call depends on */
};

/* It must be the first member of the share's `state`. */
struct causality {
    const struct trace *trace;
    const struct selection *selection;
    struct index_range threads;
    struct timeline *timelines;
    struct attribution *attribution; /* or NULL */

    /* The caller may set it. It is called after each timed event. */
    void (*observe)(struct causality *causality, uint32_t thread);

    uint8_t *roles; /* by function */
};

/* Only time in the selection's interval counts, and only that is made ideal. */
void causality_begin(struct causality *causality, const struct share *share,
                     const struct selection *selection, struct attribution *attribution);

static inline struct timeline *causality_timeline(const struct causality *causality,
                                                  uint32_t thread)
{
    return &causality->timelines[thread - causality->threads.first];
}

/* The share visitor's `follow` and `is_done`. */
const struct step *causality_follow(struct share *share, const struct step *step,
                                    const struct step *end);
bool causality_is_done(struct share *share);

/* Adds the run of each of its threads to the list. */
void causality_finish(struct causality *causality, thread_runs *runs);
void causality_release(struct causality *causality);

#endif
