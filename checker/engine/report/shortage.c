/* The rank that is short tells all others before it sends anything unchecked, and whoever waits for
 * one of its headers or notes polls, and so hears. Nobody has to answer. */
#include "checker/engine/report/shortage.h"

#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/print.h"
#include "checker/engine/transport/control.h"

#include <stdatomic.h>

static _Atomic int short_rank = -1;

static void stop_checking(int source, const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    if (short_rank < 0)
        short_rank = source;
    checker_job.failing = true;
    checker_job.unchecked = true;
    checker_job.is_unusual = true;
}

void checker_shortage_poll(void)
{
    if (VT_LIKELY(!checker_memory_is_short) || checker_job.phase != CHECKER_RUNNING)
        return;
    CHECKER_LOCK_BLOCK();
    if (checker_job.unchecked)
        return;
    checker_control_poll();
    if (checker_job.unchecked)
        return;
    for (int rank = 0; rank < checker_job.size; rank++) {
        if (rank != checker_job.rank)
            checker_control_send(rank, CHECKER_TOPIC_SHORTAGE, NULL, 0);
    }
    stop_checking(checker_job.rank, NULL, 0);
    if (checker_host_state_post(CHECKER_NOTICE_SHORTAGE))
        checker_print_line(checker_job.rank, "WARNING",
                           "out of memory: checking stops on all ranks, and the job goes on");
}

int checker_shortage_rank(void)
{
    return short_rank;
}

static void start(void)
{
    checker_reserve_start();
    checker_control_listen(CHECKER_TOPIC_SHORTAGE, stop_checking);
}

const struct checker_family checker_shortage_family = {.start = start};
