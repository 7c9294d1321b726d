/* Where a job's trace goes. Making the plan creates the index and the protocol file, and renames
 * the files of an earlier run under the same name. */
#ifndef VT_COLLECTOR_CORE_FILES_PLAN_H
#define VT_COLLECTOR_CORE_FILES_PLAN_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vt_file_layout {
    VT_FILE_PER_HOST,
    VT_FILE_PER_RANK_RANGE,
    VT_FILE_PER_RANK,
    VT_SINGLE_FILE
};

/* Plain bytes, so that it can be sent to the other ranks. */
struct vt_trace_plan {
    uint64_t run;
    enum vt_file_layout layout;
    int ranks_per_file;
    int world_size; /* at the start */
    bool ascii;
    uint64_t protocol_inode;
    char path[PATH_MAX]; /* of the index, absolute; empty if there will be no trace */
    char protocol_path[PATH_MAX];
};

/* Where a process stands among those of its host. */
struct vt_node_position {
    int place; /* from 0; the rank, if that is not known */
    /* The process after which the live file is named. Those that name the same one share the file,
     * so they must run under one kernel. */
    int first_rank, first_pid;
};

/* For rank 0, which then sends the plan to all. A spawned job gets a name of its own, and so does
 * one whose name is that of a running job's trace, or of a file that is no trace. Warns on failure.
 */
void vt_plan_for_all(struct vt_trace_plan *plan, int world_size, bool spawned);

/* For each rank, where they cannot communicate: all reach the same run by themselves. Only rank 0
 * learns if the trace has to take another name. */
void vt_plan_alone(struct vt_trace_plan *plan, int rank, int world_size);

/* The absolute form of a name that is relative to CURRENT-DIR. False if that is too long. */
bool vt_working_path(char path[PATH_MAX], const char *name);

/* Writes "<path>.<run>.<group>.<number>", with `folder` in place of the path's own unless it is
 * NULL. False if that is too long. */
bool vt_plan_file_name(const struct vt_trace_plan *plan, const char *folder, const char *group,
                       int number, char name[PATH_MAX]);

#endif
