/* Whether the program has kept a copy of a handle. MPI and the checker hold its value too, so their
 * places are listed before the program gets it: any place that holds it later is the program's, or
 * at least leaves doubt. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_LEAKS_LOST_HANDLES_H
#define VT_CHECKER_FACTS_LEAKS_LOST_HANDLES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    CHECKER_MOST_HOLDERS = 64
};

struct checker_handle_sample {
    uint32_t inverse; /* of the handle's first four bytes, so that this is no copy */
    int holder_count;
    uintptr_t holders[CHECKER_MOST_HOLDERS];
};

/* Both read all writable memory, except the stack from their own frame up to `own_frames_end`. The
 * first returns false if that is too much, or cannot be done. */
bool checker_handle_sample_take(struct checker_handle_sample *sample, const void *handle,
                                const void *own_frames_end);

/* Whether it is certain that `handle`, the same variable, and all else have lost that value. */
bool checker_handle_sample_is_lost(const struct checker_handle_sample *sample, const void *handle,
                                   const void *own_frames_end);

#endif
