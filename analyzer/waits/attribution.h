/* Attributes the time of a share's threads to places, and their waits to rows and causes.
 * analyzer/waits/causality.c tells it what happens, with times within the selection's interval. */
#ifndef VT_ANALYZER_WAITS_ATTRIBUTION_H
#define VT_ANALYZER_WAITS_ATTRIBUTION_H

#include "analyzer/model/selection.h"
#include "analyzer/replay/shares/shares.h"
#include "analyzer/waits/blame.h"
#include "analyzer/waits/critical_path.h"
#include "analyzer/waits/wait_kind.h"

enum {
    SEVERAL_RANKS = -1,
    ROOT_CAUSES = 4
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
    struct vt_map places; /* of its rank, as far as this thread has been there */
    int64_t time;         /* up to which everything is accounted for */
    int64_t phase_start;  /* the end of the last MPI call */
    int64_t due;          /* polls and overhead, which are part of the time that follows */
    int64_t user_time;
    uint32_t region; /* the place that gets the time outside MPI; 0 for User_Code */
    uint32_t call;   /* the place of the innermost MPI call */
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

/* What is equal in all threads that do the same thing. */
uint32_t attribution_activity(const struct trace *trace, uint32_t function, uint32_t site);

/* An MPI call begins; `counts` unless that is outside the interval. */
void attribution_enter(struct attribution *attribution, const struct step *step, int64_t time,
                       bool is_nested, bool counts);

/* It ends, with the operations of so many bytes. */
void attribution_leave(struct attribution *attribution, const struct step *step, int64_t time,
                       int64_t bytes);

/* The same, for a call that has waited. The wait needs only `met`, `from`, `to` and `amount`;
 * `polling` is the function of the polls that it may begin with. Returns false, having done
 * nothing, if another share must first be asked; the rank is then woken by its answer. */
bool attribution_leave_wait(struct attribution *attribution, const struct step *step, int64_t time,
                            int64_t bytes, const struct wait_cause *cause, struct wait *wait,
                            uint32_t polling);

/* For the other timed steps. `begins_loop` is for STEP_POLLS. */
void attribution_take(struct attribution *attribution, const struct step *step, bool in_mpi,
                      bool begins_loop);

/* The end of MPI_Init. */
void attribution_start_run(struct attribution *attribution, uint32_t thread);

/* Brings the thread up to `time`, outside MPI. */
void attribution_end_thread(struct attribution *attribution, struct runner *runner, int64_t time);

void attribution_spend(struct attribution *attribution, struct runner *runner, uint32_t place,
                       int64_t from, int64_t time);

/* Up to `wanted` of the time in the latest polls was waiting. Takes that from their places, leaves
 * each one's part in runner->polls, and returns the sum. */
int64_t attribution_claim_polls(struct attribution *attribution, struct runner *runner,
                                int64_t wanted);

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
