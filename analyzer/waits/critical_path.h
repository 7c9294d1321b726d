/* The chains of work that lead up to each thread's present, as a tree of steps. A thread that has
 * waited continues the chain of the one it waited for, so at the end the chain of the last thread
 * is the critical path. Steps that nobody holds are dropped and unbranched runs are summed, which
 * bounds the memory. */
#ifndef VT_ANALYZER_WAITS_CRITICAL_PATH_H
#define VT_ANALYZER_WAITS_CRITICAL_PATH_H

#include "util/must.h"

struct step {
    uint32_t before; /* 0 at the start */
    uint32_t place;
    int64_t time;
};

/* Calls `visit` for every variable that holds a step. */
typedef void step_holders(void *holders, void (*visit)(void *context, uint32_t *step),
                          void *context);

struct paths {
    VT_ARRAY(struct step) steps; /* a step comes after the one before it; step 0 is a dummy */
    size_t limit;
};

void critical_path_begin(struct paths *paths);

/* Returns the new step. */
VT_INLINE uint32_t critical_path_extend(struct paths *paths, uint32_t before, uint32_t place,
                                        int64_t time)
{
    MUST_PUSH(&paths->steps, (struct step){before, place, time});
    return (uint32_t)paths->steps.count - 1;
}

/* Renumbers the steps. Call it when their count passes `limit`. */
void critical_path_compact(struct paths *paths, size_t place_count, step_holders *visit_all,
                           void *holders);

#endif
