/* Call stacks of the program. Uses no MPI type. */
#ifndef VT_CHECKER_ENGINE_REPORT_STACK_H
#define VT_CHECKER_ENGINE_REPORT_STACK_H

#include "checker/engine/text.h"

#include <stdint.h>

enum {

    CHECKER_STACK_MAX_PACKED = 1900
};

/* Interned: equal stacks are one object, which lives as long as the process and keeps its names
 * when a library is unloaded. Its address is a good key for grouping by origin. */
struct checker_stack {
    uint64_t hash;      /* equal on ranks that run the same code */
    const void *packed; /* the form that other ranks can read */
    uint16_t packed_size;
    uint16_t depth;
    const void *returns[]; /* innermost first; none in a stack that came from another rank */
};

/* The calling thread's stack from the frame that returns to `caller` outwards, as deep as PCTRACE
 * allows. A stack seen before costs a few nanoseconds a frame. NULL without memory. */
const struct checker_stack *checker_stack_capture(const void *caller);

/* A frame of the calling thread. It lies between its own slot and that of the next. */
struct checker_return {
    const void *address;     /* where its callee returns to */
    const void *const *slot; /* where that lies on the stack */
};

struct checker_frames {
    int count;
    const struct checker_return *items; /* innermost first; they last for good */
};

/* The frames of that stack and our own between them, as cheaply. NULL where return addresses are
 * not kept in such slots. */
const struct checker_frames *checker_frames_of(const void *caller);

/* DWARF's numbers for two registers of x86-64. */
enum {
    CHECKER_FRAME_POINTER = 6,
    CHECKER_STACK_POINTER = 7
};

/* Unwinds to one of those frames, for a register that its callee has preserved. */
bool checker_frame_register(const struct checker_return *frame, int number, int64_t *value);

/* From a signal handler: the stack of the code that was interrupted. */
const struct checker_stack *checker_stack_of_signal(void);

/* The stack beyond our own code and the C library. In an exit handler, that of exit()'s caller. */
const struct checker_stack *checker_stack_of_program(void);

/* The stack whose packed form these bytes are, or NULL. */
const struct checker_stack *checker_stack_unpack(const void *bytes, size_t size);

/* The same stack, in a form that another program can read if this process knows of other jobs. Hold
 * the engine's lock. */
const struct checker_stack *checker_stack_for_other_jobs(const struct checker_stack *stack);

/* Appends a frame line to a report's body for each frame. */
void checker_stack_describe(const struct checker_stack *stack, struct checker_text *body);

#endif
