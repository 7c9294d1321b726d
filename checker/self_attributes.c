#include "checker/self_attributes.h"

#include "checker/engine/job.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/sessions.h"
#include "util/array.h"

static VT_ARRAY(int) keyvals; /* oldest first */
static _Atomic bool has_unseen;

static bool sets(const struct pmpi_function *function)
{
    return function->does == PMPI_DOES_set_comm_attribute;
}

static bool watches(const struct pmpi_function *function)
{
    return checker_sessions_began_job() &&
           (sets(function) || function->does == PMPI_DOES_delete_comm_attribute);
}

static void after(struct pmpi_call *call, int code)
{
    if (code != MPI_SUCCESS || call->args.comm != MPI_COMM_SELF)
        return;
    int keyval = (int)pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_KEYVAL)).integer;
    CHECKER_LOCK_BLOCK();
    size_t kept = 0;
    for (size_t i = 0; i < keyvals.count; i++) {
        if (keyvals.items[i] != keyval)
            keyvals.items[kept++] = keyvals.items[i];
    }
    keyvals.count = kept;
    while (sets(call->function) && !VT_ARRAY_PUSH(&keyvals, keyval))
        checker_await_memory();
}

static void bypassed(const struct pmpi_function *function)
{
    if (watches(function))
        has_unseen = true;
}

static bool take_newest(int *keyval)
{
    CHECKER_LOCK_BLOCK();
    if (keyvals.count == 0 || has_unseen || checker_job.unchecked)
        return false;
    *keyval = keyvals.items[--keyvals.count];
    return true;
}

/* A callback may set or delete others. */
void checker_self_attributes_delete(void)
{
    for (int keyval = 0; take_newest(&keyval);)
        PMPI_REAL(Comm_delete_attr)(MPI_COMM_SELF, keyval);
}

bool checker_self_attributes_remain(void)
{
    CHECKER_LOCK_BLOCK();
    return keyvals.count > 0 || has_unseen;
}

const struct checker_family checker_self_attributes_family = {
    .watches = watches, .after = after, .bypassed = bypassed};
