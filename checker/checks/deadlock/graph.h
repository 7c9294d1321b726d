/* An AND/OR wait-for graph. Uses no MPI type. All zeros is the empty graph. */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_GRAPH_H
#define VT_CHECKER_CHECKS_DEADLOCK_GRAPH_H

#include "checker/engine/progress/wait_mode.h"
#include "util/array.h"

#include <stdint.h>

struct checker_node {
    enum checker_wait_mode mode;
    unsigned doubts; /* bits that name reasons why it might go on all the same */
    bool stuck;      /* set by checker_graph_solve() */
    bool in_knot;    /* set by checker_graph_knot() */
    uint32_t missing;
    uint32_t first_edge[2]; /* out and in; 0 for none, else an index plus 1 */
    bool reached[2];
};

struct checker_edge {
    uint32_t node[2]; /* to and from */
    uint32_t next[2];
};

struct checker_graph {
    VT_ARRAY(struct checker_node) nodes;
    VT_ARRAY(struct checker_edge) edges;
    VT_ARRAY(uint32_t) work;
    bool failed; /* memory ran out: the other functions do nothing, and no node may be read */
};

/* Returns the new node's index. */
uint32_t checker_graph_add(struct checker_graph *graph, enum checker_wait_mode mode,
                           unsigned doubts);
void checker_graph_link(struct checker_graph *graph, uint32_t waiter, uint32_t awaited);

/* Marks the nodes that can never go on, if the doubts in `dismissed` help none and any other doubt
 * lets its node go on. */
void checker_graph_solve(struct checker_graph *graph, unsigned dismissed);

/* Whether `node` is a cause rather than a victim: it is stuck, and every stuck node that it waits
 * for, however indirectly, waits for it too. If so, those nodes are marked as its knot. */
bool checker_graph_knot(struct checker_graph *graph, uint32_t node);

void checker_graph_clear(struct checker_graph *graph);

#endif
