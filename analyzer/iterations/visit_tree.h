/* Counts how often one thread comes to each level of its call paths. A visit of a level is a run of
 * MPI calls whose paths go through it, with no other call in between. Only a loop around a level
 * can bring the thread there twice, so the counts show the loops. */
#ifndef VT_ANALYZER_ITERATIONS_VISIT_TREE_H
#define VT_ANALYZER_ITERATIONS_VISIT_TREE_H

#include "analyzer/model/trace.h"

/* The gap before the visit `number`, counted from 0. */
struct visit_gap {
    int64_t number;
    int64_t left;  /* when the visit before it ended */
    int64_t begin; /* when the code that leads up to it began: the end of the call before it */
    bool pinned;   /* it borders an unusually long pass */
};

/* The gaps of all visits, or with many of them, those of every `stride`-th and the pinned ones. */
struct visit_history {
    int64_t count, stride;
    bool complete; /* set it to keep them all */
    struct visit_gap latest;
    VT_ARRAY(struct visit_gap) gaps;
};

void visit_history_add(struct visit_history *history, int64_t left, int64_t begin);

/* A level of a path, or below an innermost level the MPI call itself, of which each is a visit. */
struct visit_node {
    uint32_t site, function; /* `function` is 0 for a level */
    uint32_t parent, first_child, next_sibling;
    uint32_t root;
    bool on_path;
    bool closed; /* the levels below it are no longer counted */

    /* Calls are numbered from 0. */
    int64_t calls;
    int64_t first_call, latest_call, end_call; /* of the first and latest visit; after the latest */
    int64_t most_distance;                     /* in calls, between the starts of two visits */

    int64_t first_start; /* of its first call */
    int64_t second_lead; /* the time outside MPI before its second visit */
    int64_t left;
    struct visit_history history;
};

enum {
    /* Cut paths have a tree of their own, as they would seem to leave main(). */
    VISIT_ROOT,
    VISIT_CUT_ROOT,
    VISIT_ROOTS
};

struct visit_tree {
    const struct trace *trace;
    VT_ARRAY(struct visit_node) nodes;
    int64_t calls;
    int64_t first_end, latest_start, latest_end;
    uint32_t complete_site; /* the histories at this site are complete; it may be 0 */

    /* Private. */
    struct visit_position {
        uint32_t node;
        int64_t left, end_call;
    } positions[VISIT_ROOTS];
    struct visit_entry {
        uint32_t level; /* its node, or 0 */
        /* These hold until another node is closed. */
        uint32_t closings;
        uint32_t innermost;        /* its level, or the closed one above */
        uint32_t function, target; /* of the latest call */
    } * entries;                   /* by site */
    uint32_t closings;
};

void visit_tree_begin(struct visit_tree *tree, const struct trace *trace, int64_t time);

/* For each MPI call that has a site, and is not inside another. */
void visit_tree_add(struct visit_tree *tree, uint32_t function, uint32_t site, int64_t start,
                    int64_t end);

/* Ends the open visits. */
void visit_tree_finish(struct visit_tree *tree);
void visit_tree_release(struct visit_tree *tree);

/* Whether some call is made about once in each visit of the node. If none is, then its visits may
 * be runs of many passes, between which something else is called now and then. */
bool visit_tree_has_single_call(const struct visit_tree *tree, uint32_t node);

#endif
