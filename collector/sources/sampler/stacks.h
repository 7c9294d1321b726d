/* The call paths of samples. A second perf event of each thread, which fires less often, copies the
 * top of its stack, and the copy is unwound later. Not thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_SAMPLER_STACKS_H
#define VT_COLLECTOR_SOURCES_SAMPLER_STACKS_H

#include <stddef.h>
#include <stdint.h>

enum {
    STACKS_COPIED_BYTES = 1 << 14,
    STACKS_LARGEST_RECORD = STACKS_COPIED_BYTES + 256,
    STACKS_PERIODS = 4 /* of plain samples, from one path to the next */
};

/* Defines the path of one of its samples, and returns its site; 0 for one inside an MPI call.
 * `fields` follow the record's header. It can take milliseconds. Do not hold vt_lock(). */
uint32_t stacks_define_path(const uint64_t *fields, size_t count);

#endif
