/* MPI-IO: LOCAL:IO:ILLEGAL_CALL and GLOBAL:IO:RACE, and what the checks of memory and collectives
 * need of files. */
#ifndef VT_CHECKER_IO_IO_H
#define VT_CHECKER_IO_IO_H

#include "checker/collective/collective.h"

extern const struct checker_family checker_io_family;

/* Puts an access mode into words, and returns `terms`. */
const char *checker_io_mode_terms(int mode, char terms[CHECKER_TERMS_SIZE]);

#endif
