/* What the checker writes to stderr, in the layout of Intel's checker, which scripts parse. */
#ifndef VT_CHECKER_ENGINE_REPORT_PRINT_H
#define VT_CHECKER_ENGINE_REPORT_PRINT_H

#include "checker/engine/report/results.h"

/* "[rank] LEVEL: text" */
void checker_print_line(int rank, const char *level, const char *format, ...) VT_PRINTF(3, 4);

/* Writes `size` bytes to stderr. Safe in a signal handler. */
void checker_print_raw(const char *bytes, size_t size);

void checker_print_banner(void);

/* "error", "fatal error" or "warning". */
const char *checker_severity_name(enum checker_severity severity);

/* Prints a finding of `results` and notes that it was printed. */
void checker_print_finding(struct checker_results *results, struct checker_finding *finding);

/* Prints the findings that nobody has printed, within CHECK-SUPPRESSION-LIMIT: the program's own,
 * then those in libraries. */
void checker_print_held(struct checker_results *results);

void checker_print_summary(const struct checker_results *results, int rank);

/* From now on nothing waits for the launcher between two reports. For a process that may soon be
 * killed. Safe in a signal handler. */
void checker_print_hurry(void);

/* Waits, for a second at most, until the launcher has taken our output. Launchers drop what they
 * have not read when a job is aborted. */
void checker_print_drain(void);

#endif
