/* The sources of events. The row X(name) stands for `const struct vt_source vt_name_source`. Their
 * operations run in this order, and the first to choose an imported function has it. */
#include "collector/core/source.h"

#include <stddef.h>

#define SOURCES(X) \
    X(instrument)  \
    X(nvtx)        \
    X(api)         \
    X(cupti)       \
    X(sampler)     \
    X(heartbeat)   \
    X(openmp)      \
    X(syscalls)    \
    X(libraries)   \
    X(usage)       \
    X(papi)        \
    X(os_counters) \
    X(status)

#define DECLARE(name) extern const struct vt_source vt_##name##_source;
SOURCES(DECLARE)

#define ADDRESS(name) &vt_##name##_source,
const struct vt_source *const vt_sources[] = {SOURCES(ADDRESS) NULL};
