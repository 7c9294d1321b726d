/* Writes STATUS records: what threads are doing now, and where. */
#ifndef VT_COLLECTOR_SOURCES_STATUS_THREADS_H
#define VT_COLLECTOR_SOURCES_STATUS_THREADS_H

#include <stdint.h>
#include <sys/types.h>

/* One for each of the program's threads in this process. Those of MPI and ours are left out. */
void vt_status_define_threads(uint32_t question, int rank);

/* One for another rank of this host, if it is stopped or dead. */
void vt_status_define_other(uint32_t question, int rank, pid_t pid);

#endif
