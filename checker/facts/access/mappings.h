/* How an address is mapped at this moment, by the kernel's list. The caller holds the engine's
 * lock. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_MAPPINGS_H
#define VT_CHECKER_FACTS_ACCESS_MAPPINGS_H

#include <stdint.h>

enum checker_mapping {
    CHECKER_MAPPING_UNKNOWN, /* there is no /proc */
    CHECKER_NOT_MAPPED,
    CHECKER_MAPPED_FOR_GOOD, /* the main stack, or the heap of brk() */
    CHECKER_MAPPED_PLAINLY,  /* anonymous, shared or a regular file */
    CHECKER_MAPPED_UNREADABLY,
    CHECKER_MAPPED_FROM_DEVICE
};

/* Takes a few microseconds, and longer if the process has mapped or unmapped something. */
enum checker_mapping checker_mapping_at(int64_t address);

#endif
