/* The file that this process's live blocks are mapped from. What is stored in them reaches the
 * disk however the process ends. Call with vt_lock() held. */
#ifndef VT_COLLECTOR_LIVE_FILE_H
#define VT_COLLECTOR_LIVE_FILE_H

#include "collector/plan.h"

/* Puts it in FLUSH-PREFIX if that is set and works, else beside the trace. */
void vt_live_file_create(const struct vt_trace_plan *plan, int rank);

/* Maps `size` more zeroed bytes, a multiple of the page size. NULL, after a warning, on failure. */
void *vt_live_file_extend(size_t size);

/* The mappings stay valid. */
void vt_live_file_remove(void);

#endif
