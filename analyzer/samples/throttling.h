/* What to tell the compiler about functions that were throttled. */
#ifndef VT_ANALYZER_SAMPLES_THROTTLING_H
#define VT_ANALYZER_SAMPLES_THROTTLING_H

#include "analyzer/model/trace.h"

/* GCC's flag that leaves them uninstrumented, quoted for a shell; NULL if it could name none.
 * The caller frees it. */
char *throttling_flag(const struct trace *trace);

#endif
