/* A set of address intervals that finds those which meet a given one, in logarithmic time.
 * It allocates nothing, is not thread-safe and uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_INTERVALS_H
#define VT_CHECKER_FACTS_ACCESS_INTERVALS_H

#include <stdbool.h>
#include <stdint.h>

/* A node of a treap. Embed it, and set [low, high) before inserting it. A set is the pointer to its
 * root; NULL is the empty set. */
struct checker_interval {
    int64_t low, high;
    int64_t reach; /* the highest end in this subtree */
    uint64_t priority;
    struct checker_interval *parent, *children[2];
};

void checker_intervals_insert(struct checker_interval **root, struct checker_interval *interval);
void checker_intervals_remove(struct checker_interval **root, struct checker_interval *interval);

/* Calls `visit` for the intervals that meet [low, high) until it returns true, and says whether it
 * did. `visit` must not change the set. */
bool checker_intervals_find(struct checker_interval *root, int64_t low, int64_t high,
                            bool (*visit)(struct checker_interval *interval, void *context),
                            void *context);

#endif
