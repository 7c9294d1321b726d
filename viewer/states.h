/* A state is what a thread is in: a function, and the path of calls and ranges that led to it.
 * All threads share one table, which only grows. */
#ifndef VT_VIEWER_STATES_H
#define VT_VIEWER_STATES_H

#include "analyzer/profile/charge.h"

/* The first states. Each has no parent. */
enum {
    STATE_NONE = CHARGE_NOBODY,
    STATE_USER_CODE = CHARGE_USER_CODE,
    STATE_OVERHEAD = CHARGE_OVERHEAD,
    STATE_OTHERS = CHARGE_FIRST_FREE, /* several that are too brief to keep apart */
    FIRST_FREE_STATE
};

struct state {
    uint32_t parent; /* an earlier state */
    uint32_t function, colour;
};

struct states {
    pthread_mutex_t lock; /* hold it to read `all` */
    VT_ARRAY(struct state) all;
    struct vt_map positions;
};

/* STATE_OVERHEAD and STATE_OTHERS get the two function numbers after the trace's last. */
void states_begin(struct states *states, const struct trace *trace);
void states_release(struct states *states);

static inline uint64_t state_key(struct state state)
{
    return ((uint64_t)state.function << 32 | state.colour) + state.parent * VT_HASH_MULTIPLIER;
}

/* The number of the state, which is added if it is new. Thread-safe. */
uint32_t states_find(struct states *states, struct state state);

#endif
