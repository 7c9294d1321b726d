/* The life of a process's trace. Recording starts in memory, before the rank and the name of the
 * trace are known, and moves to files when the trace is opened. It is closed as the process
 * exits, after every destructor, since events still arrive after MPI_Finalize. */
#ifndef VT_COLLECTOR_CORE_COLLECTOR_H
#define VT_COLLECTOR_CORE_COLLECTOR_H

#include "collector/core/files/plan.h"
#include "collector/core/source.h"

/* Call before recording anything. Repeats are harmless. */
void vt_collector_start(void);

/* This process will write no trace. */
void vt_collector_disable(void);

/* Creates this process's files and starts the sources. On failure it warns, and the job runs on
 * untraced. */
void vt_collector_open(const struct vt_trace_plan *plan, struct vt_node_position position,
                       const struct vt_process *process);

/* Notes how the process ends. Recording goes on. */
void vt_collector_end(enum stf_ending how, int code);

/* Takes back STF_END_FINALIZED, since MPI has started again. */
void vt_collector_resume(void);

/* As vt_collector_end(), for a signal handler that is about to end the process. */
void vt_collector_note_signal(int number);

/* Closes the trace, for a caller that is about to _exit(). Every other thread blocks for good at
 * its next record, so that no message leaves unrecorded. */
void vt_collector_halt(enum stf_stop_cause cause);

#endif
