/* What this process has found, and what follows from each finding. */
#ifndef VT_CHECKER_ENGINE_REPORT_OUTCOME_H
#define VT_CHECKER_ENGINE_REPORT_OUTCOME_H

#include "checker/engine/report/results.h"

/* The work of checker_report_emit(). */
bool checker_outcome_add(const struct checker_finding *finding);

/* The work of checker_report_ends_job(). */
bool checker_outcome_would_stop(const struct checker_finding *finding);

/* Appends this process's results, for checker_results_merge(). */
void checker_outcome_pack(struct checker_text *bytes);

/* Prints the held reports and the summary of a whole job's `results`, and writes the report files.
 */
void checker_outcome_publish(struct checker_results *results);

/* The same, under `rank`, for a job that is cut short. It first adds to `results`, which covers the
 * keys of `ranks`, what the other ranks have saved. */
struct vt_map;
void checker_outcome_publish_saved(struct checker_results *results, struct vt_map *ranks, int rank);

/* One of those for this process's own results; only its held reports; and a note that another
 * set, into which they were merged, has taken care of those. */
void checker_outcome_publish_own(bool complete);
void checker_outcome_print_held(void);
void checker_outcome_was_printed(void);

/* Whether the findings known here call for a non-zero exit status. */
bool checker_outcome_failed(void);

/* Whether one of them has called for the end of the job. */
bool checker_outcome_must_stop(void);

/* Rank 0 has this rank's findings, and will fail the job for them. */
void checker_outcome_hand_over(void);

/* This thread is ending the process and cannot use MPI: its reports are printed at once, and
 * return. It then calls checker_outcome_close(). */
void checker_outcome_begin_dying(void);

/* Publishes the findings of all ranks, unless another rank of the host does so. Returns once the
 * process may end without cutting anybody short. */
void checker_outcome_close(bool complete);

#endif
