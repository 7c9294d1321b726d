/* What the ranks took of their hosts within the selection: CPUs and memory. */
#ifndef VT_ANALYZER_SUMMARY_MACHINE_H
#define VT_ANALYZER_SUMMARY_MACHINE_H

#include "analyzer/model/selection.h"

#include <sched.h>

struct rank_usage {
    uint32_t rank;
    int64_t elapsed, cpu, switches;
    int64_t queued;               /* how long the thread that started MPI waited for a CPU */
    int64_t last_size, peak_size; /* resident bytes */
    int64_t last_seen;
    /* Private memory that grew steadily until the end; all 0 if it did not. */
    int64_t growth, growth_start, growth_end;
    cpu_set_t cpus; /* of that thread; empty if they are not known */
};

/* A thread that wanted a CPU for much of the time. */
struct busy_thread {
    uint32_t rank;
    bool started_mpi;
    cpu_set_t cpus;
};

struct machine {
    VT_ARRAY(struct rank_usage) ranks; /* the selected ones that have recorded it, in order */
    VT_ARRAY(struct busy_thread) busy_threads; /* by rank */
};

/* The whole team calls it. */
struct machine machine_of(const struct trace *trace, const struct selection *selection);
void machine_release(struct machine *machine);

/* NULL if it has none. */
const struct rank_usage *machine_usage_of(const struct machine *machine, uint32_t rank);

/* "CPU 3", "CPUs 0-3, 8". The caller frees it. */
char *machine_cpus_text(const cpu_set_t *cpus);

#endif
