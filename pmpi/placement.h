/* Who runs where. As MPI starts, the lowest rank of each node lists its members in the protocol
 * file, and tells each what it has in common with the others. */
#ifndef VT_PMPI_PLACEMENT_H
#define VT_PMPI_PLACEMENT_H

#include "collector/core/files/plan.h"
#include "pmpi/real.h"

struct pmpi_placement {
    MPI_Comm comm; /* of all ranks, or MPI_COMM_NULL; pmpi_clocks_start() takes it over */
    struct vt_node_position position;
    int node, node_count; /* nodes are numbered in the order of their lowest ranks */
    int clock_count;
    bool first_on_node, first_on_clock, first_with_counter_faults;
    bool any_threaded;
    bool all_may_wait; /* see pmpi_clocks_may_wait */

    /* Rank 0's settings, since all must follow the same. */
    bool synced_cluster;
    double sync_max_duration, sync_period;
    int64_t sync_max_messages;
};

/* Collective over MPI_COMM_WORLD. Exchanges nothing if the plan is to write no trace. */
struct pmpi_placement pmpi_placement_exchange(const struct vt_trace_plan *plan);

/* Where the ranks cannot communicate: there are no node numbers, and each is the first on its node.
 */
struct pmpi_placement pmpi_placement_alone(void);

#endif
