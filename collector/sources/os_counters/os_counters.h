/* The operating system's counters. They have a stream of their own, which the monitor fills. */
#ifndef VT_COLLECTOR_SOURCES_OS_COUNTERS_OS_COUNTERS_H
#define VT_COLLECTOR_SOURCES_OS_COUNTERS_OS_COUNTERS_H

#include <stdbool.h>

/* Whether `name` is one of them, with its class or without. */
bool vt_system_counter_exists(const char *name);

/* Starts those that COUNTER switches on. One process of each node should pass `for_node`. */
void vt_system_counters_start(bool for_node);

/* Takes a sample out of turn, while the monitor is not running. */
void vt_system_counters_sample(void);

#endif
