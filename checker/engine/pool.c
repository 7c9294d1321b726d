#include "checker/engine/pool.h"

#include "checker/engine/job.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECE = 128 << 10, /* the program may take what is left of one, so they are small */
    PIECES = 128,
    LONGEST_WAIT_MS = 10000
};

static char *reserve; /* never touched, so it takes only address space */
static _Atomic int pieces_given;
_Atomic bool checker_memory_is_short;

void checker_reserve_start(void)
{
    void *memory = mmap(NULL, (size_t)PIECES * PIECE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    reserve = memory == MAP_FAILED ? NULL : memory;
}

bool checker_reserve_release(void)
{
    checker_memory_is_short = true;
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
    if (checker_reserve_release())
        return;
    if (waited_ms++ < LONGEST_WAIT_MS) {
        poll(NULL, 0, 1);
        return;
    }
    char text[128];
    int size = snprintf(text, sizeof text,
                        "[%d] ERROR: the checker has no memory to finish a call => aborting\n",
                        checker_job.rank);
    (void)!write(STDERR_FILENO, text, (size_t)size);
    _exit(EXIT_FAILURE);
}
