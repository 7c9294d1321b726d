/* CUDA activity, through a CUPTI that is loaded at run time. Everything here keeps errno. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_CUPTI_H
#define VT_COLLECTOR_SOURCES_CUPTI_CUPTI_H

/* Writes the GPU work that has finished. Not for signal handlers; do not hold vt_lock(). */
void vt_cupti_flush(void);

/* `stream` is a CUstream or a cudaStream_t. A device may be named before the start. */
void vt_cupti_name_device(int device, const char *name);
void vt_cupti_name_stream(void *stream, const char *name);

#endif
