/* Calls into the shared libraries that LIBRARY names. */
#ifndef VT_COLLECTOR_SOURCES_LIBRARIES_LIBRARIES_H
#define VT_COLLECTOR_SOURCES_LIBRARIES_LIBRARIES_H

/* Once the trace is open. */
void vt_libraries_start(int rank);

/* As the process ends: rank 0 names the lines that have intercepted nothing. */
void vt_libraries_report(void);

#endif
