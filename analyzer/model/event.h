/* One record of a thread, in the terms of the whole trace. */
#ifndef VT_ANALYZER_MODEL_EVENT_H
#define VT_ANALYZER_MODEL_EVENT_H

#include "analyzer/model/trace.h"
#include "stf/reader.h"

enum {
    /* A kind of event that no record has: events are missing before this one. */
    EVENT_GAP = 256
};

/* The keys of each kind, as in stf/records.h. A key that is named function, site, comm, window or
 * file there arrives as an id of the trace, and peer, member, root and target as world ranks.
 * Values named busy, span or duration arrive in nanoseconds. A counter is a position in
 * trace->counters, and a label, check or text one in trace->labels. That holds for new kinds too.
 */
union event_keys {
    int64_t at[STF_MAX_KEYS];
    struct {
        int64_t function, site, lane, colour;
    } item; /* ENTER and POLLS have the first two; PUSH has all */
    struct {
        int64_t comm, peer, tag, bytes, flags;
    } send;
    struct {
        int64_t comm, peer, tag, flags;
    } post; /* PROBE lacks `flags` */
    struct {
        int64_t owner, operation, comm, peer, tag, bytes;
    } recv;
    struct {
        int64_t owner, operation, result;
    } done; /* `result` is the outcome of a DONE and the bytes of an IO_SHORT */
    struct {
        int64_t comm, pattern, function, root, sent, received, flags, persistent;
    } collective;
    struct {
        int64_t window, access, target, sent, received, flags;
    } rma; /* RMA_SYNC has the first three, with its `sync` as `access` */
    struct {
        int64_t file, access, bytes, flags;
    } io;
    struct {
        int64_t check, severity, text;
    } report;
    struct {
        int64_t comm, record, member, peer, tag, function, site, for_all;
    } logged;
    struct {
        int64_t instruction, tid, state, label;
    } sample;
    struct {
        int64_t site, tid, cpu_ns;
    } sample_path;
};

enum {
    POLLS_COUNT,
    POLLS_BUSY,
    POLLS_SPAN
};

/* A call, region or range that is open. */
struct item {
    uint32_t function, site;
    bool is_range : 1;
    uint32_t depth : 31; /* how many were open when it began */
    uint32_t colour;
    int64_t lane;
    int64_t start;
    uint32_t outer_call;  /* 1 + the position of the call around it, or 0 */
    uint32_t outer_range; /* private */
    int64_t user[3];      /* for whoever reads the cursor; not initialised */
};

/* Every ENTER and PUSH gets its LEAVE or POP, made up if need be. */
enum item_end {
    ITEM_RETURNED,
    ITEM_UNFINISHED, /* still open when the process was last seen */
    ITEM_LOST        /* open where events go missing */
};

/* Valid, with all that it points to, until the cursor moves. */
struct event {
    int kind;     /* enum stf_kind or EVENT_GAP */
    int64_t time; /* of an untimed record: that of the last timed one */
    const union event_keys *keys;
    const int64_t *values;
    uint64_t operation;            /* the number of the thread's last operation */
    const struct stf_shape *shape; /* the record as it is stored; NULL if it was made up */

    /* What an ENTER, LEAVE, PUSH or POP opens or closes; else the innermost call, or NULL. */
    struct item *item;
    size_t position; /* of the item that opens or closes, among the open ones */
    enum item_end end;
};

/* A call that has returned, with no timed event between its start and its end. Most calls are. */
struct leaf {
    int64_t start, end;
    uint32_t function, site;
};

/* Made-up events count, and so do the calls and ranges of a damaged trace that lack a time. */
VT_INLINE bool event_is_timed(const struct event *event)
{
    return event->shape == NULL || event->shape->traits & STF_TIMED || event->kind == STF_ENTER ||
           event->kind == STF_LEAVE || event->kind == STF_PUSH || event->kind == STF_POP;
}

/* The operation that a RECV, DONE or IO_SHORT refers to. */
struct operation_ref {
    const struct thread *thread; /* NULL if it was not recorded */
    uint64_t number;
};

static inline struct operation_ref event_ref(const struct trace *trace, const struct thread *thread,
                                             const struct event *event)
{
    int64_t owner = event->keys->done.owner;
    uint64_t operation = (uint64_t)event->keys->done.operation;
    if (operation == 0)
        return (struct operation_ref){0};
    if (owner == 0)
        return (struct operation_ref){thread, event->operation + 1 - operation};
    return (struct operation_ref){trace_find_thread(trace, thread->rank, owner), operation};
}

#endif
