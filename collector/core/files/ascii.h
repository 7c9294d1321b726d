/* LOGFILE-FORMAT ASCII. The job writes chunks as always, under an index that is a line of text, so
 * a job that dies loses nothing. The last process to exit has stftool add the events as text. */
#ifndef VT_COLLECTOR_CORE_FILES_ASCII_H
#define VT_COLLECTOR_CORE_FILES_ASCII_H

#include "collector/core/files/plan.h"
#include "stf/format.h"

enum {
    VT_ASCII_INDEX_SIZE = 256
};

/* What the trace's file holds while the job runs. Returns its length. */
size_t vt_ascii_index(const struct stf_index *index, char out[VT_ASCII_INDEX_SIZE]);

/* Call when this process has written all its data and closed its files. */
void vt_ascii_finish(const struct vt_trace_plan *plan, int rank);

#endif
