/* Each rank's findings, kept where another rank can read them without MPI: whoever reports for a
 * job that has crashed finds them here. They lie behind the host's shared state. If the job has
 * several hosts and report files, they also lie in a folder beside those. One thread at a time may
 * call these. */
#ifndef VT_CHECKER_ENGINE_REPORT_SAVED_H
#define VT_CHECKER_ENGINE_REPORT_SAVED_H

#include "checker/engine/report/results.h"
#include "util/map.h"

/* Once the ranks of the host are known. Begins the report files, as those of an unfinished job. */
void checker_saved_start(void);

/* Replaces what this rank has saved. With `is_news` the report files follow, since no rank may get
 * the chance to write them. */
void checker_saved_write(const struct checker_results *results, bool is_news);

/* For the rank that reports for a job that is cut short: merges in what the ranks have saved that
 * are no keys of `ranks`. False if a rank of another host has got there first, and writes the
 * report files. */
bool checker_saved_collect(struct checker_results *results, struct vt_map *ranks);

/* For a job that has run to its end. */
void checker_saved_remove(void);

#endif
