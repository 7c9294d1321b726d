/* SAMPLE: records where the threads of this process spend their CPU time. The monitor thread moves
 * the samples into the trace. All of these keep errno, and do nothing if sampling is off. */
#ifndef VT_COLLECTOR_SOURCES_SAMPLER_SAMPLER_H
#define VT_COLLECTOR_SOURCES_SAMPLER_SAMPLER_H

/* Once the trace is open, and before the monitor starts. */
void vt_sampler_start(int rank);

/* Writes the last samples. Do not hold vt_lock(). */
void vt_sampler_stop(void);

#endif
