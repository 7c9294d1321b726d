/* Unwinds a thread other than the calling one, from its registers at one instant. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_THREAD_IMAGE_H
#define VT_COLLECTOR_CORE_CALLPATH_THREAD_IMAGE_H

#include "collector/core/callpath/unwind.h"

struct vt_thread_image {
    struct vt_start start;
    bool has_registers; /* the kernel does not tell those of a thread that is blocked */
    uintptr_t registers[VT_SAVED_REGISTERS];

    const void *stack; /* a copy from the stack pointer upwards, or NULL */
    size_t stack_size;
    int memory; /* the process's /proc/PID/mem, for what the copy lacks; or -1 */

    /* For a thread of another process: where this one has the same code, or 0. Else NULL. */
    uintptr_t (*own_address)(uintptr_t address, void *context);
    void *context;
};

/* Finds up to `depth` levels. The first is the instruction itself, in the form of a return address.
 * Our own frames are left out. Returns whether the thread is inside an MPI call, and not in one of
 * the program's callbacks. */
bool vt_unwind_image(const struct vt_thread_image *image, int depth, struct vt_walk *walk);

#endif
