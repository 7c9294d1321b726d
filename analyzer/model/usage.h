/* What each process took of its machine: its USAGE and THREAD_USAGE records. */
#ifndef VT_ANALYZER_MODEL_USAGE_H
#define VT_ANALYZER_MODEL_USAGE_H

#include "analyzer/model/trace.h"
#include "stf/reader.h"

/* The first three figures count from the start of the process. */
struct usage_sample {
    int64_t time;
    int64_t cpu, switches;
    int64_t queued;           /* how long the thread that started MPI has waited for a CPU */
    int64_t resident, shared; /* bytes; the second are a part of the first */
};

/* From its first record to its last. */
struct thread_usage {
    bool started_mpi;
    int64_t first, last;
    int64_t cpu;
    const char *cpus; /* where it last might run: "0-3,8", or empty */
};

struct usage {
    VT_ARRAY(struct usage_sample) samples; /* by time; thinned to a few hundred */
    int64_t peak_resident;
    VT_ARRAY(struct thread_usage) threads;
    struct vt_map thread_positions;
};

/* Steps of trace_open(): with each record; by the whole team after the definitions; and once the
 * times are known. */
void usage_define(struct trace *trace, struct process *process, const struct stf_shape *shape);
void usage_share_last_ticks(struct trace *trace);
void usage_resolve_times(struct trace *trace);

void usage_free(struct usage *usage);

#endif
