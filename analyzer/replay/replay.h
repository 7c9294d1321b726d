/* Replays all threads in the order of time, and matches messages and collectives on the way.
 * Memory grows with the operations that are under way, not with the length of the trace.
 * Work that looks at one thread at a time is faster with cursors_run().
 *
 * Each operation is started, finished and retired, in that order:
 *
 *   event(ENTER)  started(op)  event(SEND)  ...  event(ENTER)  finished(op)  event(LEAVE)
 *
 * It is retired, and then freed, once its partner or all members of its collective have finished
 * too, or are known not to come. A receive never finishes before its send starts: where the clocks
 * of two hosts say so, the receiver's time is moved up. */
#ifndef VT_ANALYZER_REPLAY_REPLAY_H
#define VT_ANALYZER_REPLAY_REPLAY_H

#include "analyzer/replay/portion.h"

/* Any function may be NULL. */
struct replay_visitor {
    void *context;
    void (*event)(void *context, const struct cursor *cursor, const struct event *event);
    void (*started)(void *context, struct operation *operation);
    void (*finished)(void *context, struct operation *operation);
    /* Partners and members are still there: all of them are retired before any is freed. */
    void (*retired)(void *context, struct operation *operation);
};

struct replay_totals {
    uint64_t events;
    uint64_t stray_ends;
    uint32_t stray_rank; /* the first that has some */
    uint64_t moved_receives;
    int64_t furthest_move;
};

struct replay_totals replay_run(struct trace *trace, const char *pass,
                                const struct replay_visitor *visitors, size_t count);

/* Asked before each event, with its time. Once it returns true, all threads end where they stand.
 */
typedef bool replay_has_enough(void *context, int64_t time);

/* `has_enough` may be NULL. */
void replay_run_portion(struct trace *trace, const char *pass, const struct replay_visitor *visitor,
                        const struct portion *portion, replay_has_enough *has_enough);

#endif
