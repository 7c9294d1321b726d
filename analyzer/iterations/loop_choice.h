/* Picks a thread's main loop: of the outermost loops, the one that takes longest. */
#ifndef VT_ANALYZER_ITERATIONS_LOOP_CHOICE_H
#define VT_ANALYZER_ITERATIONS_LOOP_CHOICE_H

#include "analyzer/iterations/visit_tree.h"

struct loop_choice {
    uint32_t marker;  /* the node that is visited once in each pass; 0 if there is no loop */
    bool marks_end;   /* a pass ends with that visit; else it begins with the code before it */
    uint32_t busiest; /* of the nodes that are visited as often, the one with the most calls */
    int64_t begin, end;
    int64_t first_call, end_call;
};

struct loop_choice loop_choice_of(const struct visit_tree *tree);

#endif
