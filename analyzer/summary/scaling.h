/* How a program scales, from traces of it on different numbers of ranks. It keeps nothing of a
 * trace, so each may be closed before the next is opened. */
#ifndef VT_ANALYZER_SUMMARY_SCALING_H
#define VT_ANALYZER_SUMMARY_SCALING_H

#include "analyzer/waits/waits.h"

/* Ratios are against the first run, and NaN where there is nothing to measure. */
struct scaling_run {
    char *name;
    size_t added; /* how many runs were added before it */
    size_t ranks;
    struct efficiency efficiency; /* without its `ranks` */
    int64_t computation;          /* summed over ranks */
    double speedup;
    double scaling;             /* the speed-up over the ideal one */
    double computation_scaling; /* below 1, the ranks together compute more than they should */
};

/* An MPI call, a region, or the User_Code before a call. */
struct scaling_path {
    char *function, *routine, *short_routine, *path, *brief_path;
    bool is_user_code;
    VT_ARRAY(int64_t)
    times;        /* by scaling_run.added: the mean over ranks, or -1 if it is not there */
    int64_t lost; /* in the last run, against ideal scaling */
};

/* Set `is_weak` if the problem grows with the ranks, and zero the rest. */
struct scaling {
    bool is_weak;
    VT_ARRAY(struct scaling_run) runs;
    VT_ARRAY(struct scaling_path) paths;
    struct vt_map positions;
};

/* The trace should have its paths. */
void scaling_add(struct scaling *scaling, struct trace *trace, const struct selection *selection);

/* Orders the runs by their ranks, and the paths by falling loss. Those that lose less than a
 * hundredth of the last run's time are dropped. */
void scaling_finish(struct scaling *scaling);
void scaling_release(struct scaling *scaling);

#endif
