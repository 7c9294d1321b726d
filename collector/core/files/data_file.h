/* The file that this process appends its chunks to. Call with vt_lock() held. */
#ifndef VT_COLLECTOR_CORE_FILES_DATA_FILE_H
#define VT_COLLECTOR_CORE_FILES_DATA_FILE_H

#include "collector/core/files/plan.h"

/* Also writes the chunks that waited in memory. False, after a warning, on failure. */
bool vt_data_file_open(const struct vt_trace_plan *plan, struct vt_node_position position,
                       int rank);

/* Stamps a chunk with the run and the rank and appends it; before the file is open, keeps it in
 * memory. A failure sets errno for vt_space_error_text(). */
bool vt_data_file_write(uint8_t *chunk, size_t size);

/* Appends a live block as it is. Safe in a signal handler. */
void vt_data_file_write_when_dying(const uint8_t *live_block, size_t size);

/* Lists the last chunks. False, after a warning, if that may have left part of a frame, which only
 * the live file tells from damage. */
bool vt_data_file_conclude(void);

/* How many chunks that would list. */
uint32_t vt_data_file_unlisted(void);

/* Closes the file for good, at the exit of a process that has written everything. */
void vt_data_file_finish(void);

/* Has a network file system send what it holds back, so that other nodes can read it. */
void vt_data_file_send(void);

const char *vt_data_file_path(void);
void vt_data_file_close(void);

/* Tells the user of trouble with the trace, unless some process of the job already has. With
 * `incomplete`, also marks the trace so. The mark changes a byte in place and needs no space. */
void vt_data_file_warn(bool incomplete, const char *message);

#endif
