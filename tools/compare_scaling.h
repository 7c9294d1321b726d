/* The tables of `veritrace compare` for any number of traces. */
#ifndef VT_TOOLS_COMPARE_SCALING_H
#define VT_TOOLS_COMPARE_SCALING_H

#include "tools/command.h"

/* Prints a row for each run, and as text the worst call paths below; or with `only_paths`, a row
 * for each call path that stops scaling. Returns the exit status. */
int compare_scaling_run(const struct arguments *arguments, bool only_paths);

#endif
