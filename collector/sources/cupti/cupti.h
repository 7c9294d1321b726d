/* CUDA activity, through a CUPTI that is loaded at run time. Everything here keeps errno. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_CUPTI_H
#define VT_COLLECTOR_SOURCES_CUPTI_CUPTI_H

/* Call it once the trace is open. Starts if the settings ask for it, unless cuInit() has. A failure
 * is noted in the trace, and rank 0 warns of it. Do not hold vt_lock(). */
void vt_cupti_start(int rank);

/* Writes the GPU work that has finished. Not for signal handlers; do not hold vt_lock(). */
void vt_cupti_flush(void);

/* The same for a process that is about to die, which gives up the work that is still running. It
 * waits two seconds at most, and is safe in a signal handler. */
void vt_cupti_flush_dying(void);

/* `stream` is a CUstream or a cudaStream_t. A device may be named before the start. */
void vt_cupti_name_device(int device, const char *name);
void vt_cupti_name_stream(void *stream, const char *name);

#endif
