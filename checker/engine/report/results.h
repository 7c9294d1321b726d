/* What some ranks have found: counts by check, and the reports themselves. The results of all ranks
 * are merged into one when the job ends. Not thread-safe; uses no MPI type. */
#ifndef VT_CHECKER_ENGINE_REPORT_RESULTS_H
#define VT_CHECKER_ENGINE_REPORT_RESULTS_H

#include "checker/engine/checks.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/report/ranks.h"

/* One fault, on all the ranks that have it. */
struct checker_finding {
    uint64_t fingerprint;
    enum checker_check check;
    enum checker_severity severity;
    uint64_t place; /* the same in findings that differ only in the callers of their place */
    uint64_t count; /* how often it was found, on all of its ranks */
    bool in_library;
    int listed; /* how many ranks it named when it was printed; 0 until then */
    checker_ranks ranks;
    char *body; /* the lowest rank's; see body.h */
};

struct checker_tally {
    uint64_t errors, warnings;
    uint64_t printed;
};

/* How often some checks were cut short for one reason. */
struct checker_omission {
    uint64_t checks, count;
    char reason[CHECKER_REASON_SIZE];
};

/* All zeros is the empty result set. */
struct checker_results {
    struct checker_tally tallies[CHECKER_CHECK_COUNT];
    uint64_t hidden;      /* by a suppression file; in no tally */
    char unchecked[1024]; /* why checking stopped or never began; or empty */
    VT_ARRAY(struct checker_omission) omissions;
    VT_ARRAY(struct checker_finding) findings;
};

/* Adds a finding of one rank, with a copy of its body. NULL without memory. The result is valid
 * until the results are changed. */
struct checker_finding *checker_results_add(struct checker_results *results,
                                            const struct checker_finding *finding, int rank);

/* Replaces its omissions with those of this process. */
void checker_results_note_cuts(struct checker_results *results, const struct checker_cut *cuts);

struct checker_tally checker_results_total(const struct checker_results *results);

void checker_results_pack(const struct checker_results *results, struct checker_text *bytes);

/* Merges in what checker_results_pack() wrote. */
void checker_results_merge(struct checker_results *results, struct checker_reader packed);

void checker_results_clear(struct checker_results *results);

#endif
