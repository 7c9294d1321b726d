/* How an address is mapped at this moment, by the kernel's list. Not thread-safe. */
#ifndef VT_UTIL_MAPPING_KINDS_H
#define VT_UTIL_MAPPING_KINDS_H

#include <stdint.h>

enum vt_mapping_kind {
    VT_MAPPING_UNKNOWN, /* there is no /proc */
    VT_NOT_MAPPED,
    VT_MAPPED_FOR_GOOD, /* the main stack, or the heap of brk() */
    VT_MAPPED_PLAINLY,  /* anonymous, shared or a regular file */
    VT_MAPPED_UNREADABLY,
    VT_MAPPED_FROM_DEVICE
};

/* Takes a few microseconds, and longer if the process has mapped or unmapped something. */
enum vt_mapping_kind vt_mapping_kind_at(uintptr_t address);

#endif
