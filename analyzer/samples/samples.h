/* Hot spots: the PC samples of CPUs and GPUs, counted by function, source line or instruction. */
#ifndef VT_ANALYZER_SAMPLES_SAMPLES_H
#define VT_ANALYZER_SAMPLES_SAMPLES_H

#include "analyzer/model/selection.h"

enum sample_grouping {
    SAMPLES_BY_FUNCTION, /* or kernel */
    SAMPLES_BY_LINE,
    SAMPLES_BY_INSTRUCTION
};

struct stall_count {
    const char *reason; /* "WAITCNT" */
    int64_t count;
};

/* What its samples have in common. A text is empty, `line` 0 and `offset` -1 where they differ or
 * it is not known. */
struct hot_spot {
    struct party party;
    struct instruction at;
    bool in_several_functions;
    int64_t count;
    int64_t in_mpi;                      /* taken on a CPU, inside an MPI call */
    int64_t issued, stalled;             /* both 0 unless the hardware tells */
    VT_ARRAY(struct stall_count) stalls; /* by falling count; they add up to `stalled` */
};

struct hot_spots {
    VT_ARRAY(struct hot_spot) rows; /* by party, then by falling count */
    int64_t total;
};

struct sample_query {
    enum sample_grouping grouping;
    enum process_grouping processes;
    bool only_user_code;  /* leave out the samples inside MPI calls and in tracing overhead */
    const char *function; /* a name, with or without its parameters, or a pattern; NULL for all */
};

bool samples_exist(const struct trace *trace);

struct hot_spots samples_compute(struct trace *trace, const struct selection *selection,
                                 const struct sample_query *query);
void samples_release(struct hot_spots *spots);

/* The samples of CPUs that were taken on one call path, outside MPI. */
struct sampled_path {
    struct party party;
    uint64_t context; /* the regions and ranges that were open; 0 for none */
    uint32_t site;
    int64_t cpu; /* the CPU time that they stand for */
};

typedef VT_ARRAY(struct sampled_path) sampled_paths;

/* The context within one more region. */
static inline uint64_t samples_context(uint64_t outer, uint32_t function, uint32_t site)
{
    return vt_hash_add(outer, (uint64_t)function << 32 | site);
}

/* Ordered by party, context and site. The whole team calls it, and the caller frees the items. */
sampled_paths samples_paths(struct trace *trace, const struct selection *selection,
                            enum process_grouping processes);

#endif
