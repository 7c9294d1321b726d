/* Compares the fingerprints of one thread in two runs, in one pass and in bounded memory. The n-th
 * fingerprint on a path is compared with the n-th on the same path. */
#ifndef VT_ANALYZER_DIVERGE_DIFFERENCES_H
#define VT_ANALYZER_DIVERGE_DIFFERENCES_H

#include "analyzer/diverge/balance.h"

struct difference {
    enum difference_kind {
        DIFFERENT_DATA,
        DIFFERENT_FLOW, /* the runs make different calls; one of the two may be none */
        DIFFERENT_ORDER /* they complete different operations */
    } kind;
    uint32_t thread;
    struct fingerprint seen[2];
    struct counted_call agreed; /* the last call before it whose data was equal */
    struct counted_call
        reordered; /* a completion that went another way since its path last agreed */
    const struct thread *counterpart; /* of `thread`, in the other run; or NULL */
};

typedef VT_ARRAY(struct difference) difference_list;

struct differences {
    difference_list firsts; /* the first on each path, in the order found */
    /* The same of the wildcards that matched another message. Those that seem to have had an effect
     * are among the firsts too. */
    difference_list wildcards;
    uint64_t compared, differing, unread, on_device;
    VT_ARRAY(struct counted_call) unmatched[2]; /* one of each path that a run took more often */
    unsigned ignored;                           /* as in struct fingerprints */
    bool was_reordered;
    VT_ARRAY(struct first_put {
        int32_t target;
        int64_t time;
    })
    puts; /* that differ */
};

/* A reader without a cursor stands for a thread that made no calls. `is_cut` says that a run's
 * trace ends before its job did. With `only_global_results`, rounding is no difference. Nor is
 * what `balance`, which may be NULL, shows that another thread did. */
struct differences differences_find(struct fingerprints readers[2], const bool is_cut[2],
                                    const struct balance *balance);

/* How much their real numbers differ, as a part of their total magnitude. */
double differences_size(const struct fingerprint *a, const struct fingerprint *b);
bool differences_is_rounding(const struct fingerprint *a, const struct fingerprint *b);

#endif
