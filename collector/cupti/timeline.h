/* Puts GPU work, which arrives late and in any order, on a track for each stream. Thread-safe. */
#ifndef VT_COLLECTOR_CUPTI_TIMELINE_H
#define VT_COLLECTOR_CUPTI_TIMELINE_H

#include "stf/records.h"

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct gpu_work {
    uint64_t start, end; /* ticks */
    uint32_t function;
    enum stf_gpu_work kind;
    uint32_t device, context, stream;
    uint32_t launch;
    int64_t bytes, blocks, threads;
};

/* Keeps the work until the next timeline_write(), or until much has gathered. */
void timeline_add(const struct gpu_work *work);
void timeline_write(void);

void timeline_name_device(uint32_t device, const char *name);
void timeline_name_stream(uint32_t stream, const char *name);

/* Notes in the trace that work is missing. */
void timeline_note_loss(size_t count, const char *cause);
size_t timeline_losses(void);

#pragma GCC visibility pop

#endif
