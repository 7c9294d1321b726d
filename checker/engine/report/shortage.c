/* The rank that is short tells all others before it sends anything unchecked, and whoever waits for
 * one of its headers or notes polls, and so hears. Nobody has to answer. */
#include "checker/engine/report/shortage.h"

#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/progress.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/print.h"
#include "checker/facts/variables/heap.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma weak veritrace_heap

enum {
    PIECE = 128 << 10, /* the program may take what is left of one, so they are small */
    PIECES = 128,
    LONGEST_WAIT_MS = 10000
};

static char *reserve; /* never touched, so it takes only address space */
static _Atomic int pieces_given;
static _Atomic bool is_short;
static _Atomic int short_rank = -1;

/* Takes no lock, and leaves the announcement to a later poll: it runs inside the allocator. */
static bool make_room(void)
{
    is_short = true;
    checker_job.is_unusual = true;
    int piece = pieces_given;
    while (piece < PIECES && !atomic_compare_exchange_weak(&pieces_given, &piece, piece + 1))
        continue;
    if (!reserve || piece == PIECES)
        return false;
    int saved_errno = errno;
    munmap(reserve + (size_t)piece * PIECE, PIECE);
    errno = saved_errno;
    return true;
}

/* Another thread of the program may yet free some. */
void checker_await_memory(void)
{
    static _Atomic int waited_ms;
    if (make_room())
        return;
    if (waited_ms++ < LONGEST_WAIT_MS) {
        poll(NULL, 0, 1);
        return;
    }
    char text[128];
    int size = snprintf(text, sizeof text,
                        "[%d] ERROR: the checker has no memory to finish a call => aborting\n",
                        checker_job.rank);
    checker_print_raw(text, (size_t)size);
    _exit(EXIT_FAILURE);
}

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
    if (VT_LIKELY(!is_short) || checker_job.phase != CHECKER_RUNNING)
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
    void *memory = mmap(NULL, (size_t)PIECES * PIECE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    reserve = memory == MAP_FAILED ? NULL : memory;
    checker_control_listen(CHECKER_TOPIC_SHORTAGE, stop_checking);
    if (&veritrace_heap)
        veritrace_heap.on_shortage(make_room);
}

const struct checker_family checker_shortage_family = {.start = start};
