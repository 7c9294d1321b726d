/* The job id, step, process id and date in the names of outputs; docs/tracing.md lists them. */
#ifndef VT_COLLECTOR_CORE_FILES_NAME_PATTERN_H
#define VT_COLLECTOR_CORE_FILES_NAME_PATTERN_H

#include <stdint.h>

/* For the caller to free; NULL without memory. All names of a process get the same time. */
char *vt_name_expand(const char *pattern);

/* For ranks that must reach the same names each by itself: from now on `launch` stands in for what
 * differs between them, the process id and the time of day. */
void vt_name_share(uint32_t launch);

#endif
