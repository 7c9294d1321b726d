/* How a test program plays the parts of the CUDA runtime and of the GPU. */
#ifndef STAND_IN_H
#define STAND_IN_H

#include "collector/sources/cupti/abi.h"

/* As the end of a piece of work. */
#define STAND_IN_NEVER UINT64_MAX

/* Work that is to end later than this from now has a faulty time, and counts as finished. */
#define STAND_IN_HORIZON UINT64_C(100000000000)

/* Nanoseconds. */
uint64_t stand_in_clock(void);

/* A runtime call that makes a driver call, or with `runtime` NULL the driver call alone. Returns
 * its correlation id. */
uint32_t stand_in_call(const char *runtime, const char *driver);

/* The two halves of a runtime call that takes time. */
void stand_in_begin(const char *runtime);
void stand_in_end(const char *runtime);

/* Launches the work that the activity record describes. */
void stand_in_add(const void *record, size_t size);
void stand_in_drop(size_t count);

/* The records that the tool has not got yet. */
size_t stand_in_queued(void);

#endif
