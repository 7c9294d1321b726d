/* Sets the profiles of two traces side by side. Figures are means per rank, so the traces may
 * have different numbers of ranks. */
#ifndef VT_ANALYZER_SUMMARY_COMPARE_H
#define VT_ANALYZER_SUMMARY_COMPARE_H

#include "analyzer/model/selection.h"

enum compared {
    COMPARED_FUNCTIONS, /* self time */
    COMPARED_MESSAGES,  /* by size class */
    COMPARED_COLLECTIVES,
    COMPARED_CLASSES,
    COMPARED_KINDS
};

struct comparison_row {
    char *group, *name; /* a class and a function; "Messages" and a range of sizes */
    struct measure {
        double count, bytes;
        int64_t time;
    } sides[2];
};

/* All zeros is empty. */
struct comparison {
    VT_ARRAY(struct comparison_row) rows;
    struct {
        size_t ranks;
        int64_t runtime; /* as in analyzer/waits/efficiency.h */
        bool complete;   /* it ended normally, and no events are lost */
    } sides[2];
    struct vt_map positions;
};

/* Adds side 0, then side 1, after which rows are ordered by falling difference in time. */
void compare_add(struct comparison *comparison, int side, struct trace *trace,
                 const struct selection *selection, enum compared what);
void compare_release(struct comparison *comparison);

/* "B is 1.72 times as fast as A.", for the caller to free. NULL if a runtime is 0. */
char *compare_verdict(const struct comparison *comparison);

#endif
