/* Where each thread stood when a job died or hung, and whom it waited for. */
#ifndef VT_ANALYZER_WAITS_LAST_CALL_H
#define VT_ANALYZER_WAITS_LAST_CALL_H

#include "analyzer/model/rank_set.h"
#include "analyzer/waits/causality.h"

struct last_call {
    enum {
        LAST_CALL_NOWHERE, /* it made no MPI call, or its last events are lost */
        LAST_CALL_AFTER,   /* outside MPI; `call` is its last MPI call */
        LAST_CALL_POLLING,
        LAST_CALL_INSIDE
    } where;
    struct call call;
    int64_t since;   /* when `call` began, or the first of the polls that it belongs to */
    uint32_t region; /* the innermost other function that was open, or 0 */

    /* The operation that tells most about what held it up; `kind` is 0 if there is none. */
    enum stf_kind kind;
    uint32_t comm;
    int32_t peer;
    int64_t tag;
    enum wait_kind wait;
    struct rank_set awaited; /* who had not done their part */
    int relevance;           /* private */
};

struct last_calls {
    const struct trace *trace;
    struct last_call *threads;
};

/* The operations that never ended. All zeros is empty. */
struct open_operations {
    VT_ARRAY(struct open_operation) all;
    struct rank_set absent; /* from the collective that is being retired */
};

/* Prepares `last_calls` and returns the visitor of its events. Free `threads` in the end. */
struct thread_visitor last_calls_begin(struct last_calls *last_calls, const struct trace *trace);

/* For each operation that a share retires. */
void last_calls_note(struct open_operations *open, const struct trace *trace,
                     const struct operation *operation);

/* Both free the last list. The whole team calls the second, and each process gets the result. */
void last_calls_move(struct open_operations *to, struct open_operations *from);
void last_calls_end(struct last_calls *last_calls, struct open_operations *open);

/* Whether the thread was waiting for the operation that `last_call` describes. */
bool last_call_is_held_up(const struct trace *trace, const struct last_call *last_call);

/* The rank that did most to hold it up, or -1. */
int32_t last_call_cause(const struct trace *trace, const struct last_call *last_call);

/* "in MPI_Recv at ring.c:12, waiting for rank 1 (tag 7, COMM_WORLD)". The caller frees it. */
char *last_call_describe(const struct trace *trace, const struct last_call *last_call,
                         bool with_peer);

/* The ranks that others had awaited for a noticeable time, and that awaited nobody themselves. */
struct holders {
    struct rank_set ranks;
    int64_t longest_wait;
};

struct holders last_calls_find_holders(const struct last_calls *last_calls);

typedef VT_ARRAY(uint32_t) rank_list;

/* Ranks of which each waited for the next, and the last for the first; or none.
 * The caller frees the items. */
rank_list last_calls_find_circle(const struct last_calls *last_calls);

#endif
