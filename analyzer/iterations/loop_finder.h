/* Finds the passes of one thread's main loop, or of a region that the user names, in one forward
 * pass over its events. Its memory does not grow with the length of the run. */
#ifndef VT_ANALYZER_ITERATIONS_LOOP_FINDER_H
#define VT_ANALYZER_ITERATIONS_LOOP_FINDER_H

#include "analyzer/model/cursor.h"
#include "analyzer/model/selection.h"

/* Passes that follow each other. A loop of up to about 4,000 passes has a group for each. */
struct pass_group {
    int64_t first, count;
    int64_t start, end;
};

typedef VT_ARRAY(struct pass_group) pass_groups;

struct thread_loop {
    uint32_t thread;
    int64_t passes; /* 0 if there is no loop */
    int64_t span;
    uint32_t marker_site; /* for `complete_site` */
    /* What is called once in each pass: the level of the call, and an MPI function, a region or the
     * level below. */
    uint32_t site, function, callee;
    size_t group_count;
};

struct loop_query {
    const struct selection *selection;
    bool complete;          /* a group for each pass of a region, */
    uint32_t complete_site; /* or of the loop that an earlier search has found there */
};

struct loop_finder *loop_finder_begin(const struct cursor *cursor, struct loop_query query);

/* As in a thread visitor whose state is the finder. */
void loop_finder_event(void *state, const struct event *event);
void loop_finder_leaves(void *state, const struct leaf *leaves, size_t count);

/* Frees the finder, and adds the loop's groups to the list. */
struct thread_loop loop_finder_end(struct loop_finder *finder, pass_groups *groups);

/* All of these, with a cursor that has not moved yet. */
struct thread_loop loop_finder_run(struct cursor *cursor, struct loop_query query,
                                   pass_groups *groups);

/* Whether a name, with or without its parameters, or a pattern stands for the function. */
bool loop_finder_names(const char *region, const struct function *function);

#endif
