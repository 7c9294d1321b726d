/* The job's main loop, from those of its ranks. A step ends when its last rank has ended it. */
#ifndef VT_ANALYZER_ITERATIONS_MAIN_LOOP_H
#define VT_ANALYZER_ITERATIONS_MAIN_LOOP_H

#include "analyzer/iterations/loop_finder.h"

enum {
    MAIN_LOOP_TIMED_RANKS = 8 /* in a summary */
};

struct main_loop {
    struct thread_loop found; /* on the rank that stands for those with as many passes */
    bool is_region;
    bool is_in_interval; /* --start or --end leaves out a part of the run */
    uint32_t searched_ranks, agreeing_ranks;
    uint32_t timed_ranks; /* whose times the groups have */
    pass_groups groups;
};

/* The search of some threads, as a visitor of their events. */
struct loop_search {
    struct trace *trace;
    struct loop_query query;
    bool *ranks;
    struct searched_thread {
        struct loop_finder *finder;
        struct thread_loop loop;
        pass_groups groups;
    } * *threads; /* by index; NULL for one that is not searched */
};

/* It takes at most `most_ranks` of the selected ranks, evenly spread. The search stays in place. */
struct thread_visitor main_loop_begin(struct loop_search *search, struct trace *trace,
                                      struct loop_query query, uint32_t most_ranks);

/* Of the rank's threads that have a loop, the one whose loop takes longest; or NULL. */
const struct searched_thread *main_loop_thread_of(const struct loop_search *search, uint32_t rank);

/* The whole team calls it. The caller frees groups.items. */
struct main_loop main_loop_of(const struct loop_search *search);
void main_loop_release(struct loop_search *search);

/* The step in which that time lies, or -1 if there is none or it is not known. */
int64_t main_loop_step_at(const struct main_loop *loop, int64_t time);

/* "250 steps, counted by the call of halo in step (app.c:31)". The caller frees it. */
char *main_loop_describe(const struct trace *trace, const struct main_loop *loop);

#endif
