/* The clock that TIMER chooses, and its synchronisation on the program's request. The exchange
 * itself needs MPI, so a back end provides it. */
#ifndef VT_COLLECTOR_TIMESYNC_H
#define VT_COLLECTOR_TIMESYNC_H

#include <stdbool.h>
#include <stdint.h>

void vt_timer_start(void);
const char *vt_timer_name(void);

/* Lists the timers if TIMER asks for that or names none of them. Call it on one rank. */
void vt_timer_report(void);

/* Equal in the processes that need no synchronisation with each other. */
uint64_t vt_timer_identity(void);

void vt_timesync_provide(bool (*synchronize)(void));

/* Collective over all ranks. False outside MPI_Init and MPI_Finalize. */
bool vt_timesync(void);

#endif
