/* The operating system's counters. They have a stream of their own, which the monitor fills. */
#ifndef VT_COLLECTOR_SOURCES_OS_COUNTERS_OS_COUNTERS_H
#define VT_COLLECTOR_SOURCES_OS_COUNTERS_OS_COUNTERS_H

#include <stdbool.h>

/* Whether `name` is one of them, with its class or without. */
bool vt_os_counter_exists(const char *name);

#endif
