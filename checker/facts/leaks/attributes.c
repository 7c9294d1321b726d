#include "checker/facts/leaks/attributes.h"

#include "checker/engine/job.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "util/array.h"

typedef VT_ARRAY(int) keyval_list; /* oldest first */

static keyval_list on_self, on_world;
static _Atomic bool has_unseen;

static keyval_list *list_of(MPI_Comm comm)
{
    return comm == MPI_COMM_SELF ? &on_self : comm == MPI_COMM_WORLD ? &on_world : NULL;
}

static bool sets(const struct pmpi_function *function)
{
    return function->does == PMPI_DOES_set_comm_attribute;
}

static bool watches(const struct pmpi_function *function)
{
    return sets(function) || function->does == PMPI_DOES_delete_comm_attribute;
}

static void after(struct pmpi_call *call, int code)
{
    keyval_list *keyvals = list_of(call->args.comm);
    if (code != MPI_SUCCESS || !keyvals)
        return;
    int keyval = (int)pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_KEYVAL)).integer;
    CHECKER_LOCK_BLOCK();
    size_t kept = 0;
    for (size_t i = 0; i < keyvals->count; i++) {
        if (keyvals->items[i] != keyval)
            keyvals->items[kept++] = keyvals->items[i];
    }
    keyvals->count = kept;
    while (sets(call->function) && !VT_ARRAY_PUSH(keyvals, keyval))
        checker_await_memory();
}

static void bypassed(const struct pmpi_function *function)
{
    if (watches(function))
        has_unseen = true;
}

bool checker_attributes_remain(MPI_Comm comm)
{
    CHECKER_LOCK_BLOCK();
    return list_of(comm)->count > 0 || has_unseen;
}

static bool take_newest(int *keyval)
{
    CHECKER_LOCK_BLOCK();
    if (on_self.count == 0 || has_unseen || checker_job.unchecked)
        return false;
    *keyval = on_self.items[--on_self.count];
    return true;
}

/* A callback may set or delete others. */
void checker_attributes_delete_on_self(void)
{
    for (int keyval = 0; take_newest(&keyval);)
        PMPI_REAL(Comm_delete_attr)(MPI_COMM_SELF, keyval);
}

const struct checker_family checker_attributes_family = {
    .watches = watches, .after = after, .bypassed = bypassed};
