/* What a job is doing now, or was doing when it ended: each rank's state, whom it waits for, and
 * who holds up the job. */
#ifndef VT_ANALYZER_STATUS_STATUS_H
#define VT_ANALYZER_STATUS_STATUS_H

#include "analyzer/status/tail.h"

#define STATUS_SECOND INT64_C(1000000000)

enum status_state {
    STATUS_COMPUTING, /* outside MPI, whether it runs or not */
    STATUS_IN_MPI,
    STATUS_STOPPED, /* or it does not answer */
    STATUS_ENDED,
    STATUS_DEAD
};

/* The ranks that one operation waits for. Ranks that wait for the same ones share it. */
struct status_need {
    id_list ranks;   /* rising */
    bool needs_all;  /* any one of them can hold it up; else it takes all of them */
    bool is_certain; /* they have not done their part; else the operation may just be under way */
    bool is_weak;    /* shown only if there is nothing better */
    bool is_open;    /* something that is not listed may end it too */
};

struct status_rank {
    enum status_state state;
    bool is_silent;                    /* it should have answered, and has not */
    const struct thread_status *doing; /* the answer of the thread that stands for it, or NULL */
    bool has_active_threads;           /* beside the one in MPI; they might call MPI */
    bool has_working_thread;           /* one of them computes */
    bool is_untimed;   /* the trace lacks its latest calls, so `since` is too early */
    bool waits;        /* it was last seen waiting in MPI */
    uint32_t function; /* the MPI call that it is in; 0 if a filter hides it */
    uint32_t site;     /* of that call, or its stack, or that of its last call */
    bool has_stack;
    int64_t since, quiet_since, news;
    id_list needs;
    bool holds_up; /* others wait for it, and it waits for nobody */
    bool is_deadlocked;
};

enum status_verdict {
    VERDICT_ENDED,
    VERDICT_SILENT, /* every rank is stopped, or does not answer */
    VERDICT_DEADLOCKED,
    VERDICT_HELD_UP,
    VERDICT_CYCLE,   /* ranks wait for each other, but there is no proof that they always will */
    VERDICT_QUIET,   /* nobody communicates, and no few ranks are the cause */
    VERDICT_UNKNOWN, /* the same, but the trace leaves out calls */
    VERDICT_PROGRESSING
};

struct status {
    const struct trace *trace;
    enum status_verdict verdict;
    int64_t now;
    int64_t patience; /* a pause this long is not usual in this job */
    struct tail *tails;
    struct status_rank *ranks;
    VT_ARRAY(struct status_need) needs;
    id_list cycle;
    const char *doubt; /* why a cycle is no proof */

    /* Messages and other operations a second, by all ranks. Negative if that is not known. */
    double rate, earlier_rate;
    int64_t window; /* the time that `rate` is of */
};

/* With `whole`, reads all of a trace however long it is. */
struct status status_examine(struct trace *trace, bool whole);
void status_release(struct status *status);

/* Adds those that `rank` waits for to `awaited`, which has a flag for each rank. `seen` has one for
 * each need, and spares the work for those that an earlier call has added. */
void status_mark_awaited(const struct status *status, uint32_t rank, bool *awaited, bool *seen);

#endif
