/* The wait-for graph that a set of snapshots draws, and the reports that come of it.
 *
 *   rank (one of) -> its threads' waits (all or one of) -> their needs -> ranks */
#ifndef VT_CHECKER_CHECKS_DEADLOCK_WAIT_GRAPH_H
#define VT_CHECKER_CHECKS_DEADLOCK_WAIT_GRAPH_H

#include "checker/checks/deadlock/graph.h"
#include "checker/engine/progress/snapshot.h"
#include "checker/engine/report/report.h"

struct checker_graph_rank {
    int rank;
    const struct checker_snapshot *snapshot; /* NULL if the rank is not known to be blocked */
    uint32_t node;
    uint32_t first_node; /* fact i of the snapshot, if a wait or a need, is node first_node + i */
};

/* Zero it, and set the first two members. */
struct checker_wait_graph {
    const struct checker_snapshot *(*snapshot_of)(void *context, int rank);
    void *context;
    struct checker_graph graph;
    VT_ARRAY(struct checker_graph_rank)
    members;                /* the ranks reached; the first is where we began */
    struct vt_map numbers;  /* by rank: an index into `members`, plus 1 */
    struct vt_map meetings; /* nodes that all in a meeting share, plus 1 */
};

/* Draws all that `rank` waits for. False without memory. */
bool checker_wait_graph_draw(struct checker_wait_graph *waits, int rank);

void checker_wait_graph_clear(struct checker_wait_graph *waits);

/* How many of the snapshot's facts, from the first on, are waits, needs and their members. */
size_t checker_wait_graph_needs_end(const struct checker_snapshot *snapshot);

static inline bool checker_wait_graph_in_knot(const struct checker_wait_graph *waits, size_t node)
{
    return waits->graph.nodes.items[node].in_knot;
}

/* The doubts that had to be dismissed for the knot that is marked in the graph. */
unsigned checker_wait_graph_doubts(const struct checker_wait_graph *waits);

/* Whether the first rank could not go on if all other ranks that wait stayed as they are. The graph
 * is of no more use after this. */
bool checker_wait_graph_hinges_on_others(struct checker_wait_graph *waits);

/* Reports that knot, once the lock is released. */
void checker_wait_graph_report(const struct checker_wait_graph *waits);

/* A warning that the first rank has waited long, though for no knot. */
void checker_wait_graph_report_stall(struct checker_wait_graph *waits);

/* A warning that a call has waited long for something that is in no wait-for graph. */
struct checker_report *checker_report_unfollowed(const struct checker_origin *origin);

#endif
