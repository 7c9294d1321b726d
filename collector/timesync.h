/* Clock synchronisation on the program's request. The exchange itself needs MPI, so a back end
 * provides it. */
#ifndef VT_COLLECTOR_TIMESYNC_H
#define VT_COLLECTOR_TIMESYNC_H

#include <stdbool.h>

void vt_timesync_provide(bool (*synchronize)(void));

/* Collective over all ranks. False outside MPI_Init and MPI_Finalize. */
bool vt_timesync(void);

#endif
