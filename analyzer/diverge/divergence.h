/* Where two runs first differ, or where a NaN began; and how that spread to the other ranks. */
#ifndef VT_ANALYZER_DIVERGE_DIVERGENCE_H
#define VT_ANALYZER_DIVERGE_DIVERGENCE_H

#include "analyzer/diverge/differences.h"

enum divergence_cause {
    CAUSE_COMPUTATION,
    CAUSE_WILDCARD,
    CAUSE_COMPLETION,
    CAUSE_REDUCTION,
    CAUSE_CONTROL_FLOW,
    CAUSE_FILE,
    CAUSE_ONE_SIDED,
    CAUSE_TRANSFER,
    CAUSE_RESULT,
    CAUSE_NAN,
    CAUSE_INFINITY,
    CAUSE_RECEIVED
};

/* The first thing that is wrong on one rank. */
struct divergence_row {
    uint32_t rank;
    enum divergence_cause cause;
    struct difference difference; /* for a NaN, only its first fingerprint is set */
    int side; /* the run that `call` is of: the first, unless it makes no such call */
    struct counted_call call;
    int64_t order;   /* a time by which causes come before their effects */
    int64_t step;    /* or -1 */
    int64_t element; /* of a NaN, in its buffer */
    bool may_be_sentinel;
};

struct divergence {
    const struct trace *traces[2];        /* the second is NULL in a search for NaNs */
    VT_ARRAY(struct divergence_row) rows; /* earliest first */
    uint64_t compared, differing;
    bool only_global_results;
};

/* All traces must have their paths. `baseline` may be NULL; `ignored` ends with NULL, or is NULL.
 * What was left out is added to the notes of `a`. */
bool divergence_compare(struct trace *a, struct trace *b, struct trace *baseline,
                        const char *const *ignored, struct divergence *result, char **error);

/* The rest is for analyzer/diverge/ alone. */

bool divergence_has_fingerprints(const struct trace *trace, char **error);
void divergence_note_unread(struct trace *trace, uint64_t unread, uint64_t on_device);
void divergence_note_unused(struct trace *trace, const char *const *ignored);

/* Sorts the rows, and finds the steps of the first ones. */
void divergence_finish(struct divergence *result, struct trace *const traces[2]);

struct step_span {
    int64_t start, end;
};

typedef VT_ARRAY(struct step_span) step_spans;

/* The steps of the thread's main loop, for the caller to free. */
step_spans divergence_steps_of(struct trace *trace, const struct thread *thread);

/* -1 if the time is in none. */
int64_t divergence_step_at(const step_spans *steps, int64_t time);

#endif
