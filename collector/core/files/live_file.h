/* The file that the live blocks of a node's processes are mapped from. What is stored in them
 * reaches the disk however a process ends. Call with vt_lock() held. */
#ifndef VT_COLLECTOR_CORE_FILES_LIVE_FILE_H
#define VT_COLLECTOR_CORE_FILES_LIVE_FILE_H

#include "collector/core/files/plan.h"
#include "stf/format.h"

/* Puts it in FLUSH-PREFIX if that is set and works, else beside the trace, or in a temporary folder
 * if the trace's cannot be mapped. Returns whether it is elsewhere than beside the trace. */
bool vt_live_file_create(const struct vt_trace_plan *plan, struct vt_node_position position,
                         int rank);

/* After that, without the lock: has a file in a temporary folder copied beside the trace. */
void vt_live_file_start_copier(void);

bool vt_live_file_is_temporary(void);

/* Maps `size` more zeroed bytes, a multiple of the page size. NULL, after a warning, on failure. */
void *vt_live_file_extend(size_t size);

/* For a SIGBUS handler, without the lock. A block loses its pages if the file is truncated, or is
 * removed on another client of a network file system. If `address` is in a block, this puts empty
 * memory in its place, so that the program can go on, and returns true. */
bool vt_live_file_rescue(const void *address);

/* Rescues the blocks that the file is too short for, without a signal or the lock. */
void vt_live_file_inspect(void);

/* Whether `block` has been rescued; with NULL, whether any has. What it holds then means nothing.
 */
bool vt_live_file_has_lost(const void *block);

/* For answering a question; see stf/question.h. The footer is NULL if there is no live file. */
struct stf_live_footer *vt_live_file_map_first_footer(void);
void vt_live_file_post_answer(uint32_t id);
int vt_live_file_open_for_reading(void);
const struct vt_trace_plan *vt_live_file_trace(uint32_t *its_node);

const char *vt_live_file_path(void);

/* Says that this process needs the file no more; the last to do so removes it. The mappings stay
 * valid. */
void vt_live_file_leave(void);

#endif
