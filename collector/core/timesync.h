/* The clock that TIMER chooses, and its synchronisation on the program's request. The exchange
 * itself needs MPI or a socket, so a back end or libVTcs provides it. */
#ifndef VT_COLLECTOR_CORE_TIMESYNC_H
#define VT_COLLECTOR_CORE_TIMESYNC_H

#include "util/clock.h"

#include <stdbool.h>
#include <stdint.h>

void vt_timer_start(void);
const char *vt_timer_name(void);

/* Lists the timers if TIMER asks for that or names none of them. Call it on one rank. */
void vt_timer_report(void);

/* Equal in the processes that need no synchronisation with each other. */
uint64_t vt_timer_identity(void);

/* Notes that rank 0's monotonic clock was `offset` nanoseconds ahead of ours. */
void vt_timesync_record(struct vt_clock_sample when, int64_t offset);

/* One round trip for rank 0's monotonic time. False if it failed. */
typedef bool vt_time_question(void *peer, bool is_last, int64_t *answer);

/* Asks up to `most` times within `seconds`, then records the offset and stores it. */
bool vt_timesync_measure(vt_time_question *ask, void *peer, int64_t most, double seconds,
                         int64_t *offset);

void vt_timesync_provide(bool (*synchronize)(void));

/* Collective over all ranks. False outside MPI_Init and MPI_Finalize. */
bool vt_timesync(void);

#endif
