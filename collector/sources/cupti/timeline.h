/* Puts GPU work, which arrives late and in any order, on a track for each stream. Thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_TIMELINE_H
#define VT_COLLECTOR_SOURCES_CUPTI_TIMELINE_H

#include "stf/records.h"

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct gpu_work {
    uint64_t start, end; /* CUPTI's nanoseconds */
    uint32_t function;
    enum stf_gpu_work kind;
    uint32_t device, context, stream;
    uint32_t launch;
    int64_t bytes, blocks, threads;
};

/* Call it before any work has run. */
void timeline_start(void);

/* Drops all work, that to come too. */
void timeline_close(void);

/* Keeps the work until a timeline_write() for a time after its end, or until much has gathered.
 * Do not hold vt_lock(). */
void timeline_add(const struct gpu_work *work);
void timeline_write(uint64_t until_ns);

void timeline_name_device(uint32_t device, const char *name);
void timeline_name_stream(uint32_t stream, const char *name);

/* Notes in the trace that work is missing. */
void timeline_note_loss(size_t count, const char *cause);
size_t timeline_losses(void);

#pragma GCC visibility pop

#endif
