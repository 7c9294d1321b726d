/* MPI-IO: LOCAL:IO:ILLEGAL_CALL and GLOBAL:IO:RACE, and what the checks of memory and collectives
 * need of files. */
#ifndef VT_CHECKER_CHECKS_IO_IO_H
#define VT_CHECKER_CHECKS_IO_IO_H

#include "checker/checks/collective/collective.h"

extern const struct checker_family checker_io_family;

/* Puts an access mode into words, and returns `terms`. */
const char *checker_io_mode_terms(int mode, char terms[CHECKER_TERMS_SIZE]);

/* Warns of a call on a file that is not open, which would only return its error. Hold no lock. */
struct checker_fault;
void checker_io_report_closed(const struct pmpi_call *call, const struct checker_fault *fault);

/* Adds the last MPI_File_open that failed, if there was one, to a report. */
struct checker_report;
void checker_io_show_failed_open(struct checker_report *report);

#endif
