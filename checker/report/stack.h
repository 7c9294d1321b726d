/* Call stacks of the program. Uses no MPI type. */
#ifndef VT_CHECKER_REPORT_STACK_H
#define VT_CHECKER_REPORT_STACK_H

#include <stddef.h>
#include <stdint.h>

/* Interned: equal stacks are one object, which lives as long as the process and never changes.
 * Its address is a good key for grouping by origin. */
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

#endif
