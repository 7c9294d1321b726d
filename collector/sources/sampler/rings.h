/* One perf event for each thread of this process, which stores the thread's program counter in a
 * ring of memory. No signal is sent and no descriptor stays open. Not thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_SAMPLER_RINGS_H
#define VT_COLLECTOR_SOURCES_SAMPLER_RINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct ring_sample {
    int64_t monotonic_ns;
    uintptr_t address;
    pid_t tid;
    uint32_t site; /* a sample has either the address or this call path */
};

/* Starts sampling the threads that are not sampled yet, except `spared`, once in each `period_ns`
 * of their CPU time. Returns NULL, or why some thread cannot be sampled; each is tried once. */
const char *rings_follow_threads(int64_t period_ns, pid_t spared);

/* Hands over the waiting samples, thread by thread. Returns how many the kernel has dropped.
 * Without `with_paths` it discards those with call paths, and does not call the loader. */
uint64_t rings_drain(void (*take)(struct ring_sample sample), bool with_paths);

void rings_close(void);

#endif
