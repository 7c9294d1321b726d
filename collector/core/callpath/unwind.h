/* Walks up the calling thread's stack, and notes every word that the result depends on. It reads no
 * memory that is not there, allocates none, and where it is not sure it says so and stops. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_UNWIND_H
#define VT_COLLECTOR_CORE_CALLPATH_UNWIND_H

#include "collector/core/callpath/frame_rules.h"
#include "config/rules.h"
#include "util/compiler.h"

/* Where a walk starts, in a function that has not returned yet. */
struct vt_start {
    uintptr_t instruction, stack_pointer;
};

/* Also stores the registers there, in the order of enum vt_register. */
VT_INLINE struct vt_start vt_start_here(uintptr_t registers[VT_SAVED_REGISTERS])
{
    struct vt_start start;
#ifdef __x86_64__
    __asm__ volatile("movq %%rbp, %2\n\tmovq %%rbx, %3\n\tleaq 0(%%rip), %0\n\tmovq %%rsp, %1"
                     : "=r"(start.instruction), "=r"(start.stack_pointer),
                       "=m"(registers[VT_FRAME_POINTER]), "=m"(registers[VT_BASE_POINTER]));
#else
    __asm__ volatile("str x29, %2\n\tstr x19, %3\n\tstr x30, %4\n\tadr %0, .\n\tmov %1, sp"
                     : "=r"(start.instruction), "=r"(start.stack_pointer),
                       "=m"(registers[VT_FRAME_POINTER]), "=m"(registers[VT_BASE_POINTER]),
                       "=m"(registers[VT_RETURN_ADDRESS]));
#endif
    return start;
}

/* A word that a walk has read. Its address follows from the start and the words before it. */
struct vt_word {
    const uintptr_t *address;
    uintptr_t value;
};

enum {
    /* Ours, a language binding's or another tool's, and those that start the program. */
    VT_SPARE_FRAMES = 64,
    VT_MOST_FRAMES = 2 * VT_LEVELS_MAX + VT_SPARE_FRAMES,
    VT_MOST_WORDS = VT_MOST_FRAMES * (VT_SAVED_REGISTERS + 1)
};

enum vt_path_end {
    VT_PATH_WHOLE,    /* it has the levels that were asked for, or there are no more */
    VT_PATH_CUT,      /* there are more, or may be */
    VT_PATH_IN_SIGNAL /* it ends with a signal handler */
};

/* Too large for the program's stack. */
struct vt_walk {
    enum vt_path_end end;
    int count, word_count;
    const void *returns[VT_MOST_FRAMES]; /* innermost first, without our own */
    struct vt_word words[VT_MOST_WORDS];
};

/* Finds the return addresses from `caller` on. It may wait for the dynamic loader. */
void vt_unwind(struct vt_start start, const uintptr_t registers[VT_SAVED_REGISTERS],
               const void *caller, struct vt_levels levels, struct vt_walk *walk);

/* Leaves only `levels` of the return addresses in a walk that has more. */
void vt_walk_select(struct vt_walk *walk, struct vt_levels levels);

/* Whether a return address leads to the C library or the dynamic loader. */
bool vt_is_in_c_library(const void *address);

/* Whether it leads to a frame that a walk leaves out as ours. */
bool vt_is_in_veritrace(const void *address);

/* An address in the back end, whose frames are left out like those of our libraries. */
extern const void *vt_unwind_backend;

#endif
