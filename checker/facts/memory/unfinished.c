#include "checker/facts/memory/unfinished.h"

#include "checker/engine/frame.h"
#include "checker/engine/lock.h"
#include "checker/facts/memory/claims.h"
#include "util/map.h"

/* The buffer of a request that was freed while active. */
struct orphan {
    struct checker_lifetime lifetime;
    struct checker_origin owner;
};

bool checker_call_may_inform[PMPI_FUNCTION_COUNT];

static VT_ARRAY(struct orphan) orphans;
static struct vt_map watched; /* their pins and frames: one orphan is enough for each */

static bool may_inform(const struct pmpi_function *function)
{
    switch (function->family) {
    case PMPI_FAMILY_send:
        return !(function->flags & PMPI_NONBLOCKING) && function->flags & PMPI_SYNCHRONOUS;
    case PMPI_FAMILY_recv:
    case PMPI_FAMILY_collective:
        return !(function->flags & PMPI_NONBLOCKING) || function->flags & PMPI_PERSISTENT;
    case PMPI_FAMILY_start:
    case PMPI_FAMILY_type_create:
    case PMPI_FAMILY_type_commit:
    case PMPI_FAMILY_type_free:
        return false;
    default:
        return !(function->flags & (PMPI_TELLS_NOTHING | PMPI_NO_CODE));
    }
}

void checker_unfinished_start(void)
{
    for (int id = 0; id < PMPI_FUNCTION_COUNT; id++)
        checker_call_may_inform[id] = pmpi_functions[id] && may_inform(pmpi_functions[id]);
}

static uint64_t key_of(const struct checker_lifetime *lifetime)
{
    return lifetime->pin ? (uintptr_t)lifetime->pin : (uintptr_t)lifetime->home.frame;
}

void checker_unfinished_adopt(struct checker_lifetime *lifetime, const struct checker_origin *owner)
{
    if (!lifetime->is_held || lifetime->taken_after != checker_lifetimes.informing_calls ||
        pmpi_functions[owner->function]->flags & PMPI_BUFFERED ||
        vt_map_find(&watched, key_of(lifetime)) ||
        !VT_ARRAY_PUSH(&orphans, (struct orphan){*lifetime, *owner}))
        return;
    vt_map_put_number(&watched, key_of(lifetime), 1);
    lifetime->pin = NULL;
    checker_lifetimes.need_look = true;
}

/* Returns whether it reported. Another thread may have been informed meanwhile. */
static bool check(struct orphan *orphan, const struct pmpi_call *call)
{
    struct checker_lifetime *lifetime = &orphan->lifetime;
    uint64_t until = lifetime->pin ? lifetime->pin->freed_after : checker_lifetimes.informing_calls;
    if (until != lifetime->taken_after || !checker_lifetime_has_broken_by(lifetime, call))
        return false;
    struct checker_report *report = checker_lifetime_describe(lifetime, "A buffer", &orphan->owner);
    checker_report_text(report, "Freeing the request has not completed the operation, and no call "
                                "since could show that it was complete.");
    checker_lifetime_name_owner(report, &orphan->owner, "it");
    checker_report_call(report, call, "That was noticed at:");
    checker_report_on_unlock(report);
    return true;
}

static void release(struct orphan *orphan)
{
    vt_map_remove(&watched, key_of(&orphan->lifetime));
    checker_lifetime_end(&orphan->lifetime);
}

/* A block that has been reported stays a little longer, so that MPI does not crash on it while the
 * job is ended. */
void checker_unfinished_look(const struct pmpi_call *call)
{
    bool informs = checker_call_may_inform[call->function->id];
    CHECKER_LOCK_BLOCK();
    checker_lifetimes.need_look = false;
    bool has_early_free = atomic_exchange(&checker_lifetimes.has_early_free, false);
    if (has_early_free)
        checker_claims_inspect_early_frees(call);
    if (informs || has_early_free) {
        size_t kept = 0;
        for (struct orphan *orphan = orphans.items; orphan < orphans.items + orphans.count;
             orphan++) {
            if (check(orphan, call) || !informs)
                orphans.items[kept++] = *orphan;
            else
                release(orphan);
        }
        orphans.count = kept;
    }
    if (orphans.count > 0)
        checker_lifetimes.need_look = true;
}

void checker_unfinished_finish(void)
{
    for (size_t i = 0; i < orphans.count; i++) {
        check(&orphans.items[i], checker_frame.call);
        release(&orphans.items[i]);
    }
    orphans.count = 0;
}
