/* The PAPI events that COUNTER rules name, counted per thread. The library is loaded only if a rule
 * may mean one of its events. */
#ifndef VT_COLLECTOR_SOURCES_PAPI_PAPI_H
#define VT_COLLECTOR_SOURCES_PAPI_PAPI_H

#include "collector/core/events/record.h"

/* Call once, before any thread records. What goes wrong is kept for the functions below. */
void vt_papi_start(void);

/* Equal in processes that cannot count the same events for the same reasons; 0 if there are none.
 */
uint64_t vt_papi_faults(void);

/* Warns of each of those events. */
void vt_papi_report(void);

/* Warns of names that PAPI does not know. Call it late: the program may define such a counter. */
void vt_papi_report_unknown(void);

bool vt_papi_is_counting(void);

/* These concern the calling thread, whose counting starts with its first sample. */
void vt_papi_sample(struct vt_thread *thread);
void vt_papi_end_thread(void);

/* What happens between these two is our own work, and is not counted. They keep errno. */
void vt_papi_look_away(void);
void vt_papi_look_back(void);

#endif
