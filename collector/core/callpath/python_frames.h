/* The calling thread's frames in CPython, read from the interpreter's memory.
 *
 * Its API for frames needs the global lock, which mpi4py gives up around MPI calls. To take it
 * again would cost time and could deadlock. But only a thread itself changes its running frames,
 * and they keep their code alive, so it can read them without the lock. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_PYTHON_FRAMES_H
#define VT_COLLECTOR_CORE_CALLPATH_PYTHON_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    VT_PYTHON_TEXT_SIZE = 1024
};

struct vt_python_place {
    char function[VT_PYTHON_TEXT_SIZE], file[VT_PYTHON_TEXT_SIZE];
    int line;
};

/* Call first. Returns NULL, or why this process's frames cannot be read. */
const char *vt_python_find_interpreter(void);

/* NULL if there is none. */
const void *vt_python_innermost_frame(void);
const void *vt_python_outer_frame(const void *frame);

/* Stands for the instruction that a frame is at. 0 if it runs no Python code. */
uint64_t vt_python_frame_key(const void *frame);

/* For a frame that has a key. */
void vt_python_describe_frame(const void *frame, struct vt_python_place *place);

#endif
