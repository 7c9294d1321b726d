/* What the way the process was started tells us. */
#ifndef VT_COLLECTOR_CORE_FILES_LAUNCH_H
#define VT_COLLECTOR_CORE_FILES_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

/* Without its folder. */
const char *vt_program_name(void);

/* The same in all processes of one launch of mpirun or srun. 0 under an unknown launcher. */
uint64_t vt_launch_identity(void);

/* The rank that the launcher has given this process, or -1. */
int vt_launch_rank(void);

/* `veritrace record` says when it leaves no trace. The program may be a script that starts the real
 * one, so any descendant that uses MPI leaves a mark in a file that they all inherit. */
void vt_launch_note_mpi(void);
void vt_launch_report_no_trace(void);

/* `veritrace check` has a mark of its own, for a process in which checking begins. The second says
 * whether this one has left it, and the third whether this is the process that the command has
 * started, and there is no mark. */
#define VT_CHECK_MARK_VARIABLE "VERITRACE_CHECK"
void vt_launch_note_checking(void);
bool vt_launch_is_checking(void);
bool vt_launch_lacks_checking(void);

/* For a process that is exiting and in which no back end has seen MPI start: why, and the way out,
 * as a clause that names the program. It is valid until the next call. */
const char *vt_launch_why_no_mpi(void);

/* The same if the process has an MPI that we could not follow; otherwise NULL. `has_front` says
 * that a front has found its MPI. */
const char *vt_launch_unseen_mpi(bool has_front);

/* The front has found an MPI library, but no back end for it. */
void vt_launch_note_unusable_mpi(const char *library, const char *problem);

#endif
