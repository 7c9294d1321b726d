/* LOCAL:THREAD:BUFFER_RACE: what other threads do to the buffers of a call that is held back.
 * A copy shows every change. Watchpoints on a few words add loads, and the line of the access. */
#ifndef VT_CHECKER_CHECKS_THREADS_BUFFERS_H
#define VT_CHECKER_CHECKS_THREADS_BUFFERS_H

#include "checker/checks/threads/hold.h"

/* The caller of these two holds the engine's lock. The first sets its `buffers`, if it has any. The
 * second gives a report if the calls share a byte that one of them writes. */
void checker_buffers_describe(struct checker_hold *hold);
struct checker_report *checker_buffers_compare(const struct checker_hold *held,
                                               const struct checker_hold *arriving);

/* Whether MPI may fill less than the call's buffer, and says how much in the status. */
bool checker_buffers_may_stay_unfilled(const struct pmpi_function *function);

struct checker_buffer_race {
    struct checker_report *report; /* or NULL */
    int64_t needed;                /* if not 0, it holds only if MPI fills so many bytes */
};

/* Around checker_hold_wait(). */
void checker_buffers_watch(struct checker_hold *hold);
struct checker_buffer_race checker_buffers_judge(struct checker_hold *hold);

void checker_buffers_free(struct checker_hold *hold);

#endif
