/* Reading the program's memory without crashing. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_ACCESS_H
#define VT_CHECKER_FACTS_ACCESS_ACCESS_H

#include <stdbool.h>

/* Puts handlers for SIGSEGV and SIGBUS in front of the present ones, and takes them away. */
void checker_access_start(void);
void checker_access_finish(void);

/* Runs `work`, which must take no lock, and abandons it if it faults: then returns false with the
 * address in `*fault`. Makes no system call. */
bool checker_access_try(void (*work)(void *context), void *context, void **fault);

#endif
