/* How well a run uses its ranks: the efficiencies of the POP centre of excellence, and each rank's
 * time split by comparison with the ideal network. A rank is represented by the thread that
 * initialised MPI. The run lasts from the first end of MPI_Init to the last start of MPI_Finalize.
 */
#ifndef VT_ANALYZER_WAITS_EFFICIENCY_H
#define VT_ANALYZER_WAITS_EFFICIENCY_H

#include "analyzer/waits/causality.h"

/* The five times add up to the runtime. */
struct rank_split {
    uint32_t rank;
    int64_t computation, io, overhead;
    int64_t imbalance;    /* the waiting that is left on the ideal network */
    int64_t interconnect; /* what the ideal network saves */
    int64_t idle;         /* from its own end to the run's; not one of the five */
};

struct efficiency {
    VT_ARRAY(struct rank_split) ranks; /* the selected ones that have events */
    int64_t runtime, ideal_runtime;
    uint32_t busiest, last; /* the ranks that compute most and that end last */

    /* From 0 to 1, or NaN where there is nothing to measure. */
    double load_balance;  /* mean computation / largest computation */
    double serialisation; /* largest computation / ideal runtime */
    double transfer;      /* ideal runtime / runtime */
    double communication; /* serialisation * transfer */
    double parallel;      /* load_balance * communication */
};

/* Takes the runs of all threads, or none. The caller frees ranks.items. */
struct efficiency efficiency_of(const struct trace *trace, const struct selection *selection,
                                const thread_runs *runs);

#endif
