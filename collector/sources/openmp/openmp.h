/* OpenMP: LLVM's run time reports through OMPT, and calls to GCC's go through the trampoline. */
#ifndef VT_COLLECTOR_SOURCES_OPENMP_OPENMP_H
#define VT_COLLECTOR_SOURCES_OPENMP_OPENMP_H

#include <stdbool.h>
#include <stdint.h>

/* For the front's ompt_start_tool(): our tool, unless `other`, the next one's result, or the
 * settings say otherwise. */
void *vt_ompt_tool(void *other);

/* An import can have only one hook. So whoever else must see the calls that open libgomp's regions
 * leaves them to the trace, and has `observer` called. False if the trace does not want them. */
struct vt_call;
bool vt_gomp_observe_regions(void (*observer)(struct vt_call *call));

#pragma GCC visibility push(hidden)

/* The function "`construct` at file:line" for a return address. `construct` is a constant. */
uint32_t openmp_function(const char *construct, const void *code);

/* Marks the calling thread, which has a recorder, as one that the run time has made. */
void openmp_name_worker(bool is_nested);

bool openmp_is_wanted(void);
void ompt_begin_recording(int rank);
void gomp_begin_recording(void);

#pragma GCC visibility pop

#endif
