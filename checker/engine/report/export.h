/* The findings as files for other programs: CHECK-JSON and CHECK-JUNIT. */
#ifndef VT_CHECKER_ENGINE_REPORT_EXPORT_H
#define VT_CHECKER_ENGINE_REPORT_EXPORT_H

#include "checker/engine/report/results.h"

/* Writes the files that the options ask for, each whole or not at all. `complete` says whether the
 * results cover every rank to the end of MPI_Finalize. */
void checker_export(const struct checker_results *results, bool complete);

/* The same for a job that goes on. It leaves out what can be written only once, such as a pipe, and
 * says nothing of failures. */
void checker_export_unfinished(const struct checker_results *results);

/* The path of a file that this would write, or NULL. */
const char *checker_export_path(void);

#endif
