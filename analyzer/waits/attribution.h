/* Attributes the waits of a share's threads to rows and causes; analyzer/waits/spending.h books the
 * rest of their time. analyzer/waits/causality.c tells both what happens, with times within the
 * selection's interval. */
#ifndef VT_ANALYZER_WAITS_ATTRIBUTION_H
#define VT_ANALYZER_WAITS_ATTRIBUTION_H

#include "analyzer/model/selection.h"
#include "analyzer/replay/shares/shares.h"
#include "analyzer/waits/blame.h"
#include "analyzer/waits/critical_path.h"
#include "analyzer/waits/wait_kind.h"

enum {
    SEVERAL_RANKS = -1,
    ROOT_CAUSES = 4,
    ACTIVITY_OVERHEAD = 1,
    FIRST_ACTIVITY = 2
};

struct wait_row {
    enum wait_kind kind;
    uint32_t rank, function, site;
    int32_t cause_rank;  /* SEVERAL_RANKS if it is not known, or the rank has too many rows */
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

typedef VT_ARRAY(struct wait_row) wait_rows;

/* The start of an operation, on a thread of any share, that a call may have waited for. */
struct wait_cause {
    const struct thread *thread; /* NULL for none */
    uint32_t site;
    enum wait_kind kind;
    bool shown;           /* by the selection's filter */
    bool marked;          /* else nothing is known of what led up to it */
    bool may_be_buffered; /* the send, of a late receiver */
    int64_t time;
    struct mark mark;
};

/* Time that a thread has spent in one place. */
struct place_time {
    uint32_t place;
    int64_t time;
};

struct overhead_span {
    int64_t from, to;
};

/* One thread. */
struct runner {
    const struct thread *thread;
    /* By function and site: the place, and in the upper half that of the User_Code before it. */
    struct vt_map places;
    int64_t time;        /* up to which everything is accounted for */
    int64_t phase_start; /* the end of the last MPI call */
    int64_t due;         /* polls and overhead, which are part of the time that follows */
    int64_t user_time;
    uint32_t region;              /* the place that gets the time outside MPI; 0 for User_Code */
    uint32_t call, call_activity; /* the place of the innermost MPI call */
    struct history history;
    uint64_t path;       /* the end of its chain of work */
    uint64_t final_path; /* at MPI_Finalize */
    struct stay stay, final_stay;
    bool finalized, in_call;
    uint32_t regions;                   /* the parallel ones that it is in */
    uint64_t barrier;                   /* the number of the last that it arrived at */
    VT_ARRAY(struct place_time) pieces; /* since its last MPI call */
    struct vt_map piece_positions;
    VT_ARRAY(struct place_time) polls;        /* of its latest polling loop */
    VT_ARRAY(struct overhead_span) overheads; /* in the open MPI call */

    /* The call that never returned; `last_place` is 0 if there is none. */
    uint32_t last_place;
    int64_t last_from, last_amount;
};

struct rank_notes {
    size_t rows;

    /* Its outermost OpenMP team. */
    struct runner *primary;
    uint64_t barrier; /* the number of the first that nobody has left */
    /* The last arrival at that one, and at the one before. */
    struct arrival {
        uint64_t path;
        int64_t time;
    } arrival, release;
};

struct attribution {
    const struct trace *trace;
    const struct selection *selection;
    struct share *share; /* NULL for the one that holds the results of all */
    struct index_range ranks, threads;
    void (*observe)(void *state, const struct wait *wait); /* or NULL */
    void *observer_state;

    struct places places;
    wait_rows rows;
    struct blamer blamer;
    struct paths paths;

    /* Private. */
    struct runner *runners;
    struct rank_notes *notes;
    struct vt_map row_positions;
    struct vt_map histories; /* parts of those of other shares, for this window */
};

/* Set the fields up to `observer_state` and `places` first. */
void attribution_begin(struct attribution *attribution);
void attribution_release(struct attribution *attribution);

/* Frees early what the results do not need. */
void attribution_release_runners(struct attribution *attribution);

VT_INLINE struct runner *attribution_runner(const struct attribution *attribution, uint32_t thread)
{
    return &attribution->runners[thread - attribution->threads.first];
}

VT_INLINE struct rank_notes *attribution_notes(const struct attribution *attribution, uint32_t rank)
{
    return &attribution->notes[rank - attribution->ranks.first];
}

/* What is equal in all threads that do the same thing. A function is the same activity from
 * wherever it is called. Pieces of User_Code have nothing but the call after them to tell them
 * apart. */
VT_INLINE uint32_t attribution_activity(const struct trace *trace, uint32_t function, uint32_t site)
{
    if (function == PLACE_OVERHEAD)
        return ACTIVITY_OVERHEAD;
    return FIRST_ACTIVITY +
           (function == FUNCTION_USER_CODE ? (uint32_t)trace->functions.count + site : function);
}

/* An MPI call that has waited ends, with the operations of so many bytes. The wait needs only
 * `met`, `from`, `to` and `amount`; `polling` is the function of the polls that it may begin with.
 * Returns false, having done nothing, if another share must first be asked; the rank is then woken
 * by its answer. */
bool attribution_leave_wait(struct attribution *attribution, struct runner *runner,
                            const struct step *step, int64_t time, int64_t bytes,
                            const struct wait_cause *cause, struct wait *wait, uint32_t polling);

/* The place that is blamed if nothing else explains a wait. It fits blame_explain(). */
struct attribution_fallback {
    struct attribution *attribution;
    uint32_t rank, site;
};

uint32_t attribution_fallback(void *fallback);

/* Enters a wait in `runner->call`, which the blamer has just explained, in the results. */
void attribution_publish(struct attribution *attribution, struct runner *runner, struct wait *wait,
                         int32_t cause_rank, bool shown);

/* Adds a row of another share, whose roots are places of this one. */
void attribution_add_row(struct attribution *attribution, const struct wait_row *row);

/* Adds to paths.held. */
void attribution_hold_paths(struct attribution *attribution);

#endif
