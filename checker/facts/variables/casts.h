/* A cast of a pointer leaves no trace in the program, so only its source text can show one. That
 * may excuse a call, and is never needed for a report. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_VARIABLES_CASTS_H
#define VT_CHECKER_FACTS_VARIABLES_CASTS_H

#include "checker/facts/variables/dwarf.h"

/* Whether the C or C++ statement that begins there casts an expression that starts with `name` to a
 * pointer other than void *. False if the file cannot be read. `folder` is where it was compiled,
 * or NULL. */
bool checker_casts_find(const char *folder, struct checker_source_line statement, const char *name);

#endif
