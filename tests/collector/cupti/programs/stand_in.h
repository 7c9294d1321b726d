/* How a test program plays the parts of the CUDA runtime and of the GPU. */
#ifndef STAND_IN_H
#define STAND_IN_H

#include "collector/cupti/abi.h"

/* What the tool has given as its clock. 0 until it has. */
uint64_t stand_in_clock(void);

/* A runtime call that makes a driver call, or with `runtime` NULL the driver call alone. Returns
 * its correlation id. */
uint32_t stand_in_call(const char *runtime, const char *driver);

/* Queues an activity record. It is delivered at the next flush; if `is_complete` is 0, at a forced
 * one. */
void stand_in_add(const void *record, size_t size, int is_complete);
void stand_in_drop(size_t count);
int stand_in_queued(void);

#endif
