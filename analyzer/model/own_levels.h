/* Chooses, on each call path, the level that the program's author would look at: the innermost one
 * that is in no library, in no wrapper of MPI, and not skipped by the user. */
#ifndef VT_ANALYZER_MODEL_OWN_LEVELS_H
#define VT_ANALYZER_MODEL_OWN_LEVELS_H

#include "analyzer/model/trace.h"

/* Sets `owner` and `own` of every site. `skipped` holds patterns of functions, source files and
 * modules; it ends with NULL, or is NULL. One that matches nothing gets a note. */
void own_levels_choose(struct trace *trace, const char *const *skipped);

/* Whether such a pattern matches the level. */
bool own_levels_match(const char *pattern, const struct site *site);

#endif
