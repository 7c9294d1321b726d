/* Pairs sends with receives and gathers collectives, for analyzer/replay/replay.c. */
#ifndef VT_ANALYZER_REPLAY_MATCHER_H
#define VT_ANALYZER_REPLAY_MATCHER_H

#include "analyzer/replay/replay.h"

/* A receive that has finished, and stays in its channel in case its send only seems to be later. */
struct early_receive {
    uint64_t channel;
    int64_t finished;
};

/* Set the first four fields and zero the rest. */
struct matcher {
    const struct trace *trace;
    const struct portion *portion;
    const struct replay_visitor *visitors;
    size_t visitor_count;

    struct vt_map channels;    /* to the last of a ring of unpaired sends, or of receives */
    struct vt_map collectives; /* that are under way */
    struct vt_map numbers;     /* to 1 + the number of a process's next collective or message */
    size_t queued;
    VT_ARRAY(int64_t) resumed;            /* by rank: the end of its last gap */
    VT_ARRAY(struct early_receive) early; /* oldest first */
    size_t early_expired;
    struct operation *spare;
};

#define MATCHER_TELL(matcher, callback, ...)                                  \
    for (const struct replay_visitor *visitor = (matcher)->visitors;          \
         visitor < (matcher)->visitors + (matcher)->visitor_count; visitor++) \
    visitor->callback != NULL ? visitor->callback(visitor->context, __VA_ARGS__) : (void)0

/* Not initialised. The matcher frees it after matcher_finish(). */
struct operation *matcher_allocate(struct matcher *matcher);

/* `persistent` is the key of a COLLECTIVE record. Only operations that agree in it match. */
void matcher_start(struct matcher *matcher, struct operation *operation, int64_t persistent);
void matcher_finish(struct matcher *matcher, struct operation *operation);

/* If `other` is an unfinished receive whose message would fit `receive`, which has none yet, the
 * two change places. Returns whether they did. */
bool matcher_trade(struct matcher *matcher, struct operation *receive, struct operation *other);

void matcher_set_number(struct matcher *matcher, uint32_t rank, uint32_t comm, int64_t number);

/* Takes the keys and the count of a SKIPPED record. */
void matcher_skip(struct matcher *matcher, uint32_t rank, const int64_t *keys, int64_t count);

/* Events of `rank` before `time` are missing. */
void matcher_note_gap(struct matcher *matcher, uint32_t rank, int64_t time);

/* Retires what is left. Every operation must have finished. */
void matcher_release(struct matcher *matcher);

#endif
