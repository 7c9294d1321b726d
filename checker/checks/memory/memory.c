/* The family, and LOCAL:MEMORY:INACCESSIBLE. */
#include "checker/checks/memory/memory.h"

#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/pool.h"
#include "checker/facts/access/access.h"
#include "checker/facts/access/watch.h"
#include "checker/facts/memory/lifetime.h"
#include "checker/facts/memory/unfinished.h"
#include "checker/facts/memory/valgrind.h"
#include "checker/facts/variables/home.h"

#include <inttypes.h>
#include <string.h>

#pragma weak veritrace_heap

bool checker_memory_check_readable(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer)
{
    if (buffer->written)
        return true;
    if (checker_on(CHECK_MEMORY_ILLEGAL_ACCESS) && checker_under_valgrind())
        checker_valgrind_check_addressable(buffer);
    void *fault = NULL;
    if (!checker_on(CHECK_MEMORY_INACCESSIBLE) ||
        checker_memory_try(buffer, &fault) != CHECKER_UNREADABLE)
        return true;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_INACCESSIBLE);
    checker_report_text(report,
                        "The send buffer of %" PRId64 " bytes at %p cannot be read at address %p.",
                        checker_buffer_bytes(buffer), buffer->base, fault);
    checker_report_call(report, call, "It was passed to:");
    return !checker_report_emit(report);
}

void checker_memory_enter_mpi(void)
{
    checker_valgrind_mute();
    checker_watches_enter_mpi();
}

void checker_memory_leave_mpi(const struct pmpi_call *call)
{
    checker_watches_leave_mpi(call->function->flags & PMPI_POLL ? call->caller : NULL);
    checker_valgrind_unmute();
}

static void start(void)
{
    if (checker_needs(NEED_DATA | NEED_VARIABLES))
        checker_access_start();
    if (&veritrace_heap)
        veritrace_heap.on_shortage(checker_reserve_release);
    checker_allocators_start(checker_lifetime_note_free);
    checker_unfinished_start();
}

static void finish(void)
{
    CHECKER_LOCK_BLOCK();
    checker_unfinished_finish();
    checker_watches_finish();
    checker_access_finish();
}

/* The calls with buffers that no other family handles. */
static bool watches(const struct pmpi_function *function)
{
    return checker_needs(NEED_VARIABLES) && PMPI_HAS(function, items);
}

static bool is_sound(const struct pmpi_call *call, const void *base, bool written)
{
    struct checker_buffer buffer =
        checker_buffer_of(base, call->args.items, call->args.datatype, written);
    return checker_memory_check_place(call, &buffer);
}

static int before(struct pmpi_call *call)
{
    bool sound =
        (!PMPI_HAS(call->function, sendbuf) || is_sound(call, call->args.sendbuf, false)) &&
        (!PMPI_HAS(call->function, recvbuf) || is_sound(call, call->args.recvbuf, true));
    return sound ? MPI_SUCCESS : checker_refuse(call, MPI_ERR_BUFFER);
}

const struct checker_family checker_memory_family = {
    .start = start, .finish = finish, .watches = watches, .before = before};
