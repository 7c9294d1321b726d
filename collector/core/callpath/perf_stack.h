/* Has the samples of a perf event hold what it takes to unwind their thread. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_PERF_STACK_H
#define VT_COLLECTOR_CORE_CALLPATH_PERF_STACK_H

#include "collector/core/callpath/thread_image.h"

#include <linux/perf_event.h>

/* An event that fires once in each `period_ns` of a thread's CPU time outside the kernel. A sample
 * has the address and the monotonic time, and unless `stack_bytes` is 0, that much of the stack. */
struct perf_event_attr vt_perf_clock_event(int64_t period_ns, uint32_t stack_bytes);

/* Sets the registers and the stack from the `count` words that follow a sample's header. */
bool vt_perf_stack_image(const uint64_t *fields, size_t count, struct vt_thread_image *image);

#endif
