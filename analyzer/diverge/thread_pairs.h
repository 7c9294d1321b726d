/* Which thread of one run is which of the other. Threads start in any order, so they are known by
 * what they do. */
#ifndef VT_ANALYZER_DIVERGE_THREAD_PAIRS_H
#define VT_ANALYZER_DIVERGE_THREAD_PAIRS_H

#include "analyzer/diverge/differences.h"
#include "analyzer/diverge/path_keys.h"

struct thread_pair {
    uint32_t rank;
    const struct thread *threads[2]; /* one may be NULL */
    struct balance *balance;         /* NULL for a rank's only pair; its pairs share it */
    struct differences found;        /* left empty here */
};

typedef VT_ARRAY(struct thread_pair) thread_pairs;

/* Appends the pairs of the rank's threads that have fingerprints. */
void thread_pairs_add(thread_pairs *pairs, struct trace *const traces[2], uint32_t rank,
                      const struct path_keys *keys, const struct ignoring *ignoring);
void thread_pairs_release(thread_pairs *pairs);

#endif
