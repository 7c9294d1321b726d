/* The file that gives a job's trace its name. Rank 0 creates it, and holds a lock on it while the
 * job runs. Where the file system has no locks, a later job takes this one for finished and renames
 * its files, so whoever opens one of them by name must be ready to find it under another. */
#ifndef VT_COLLECTOR_CORE_FILES_INDEX_FILE_H
#define VT_COLLECTOR_CORE_FILES_INDEX_FILE_H

#include "collector/core/files/plan.h"

#include <sys/types.h>

/* What vt_index_create() leaves in errno, beside the errors of space.h, for a name that it cannot
 * have. */
enum {
    VT_INDEX_IN_USE = -1,
    VT_INDEX_NOT_OURS = -2
};

/* With `displaces`, a finished trace of that name is kept under another, or is removed if
 * LOGFILE-OVERWRITE is on. */
bool vt_index_create(const struct vt_trace_plan *plan, bool displaces);

/* For rank 0: more processes have joined. */
void vt_index_grow(const struct vt_trace_plan *plan, int world_size);

/* Whether `path` names the index that this process created. */
bool vt_index_is_at(const char *path);

/* Gives up this process's share in the lock. */
void vt_index_release(void);

/* The name that the index has now, for the caller to free. NULL if there is none. */
char *vt_index_find(const struct vt_trace_plan *plan);

/* Opens it under that name, or returns -1. */
int vt_index_open(const struct vt_trace_plan *plan, int flags);

/* The name that the file `path` of the trace has if it was renamed with the index, for the caller
 * to free. NULL if the index was not renamed. */
char *vt_index_renamed_component(const struct vt_trace_plan *plan, const char *path);

/* Opens the file with that inode, which was created as `path`. -1, with errno set, on failure. */
int vt_index_open_component(const struct vt_trace_plan *plan, const char *path, ino_t inode,
                            int flags);

#endif
