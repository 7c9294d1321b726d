/* Switching recording on and off. A call or range is in the trace if it begins while its thread
 * records, and then it ends there too. All of these may be called before the collector starts. */
#ifndef VT_COLLECTOR_CORE_EVENTS_CONTROL_H
#define VT_COLLECTOR_CORE_EVENTS_CONTROL_H

#include "config/rules.h"

/* The numbers are those of VT_tracestate(). */
enum vt_trace_state {
    VT_TRACE_RECORDING,
    VT_TRACE_PAUSED,
    VT_TRACE_DISABLED /* for good: PROCESS or CLUSTER says no or discard */
};

/* For the calling thread. Pauses do not nest. */
void vt_trace_pause(void);
void vt_trace_resume(void);
enum vt_trace_state vt_trace_state(void);

/* For all threads, those still to come too. */
void vt_trace_set_all_paused(bool paused);

/* Whether the calling thread is recording, and inside a time window. */
bool vt_trace_records_now(void);

/* Whether the process recorded at a recent time, in seconds on the monotonic clock. The latest
 * pause or resumption before it counts, whichever thread made it. */
bool vt_trace_recorded_at(double seconds);

/* Whether ACTIVITY, STATE and SYMBOL let `function`, an id from vt_define_function(), through. */
bool vt_trace_shows(uint32_t function);

/* CLUSTER needs the number of this process's node before vt_collector_open(). */
void vt_trace_set_node(int node, int node_count);

/* For vt_collector_open(): applies PROCESS and CLUSTER, and settings that have just arrived. */
void vt_trace_place(int rank, int rank_count);

/* For the filter. */
const char *vt_trace_pause_cause(void);
bool vt_trace_is_in_window(void);
bool vt_trace_keeps_statistics(void);
bool vt_trace_may_keep_statistics(void); /* true also while the rank is not known */

/* For vt_collector_start(): starts the filter if the settings call for one. */
void vt_trace_start_control(void);

#endif
