/* Where time went, by function: one pass builds a call tree for each thread, and every view is
 * made from those trees without reading the trace again.
 * analyzer/profile/charge.h says who gets which time. Failed polls count as calls. */
#ifndef VT_ANALYZER_PROFILE_PROFILE_H
#define VT_ANALYZER_PROFILE_PROFILE_H

#include "analyzer/model/cursor.h"
#include "analyzer/model/selection.h"

enum function_grouping {
    BY_CLASS,
    BY_FUNCTION,
    BY_SITE
};

struct profile_row {
    struct party party;
    uint32_t function; /* by class: any one of the class */
    uint32_t site;     /* 0 unless grouped by site */
    uint32_t parent;   /* call graph: the caller's function, 0 at the top. Private otherwise. */
    uint32_t depth;    /* call tree only; 0 at the top */
    int64_t calls, self;
    int64_t total; /* a recursive call is not counted twice, except in the call tree */
};

typedef VT_ARRAY(struct profile_row) profile_rows;

struct thread_profile {
    profile_rows nodes; /* node 0 is the root; a parent comes before its children */
    int64_t overhead;
};

struct profile {
    const struct trace *trace;
    const struct selection *selection;
    struct thread_profile *threads; /* empty for those that another process reads */
};

struct profile profile_compute(struct trace *trace, const struct selection *selection);

/* The same, as a part of another pass, which must use the visitor. The profile stays in place. */
struct thread_visitor profile_begin(struct profile *profile, const struct trace *trace,
                                    const struct selection *selection);
void profile_release(struct profile *profile);

/* The whole team calls these. The caller frees the items of each view. Rows are ordered by party,
 * then by falling self time; in the tree each row is followed by its callees, by falling total
 * time. */
profile_rows profile_flat(const struct profile *profile, enum process_grouping processes,
                          enum function_grouping functions);
profile_rows profile_tree(const struct profile *profile, enum process_grouping processes,
                          enum function_grouping functions);
profile_rows profile_graph(const struct profile *profile, enum process_grouping processes,
                           enum function_grouping functions);

/* How one function's self time is spread over the parties. One that never calls it has 0. */
struct balance_row {
    struct profile_row sum;
    int64_t least, mean, most;
    struct party busiest;
};

typedef VT_ARRAY(struct balance_row) balance_rows;

/* Ordered by falling `most` - `mean`. */
balance_rows profile_balance(const struct profile *profile, enum process_grouping processes,
                             enum function_grouping functions);

#endif
