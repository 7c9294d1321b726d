/* A binomial tree of some of the ranks, in which each knows only its neighbours. A communicator of
 * their own would make MPI gather a list of all ranks in every process. */
#ifndef VT_PMPI_TREE_H
#define VT_PMPI_TREE_H

#include "pmpi/real.h"

#include <stdbool.h>

enum {
    PMPI_TREE_TAG = 100 /* other tags of `comm` are free */
};

struct pmpi_tree {
    MPI_Comm comm;
    int parent;       /* a rank; MPI_PROC_NULL at the root */
    int children[32]; /* the one with the largest subtree first */
    int child_count;
};

/* Collective over `comm`. The lowest member is the root. */
struct pmpi_tree pmpi_tree_build(MPI_Comm comm, bool is_member);

/* For the members. With `naps`, those that wait leave the core to others. */
void pmpi_tree_barrier(const struct pmpi_tree *tree, bool naps);
void pmpi_tree_broadcast(const struct pmpi_tree *tree, void *bytes, int size);

#endif
