/* Who waited where and for whom, what caused it, and the critical path. One replay finds all.
 * docs/waits.md defines the terms. */
#ifndef VT_ANALYZER_WAITS_WAITS_H
#define VT_ANALYZER_WAITS_WAITS_H

#include "analyzer/waits/efficiency.h"
#include "analyzer/waits/last_call.h"

struct waits {
    wait_rows rows;           /* of the selected ranks, by falling time */
    place_list places;        /* of all ranks */
    int64_t critical_time;    /* the length of the critical path, if that was asked for */
    uint32_t critical_thread; /* where it ends, and when */
    int64_t critical_end;
    struct path_steps steps;
    struct efficiency efficiency;
    struct last_calls last_calls; /* empty if the job ended normally */
};

/* Looks on while waits are computed. Any function may be NULL. With `begin`, each share has a state
 * of its own, and they run at once. Without, the state is `context`, and a process has one share.
 */
struct waits_observer {
    void *context;
    void *(*begin)(void *context, const struct share *share);
    void (*retired)(void *state, const struct operation *operation);
    /* A wait comes after those of its own thread before it, and after those that led up to it. */
    void (*wait)(void *state, const struct wait *wait);
};

/* What else is to be done in the same replay. All zeros is nothing. */
struct waits_extras {
    bool critical_path;
    struct waits_observer observer;
    const struct thread_visitor *visitors;
    size_t visitor_count;
    struct path_step_query steps; /* of the critical path */
};

/* The whole team calls it. `extras` may be NULL. */
struct waits waits_compute(struct trace *trace, const struct selection *selection,
                           const struct waits_extras *extras);
void waits_release(struct waits *waits);

const char *waits_place_name(const struct trace *trace, const struct place *place);
const char *waits_place_class(const struct trace *trace, const struct place *place);

#endif
