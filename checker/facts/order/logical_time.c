#include "checker/facts/order/logical_time.h"

#include "checker/engine/family.h"
#include "checker/engine/lock.h"
#include "pmpi/families.h"

enum {
    TICK = 2
};

checker_time checker_time_now;

static struct checker_knowledge knowledge;
static int lasting_doubts; /* such as windows, in which the program may see news at any moment */

static checker_time without_doubt(checker_time time)
{
    return time & ~(checker_time)CHECKER_TIME_IN_DOUBT;
}

checker_time checker_time_tick(void)
{
    return without_doubt(checker_time_now += TICK);
}

void checker_time_learn(checker_time time)
{
    checker_time_now = checker_time_merge(checker_time_now, time);
    knowledge.doubts += time & CHECKER_TIME_IN_DOUBT;
    if (without_doubt(time) > knowledge.latest)
        knowledge.latest = without_doubt(time);
}

void checker_time_doubt(void)
{
    checker_time_learn(CHECKER_TIME_IN_DOUBT);
}

/* Another thread may have heard of something since the others entered the meeting. */
void checker_time_met_all(void)
{
    if (lasting_doubts == 0 && !checker_job.threaded)
        checker_time_now = without_doubt(checker_time_now);
}

struct checker_knowledge checker_time_knowledge(void)
{
    knowledge.doubts += lasting_doubts > 0;
    return knowledge;
}

static bool watches(const struct pmpi_function *function)
{
    switch (function->family) {
    case PMPI_FAMILY_comm_create:
        return function->subtype >= PMPI_COMM_GROUP;
    case PMPI_FAMILY_win_create:
    case PMPI_FAMILY_win_free:
    case PMPI_FAMILY_file_open:
        return true;
    default:
        return function->does == PMPI_DOES_look_up_name ||
               function->flags &
                   (PMPI_SHARED_POINTER | PMPI_COLLECTIVE | PMPI_COLLECTIVE_IO | PMPI_HIDES_ORDER);
    }
}

static void after(struct pmpi_call *call, int code)
{
    static bool has_hidden_order;
    const struct pmpi_function *function = call->function;
    CHECKER_LOCK_BLOCK();
    if (function->flags & PMPI_HIDES_ORDER && !has_hidden_order) {
        has_hidden_order = true;
        lasting_doubts++;
    }
    if (code == MPI_SUCCESS && function->family == PMPI_FAMILY_win_create)
        lasting_doubts++;
    if (code == MPI_SUCCESS && function->family == PMPI_FAMILY_win_free)
        lasting_doubts--;
    checker_time_doubt();
}

const struct checker_family checker_time_family = {.watches = watches, .after = after};
