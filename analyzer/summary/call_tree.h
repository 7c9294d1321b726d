/* The profile's tree, with the levels of the recorded call paths between its calls and regions.
 * Where there are samples with paths, they move time from User_Code and from regions to the
 * routines that used the CPU. All self times still add up to the same. */
#ifndef VT_ANALYZER_SUMMARY_CALL_TREE_H
#define VT_ANALYZER_SUMMARY_CALL_TREE_H

#include "analyzer/profile/profile.h"
#include "analyzer/waits/waits.h"

struct call_tree_row {
    struct party party;
    uint32_t depth;
    uint32_t function; /* 0 for a level of a path, which has no `calls` */
    uint32_t site;     /* grouped by function: the first that was met */
    const char *name, *class_name;
    int64_t calls, self, total;
    int64_t waiting; /* the part of `total` */
};

typedef VT_ARRAY(struct call_tree_row) call_tree_rows;

struct call_tree_query {
    enum process_grouping processes;
    bool by_site;              /* a row for each line, instead of each routine */
    const struct waits *waits; /* for `waiting`, with BY_JOB; or NULL */
};

/* Each row is followed by its callees, by falling total time. Skipped levels are left out. The
 * whole team calls it, and the caller frees the items. */
call_tree_rows call_tree_of(struct trace *trace, const struct selection *selection,
                            const struct profile *profile, struct call_tree_query query);

#endif
