/* The text file that lists the settings and the processes of a run. */
#ifndef VT_COLLECTOR_CORE_FILES_PROTOCOL_FILE_H
#define VT_COLLECTOR_CORE_FILES_PROTOCOL_FILE_H

#include "collector/core/files/plan.h"

/* For rank 0: writes the file plan->protocol_path. If a file that is not ours has that name, it
 * takes another. Warns on failure, and leaves that path empty. */
void vt_protocol_create(struct vt_trace_plan *plan);

/* Appends lines, from any host. */
void vt_protocol_extend(const struct vt_trace_plan *plan, const char *text);

#endif
