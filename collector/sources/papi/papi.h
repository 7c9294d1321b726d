/* The PAPI events that COUNTER rules name, counted per thread. The library is loaded only if a rule
 * may mean one of its events. */
#ifndef VT_COLLECTOR_SOURCES_PAPI_PAPI_H
#define VT_COLLECTOR_SOURCES_PAPI_PAPI_H

#include <stdint.h>

/* Equal in processes that cannot count the same events for the same reasons; 0 if there are none.
 */
uint64_t vt_papi_faults(void);

#endif
