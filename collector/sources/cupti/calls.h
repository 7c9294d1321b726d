/* Records CUDA's calls on the threads that make them, among their ranges and MPI calls. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_CALLS_H
#define VT_COLLECTOR_SOURCES_CUPTI_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Returns an enum cupti_result. */
int cupti_calls_subscribe(void);
void cupti_calls_unsubscribe(void);

/* Whether the launch was made while its thread did not record. */
bool cupti_launch_is_hidden(uint32_t correlation);

#pragma GCC visibility pop

#endif
