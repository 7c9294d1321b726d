/* The arguments of calls on files: access modes, and files that are not open. */
#ifndef VT_CHECKER_CHECKS_PARAMS_FILES_H
#define VT_CHECKER_CHECKS_PARAMS_FILES_H

#include "checker/checks/params/params.h"
#include "checker/engine/report/report.h"

/* Puts an access mode into words, and returns `terms`. */
const char *checker_files_mode_terms(int mode, char *terms, size_t size);

/* Warns of a call on a file that is not open, which would only return its error. Hold no lock. */
void checker_files_report_closed(const struct pmpi_call *call, const struct checker_fault *fault);

/* Adds the last MPI_File_open that failed, if there was one, to a report. */
void checker_files_show_failed_open(struct checker_report *report);

/* `call`, an MPI_File_open, has returned that error. */
void checker_files_note_failed_open(const struct pmpi_call *call, int code);

#endif
