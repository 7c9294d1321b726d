/* Messages from inside a job: "[3] VeriTrace WARNING: ...", one write to stderr each.
 * None of these functions changes errno or ends the process. */
#ifndef VT_UTIL_LOG_H
#define VT_UTIL_LOG_H

#include "util/compiler.h"

/* Sets the rank that prefixes each line. Until then lines have no rank. */
void vt_log_set_rank(int rank);

void vt_log_info(const char *format, ...) VT_PRINTF(1, 2);
void vt_log_warn(const char *format, ...) VT_PRINTF(1, 2);
void vt_log_error(const char *format, ...) VT_PRINTF(1, 2);

#endif
