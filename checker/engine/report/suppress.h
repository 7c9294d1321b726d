/* Suppression files. Each line names checks, and patterns that must all match; '#' starts a comment
 * line.
 *
 *   LOCAL:MEMORY:OVERLAP  function:exchange_*
 *   GLOBAL:**             file:legacy.f90
 *   LOCAL:MEMORY:OVERLAP  at:grid.c:12 at:libsolver.so+0x11d3
 */
#ifndef VT_CHECKER_ENGINE_REPORT_SUPPRESS_H
#define VT_CHECKER_ENGINE_REPORT_SUPPRESS_H

#include "checker/engine/checks.h"
#include "checker/engine/text.h"

/* Adds the rules of a file. What is wrong with it is appended to `complaints`, a line each. */
void checker_suppress_load(const char *path, struct checker_text *complaints);

/* Whether a rule for `check` matches: each of its patterns, any call or frame in `body`. */
bool checker_suppress_matches(enum checker_check check, const char *body);

/* Appends a rule that matches this report, and as few others as can be. */
void checker_suppress_suggest(enum checker_check check, const char *body,
                              struct checker_text *rule);

#endif
