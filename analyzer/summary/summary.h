/* The first look at a trace: where time went, what to improve first, and how the run ended. */
#ifndef VT_ANALYZER_SUMMARY_SUMMARY_H
#define VT_ANALYZER_SUMMARY_SUMMARY_H

#include "analyzer/iterations/main_loop.h"
#include "analyzer/profile/profile.h"
#include "analyzer/summary/findings.h"
#include "analyzer/summary/machine.h"
#include "analyzer/waits/last_call.h"

/* Summed over the selected threads. */
struct time_split {
    int64_t computation;
    int64_t mpi;                               /* without `mpi_setup` */
    int64_t waiting;                           /* the part of `mpi` in which a partner was late */
    int64_t mpi_setup;                         /* MPI_Init and MPI_Finalize */
    int64_t shmem, shmem_waiting, shmem_setup; /* the same three of OpenSHMEM */
    int64_t gpu_calls;                         /* of the host, to CUDA or HIP */
    int64_t openmp_wait; /* in barriers, and for tasks or a critical section */
    int64_t openmp_idle; /* of workers, between parallel regions */
    int64_t overhead;
    int64_t total; /* of all the above */

    /* These run beside the host's threads. */
    int64_t gpu_kernels, gpu_transfers;
};

struct summary {
    struct time_split split;
    profile_rows functions; /* of the whole job, by falling self time */
    struct waits waits;
    struct main_loop loop;
    struct machine machine;
    findings findings;
    bool from_statistics; /* of some rank; waits and findings then tell only of the events */

    char *ending;
    bool ended_normally;
    /* The rest is empty if it did. */
    struct last_calls last_calls;
    rank_list circle;
};

/* The whole team calls these. */
struct summary summary_compute(struct trace *trace, const struct selection *selection);
/* The same, with more to do in its replay. Unless `kept` is NULL, it gets the profile of the
 * selection, for the caller to release. */
struct summary summary_observe(struct trace *trace, const struct selection *selection,
                               struct waits_extras extras, struct profile *kept);
void summary_release(struct summary *summary);

#endif
