#include "checker/collective/repeat.h"

#include "checker/job.h"
#include "checker/memory/claims.h"
#include "checker/memory/device.h"
#include "checker/order/clock.h"
#include "checker/params/predefined.h"
#include "pmpi/families.h"
#include "util/hash.h"

enum {
    SLOT_BITS = 5
};

static struct checker_part *kept[1 << SLOT_BITS];

/* These have no array among their arguments, and no audit. */
static bool is_ordinary(const struct pmpi_call *call)
{
    enum pmpi_id id = call->function->id;
    return (id == PMPI_ID_MPI_Allreduce || id == PMPI_ID_MPI_Reduce || id == PMPI_ID_MPI_Barrier) &&
           !checker_job.threaded && checker_clock_bytes == 0 &&
           !checker_any_on(CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS) |
                           CHECKER_BIT(CHECK_MEMORY_INITIALIZATION)) &&
           !checker_claims_exist();
}

static struct checker_part **slot_of(const struct checker_stack *stack)
{
    return &kept[(uintptr_t)stack * VT_HASH_MULTIPLIER >> (64 - SLOT_BITS)];
}

/* The handle of anything else may be freed, or come to mean another. */
static bool is_all_predefined(const struct checker_part *part, const struct pmpi_call *call)
{
    return !PMPI_HAS(call->function, op) ||
           (part->blocks.count > 0 && !part->blocks.incomplete &&
            part->blocks.items[0].buffer.type->predefined &&
            checker_predefined_find(PMPI_IS_OP, PMPI_KEY(call->args.op)));
}

void checker_repeat_offer(struct checker_part *part, const struct pmpi_call *call)
{
    if (!is_ordinary(call) || !part->origin.stack || part->unsure ||
        !is_all_predefined(part, call) || checker_device_present())
        return;
    struct checker_part **slot = slot_of(part->origin.stack);
    if (*slot)
        checker_part_release(*slot);
    part->references++;
    *slot = part;
}

struct checker_part *checker_repeat_find(const struct checker_comm *comm,
                                         const struct pmpi_call *call)
{
    if (!is_ordinary(call))
        return NULL;
    const struct checker_stack *stack = checker_stack_capture(call->caller);
    struct checker_part *part = *slot_of(stack);
    if (!part || part->origin.stack != stack || part->origin.function != call->function->id ||
        part->comm != comm || part->references > 1 || part->unsure)
        return NULL;
    for (int i = 0; i < call->function->param_count; i++) {
        if (pmpi_argument(call, i).integer != part->origin.args[i].integer)
            return NULL;
    }
    part->references++;
    return part;
}

void checker_repeats_forget(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(kept); i++) {
        if (kept[i]) {
            checker_part_release(kept[i]);
            kept[i] = NULL;
        }
    }
}
