/* Reads the events of one thread in order, with one block in memory. */
#ifndef VT_ANALYZER_MODEL_CURSOR_H
#define VT_ANALYZER_MODEL_CURSOR_H

#include "analyzer/model/bookmarks.h"
#include "analyzer/model/event.h"

enum {
    DEEPEST_NESTING = 1 << 20
};

/* A peer whose world rank has been looked up. */
struct known_peer {
    uint32_t comm; /* 0 in a free entry */
    int32_t peer, world_rank;
};

/* Somewhere between two records of a thread. */
struct cursor_place {
    size_t block;
    size_t position; /* in its column of shapes */
    int64_t time;
    const struct item *open;
    size_t open_count;
};

struct cursor {
    struct trace *trace;
    const struct thread *thread;
    struct event event;
    VT_ARRAY(struct item) open; /* oldest first */
    uint64_t stray_ends;        /* LEAVE and POP records that end nothing; they are skipped */
    struct bookmarks *marking;  /* if set before the first event, gets one for each block */

    /* Private. */
    struct stf_reader reader;
    const struct process *process;
    const struct timebase *timebase;
    size_t segment, next_block, end_block;
    struct time_segment line; /* a copy of that segment */
    uint64_t line_ticks;      /* how far it reaches */
    size_t call;              /* 1 + the position of the innermost open call, or 0 */
    enum {
        CURSOR_READING,
        CURSOR_BETWEEN_BLOCKS,
        CURSOR_AT_END
    } state;
    bool after_gap;
    bool is_resuming;
    struct cursor_place resumed;
    union event_keys made_up;
    struct known_peer peers[32];

    /* For analyzer/model/open_ranges.h. */
    struct vt_map lanes; /* to 1 + the position of the innermost range, among the first `indexed` */
    size_t indexed, holes;
};

/* Cursors that share `scratch` must be used by one thread of execution. */
void cursor_open(struct cursor *cursor, struct trace *trace, const struct thread *thread,
                 struct stf_scratch *scratch);
void cursor_close(struct cursor *cursor);

/* Before the first event: lets the cursor skip blocks that lie outside this interval. What is
 * open at either edge gets made-up events, so all within is as it was. A trace that has more than
 * MPI calls, and no bookmarks, is read from its beginning. */
void cursor_narrow(struct cursor *cursor, int64_t start, int64_t end);

/* Before the first event: starts at that block of the thread, as if nothing were open there. */
void cursor_start_at_block(struct cursor *cursor, size_t block);

/* The first block whose last event is after `time`, or else the last block. */
size_t cursor_block_beyond(const struct cursor *cursor, int64_t time);

/* After an event that was not made up. The items are valid until the cursor moves. */
struct cursor_place cursor_tell(struct cursor *cursor);

/* Before the first event: starts there, with made-up starts of what is open. The items must stay in
 * place. */
void cursor_seek(struct cursor *cursor, struct cursor_place place);

/* The `window` for the readers of a pass that has all of the process's threads open at once. */
size_t cursor_window(const struct trace *trace);

/* Skips the rest of the thread. What is open gets made-up ends. */
void cursor_stop(struct cursor *cursor);

/* The next event, or NULL after the last. Times never run backwards. Damage that is met on the
 * way becomes a note of the trace and an EVENT_GAP. */
struct event *cursor_next(struct cursor *cursor);

/* The kind of definition whose id a field holds, or 0. Keys count first, then values. */
enum stf_kind cursor_field_refers_to(enum stf_kind kind, unsigned field);

/* Calls `work` with a fresh cursor for each thread that this process reads, on all cores. The whole
 * team calls it. `pass` names the work in progress reports. */
void cursors_run(struct trace *trace, const char *pass,
                 void (*work)(struct cursor *cursor, void *context), void *context);

/* An analysis of one thread at a time that can share a pass with others. It gets the events for
 * which event_is_timed() holds, on any core, but most calls as leaves instead. Only one in a pass
 * may use the `user` words of items. */
struct thread_visitor {
    void *context;
    void *(*begin)(void *context, struct cursor *cursor); /* returns its state, or NULL to skip */
    void (*event)(void *state, const struct event *event);
    void (*leaves)(void *state, const struct leaf *leaves, size_t count); /* or NULL */
    void (*end)(void *state);
};

/* A pass of one visitor, which may skip blocks outside the interval. The whole team calls it. */
void cursors_visit(struct trace *trace, const char *pass, struct thread_visitor visitor,
                   int64_t start, int64_t end);

/* Starts the progress reports of a pass that does not use cursors_run(). */
void cursors_begin_pass(struct trace *trace, const char *pass);

/* For trace_open(): sets `first` and `last` of each thread; INT64_MAX and INT64_MIN if it has no
 * timed record. */
void cursors_find_time_ranges(struct trace *trace);

#endif
