/* The buffers that CUPTI writes its records into. It keeps a buffer until all work in it has
 * finished, so each takes one record: a kernel that hangs holds nothing else back. Thread-safe. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_BUFFERS_H
#define VT_COLLECTOR_SOURCES_CUPTI_BUFFERS_H

#include "collector/sources/cupti/abi.h"

#pragma GCC visibility push(hidden)

/* Call it once, first. */
void cupti_buffers_start(void);

cupti_buffer_source cupti_buffer_lend;
void cupti_buffer_take_back(uint8_t *buffer);

/* Counted from 1, in the order in which they were lent. */
uint64_t cupti_buffer_number(const uint8_t *buffer);

/* How many have been lent so far. */
uint64_t cupti_buffers_lent(void);

/* Visits, in any order, those that CUPTI still has of the first `lent`. A record is all zeros until
 * CUPTI fills it in, which it does for the times last. `visit` may take vt_lock(). */
void cupti_buffers_visit(uint64_t lent, void (*visit)(const void *record, uint64_t number));

#pragma GCC visibility pop

#endif
