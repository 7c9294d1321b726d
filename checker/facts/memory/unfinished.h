/* Buffers that go away under an operation for which the program may never wait.
 *
 * A program may free a request, learn from a reply that the operation is over, and then free the
 * buffer. But until some call has told it anything of other ranks, it cannot know. A buffer that is
 * freed before that is reported after the next call, whether or not MPI happened to be done. */
#ifndef VT_CHECKER_FACTS_MEMORY_UNFINISHED_H
#define VT_CHECKER_FACTS_MEMORY_UNFINISHED_H

#include "checker/engine/job.h"
#include "checker/engine/report/origin.h"
#include "checker/facts/memory/lifetime.h"

#include <stdatomic.h>

/* Whether the end of a call may show the program that an operation is complete. */
extern bool checker_call_may_inform[PMPI_FUNCTION_COUNT];

void checker_unfinished_start(void);
void checker_unfinished_look(const struct pmpi_call *call);

/* For the dispatcher, at the end of each call. Hold no lock. */
static inline void checker_unfinished_follow(const struct pmpi_call *call)
{
    if (VT_UNLIKELY(atomic_load_explicit(&checker_lifetimes.need_look, memory_order_relaxed)))
        checker_unfinished_look(call);
    if (!checker_call_may_inform[call->function->id])
        return;
    if (checker_job.threaded)
        checker_lifetimes.informing_calls++;
    else
        atomic_store_explicit(&checker_lifetimes.informing_calls,
                              checker_lifetimes.informing_calls + 1, memory_order_relaxed);
}

/* The rest need the engine's lock. */

/* The request of an active operation is being freed. Takes over the lifetime, if that is of use. */
void checker_unfinished_adopt(struct checker_lifetime *lifetime,
                              const struct checker_origin *owner);

void checker_unfinished_finish(void);

#endif
