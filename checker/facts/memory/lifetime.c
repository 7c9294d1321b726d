#include "checker/facts/memory/lifetime.h"

#include "checker/dispatch.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/origin.h"
#include "checker/facts/access/access.h"
#include "checker/facts/variables/sections.h"
#include "collector/python/python.h"
#include "pmpi/dispatch.h"

#include <stdatomic.h>

#define SECTION_ADVICE                                                                       \
    "The compiler copies a section that is not contiguous. Use a contiguous array, or pass " \
    "the first element with a datatype."

struct checker_leases checker_leases;

/* Inside MPI, as in MPI_Free_mem, the program's own line is that of its call. */
void checker_lease_note_free(struct checker_pin *pin, const void *caller)
{
    if (checker_frame.call && pmpi_self.state == PMPI_IN_MPI)
        caller = checker_frame.call->caller;
    else if (pmpi_has_python_lines)
        caller = vt_python_caller(caller);
    pin->freed_at = checker_stack_capture(caller);
    pin->freed_after = checker_leases.informing_calls;
    pin->freed_by = caller;
    if (pin->freed_after == pin->taken_after) {
        checker_leases.has_early_free = true;
        checker_leases.need_look = true;
    }
}

void checker_lease_take(struct checker_lease *lease, const struct pmpi_call *call, int64_t address)
{
    const struct checker_home *home = &lease->home;
    checker_home_find(call->caller, address, &lease->home);
    lease->pin =
        home->kind == CHECKER_ON_HEAP ? checker_heap->pin((uintptr_t)home->span.low) : NULL;
    lease->is_held = lease->pin || home->frame;
    lease->taken_after = checker_leases.informing_calls;
    if (lease->pin)
        atomic_store_explicit(&lease->pin->taken_after, lease->taken_after, memory_order_relaxed);
    lease->section =
        VT_UNLIKELY(home->is_unnamed) && call->from_fortran && home->frame->address != call->caller
            ? checker_section_copied(home->frame->address, CHECKER_ANY_POSITION)
            : NULL;
}

void checker_lease_end(struct checker_lease *lease)
{
    if (lease->pin)
        checker_heap->unpin(lease->pin);
    lease->pin = NULL;
    lease->is_held = false;
}

/* A temporary copy lasts only as long as the function that it was made for. */
static const struct checker_return *return_of(const struct checker_lease *lease)
{
    return lease->section ? lease->home.frame : lease->home.frame + 1;
}

/* While a function runs, its return address stays. The stack of a thread may be gone. */
__attribute__((no_sanitize("address", "thread"))) static void look_at_frame(void *context)
{
    struct checker_lease *lease = context;
    lease->is_held = *return_of(lease)->slot == return_of(lease)->address;
}

static bool is_freed_copy(const struct checker_pin *pin, const struct checker_origin *owner)
{
    return owner->from_fortran && owner->stack &&
           checker_section_is_freed_at(pin->freed_by, owner->stack->returns, owner->stack->depth);
}

struct checker_report *checker_lease_describe(struct checker_lease *lease, const char *noun,
                                              const struct checker_origin *owner)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    const struct checker_stack *stack =
        lease->pin ? lease->pin->freed_at : checker_stack_intern(&lease->home.frame->address, 1);
    if (lease->pin ? is_freed_copy(lease->pin, owner) : lease->section != NULL) {
        checker_report_text(
            report, "%s is a temporary copy of %s%s, which died while MPI owned it.\n%s", noun,
            lease->pin ? "an array section or expression" : "the array section ",
            lease->pin ? "" : lease->section, SECTION_ADVICE);
        checker_report_stack(report, stack, "The copy lasted only for:");
        return report;
    }
    struct checker_text place = {0};
    if (lease->home.kind == CHECKER_IN_FRAME ||
        (lease->home.kind == CHECKER_IN_LOCAL &&
         !checker_home_confirm(&lease->home, lease->home.span.low)))
        checker_text_printf(&place, "a local variable");
    else
        checker_home_print(&lease->home, &place);
    checker_report_text(report, "%s lies in %s, %s while MPI owned it.", noun,
                        checker_text_string(&place),
                        lease->pin ? "which was freed" : "whose function returned");
    checker_report_stack(report, stack, lease->pin ? "It was freed at:" : "It belonged to:");
    checker_text_free(&place);
    return report;
}

bool checker_lease_has_broken(struct checker_lease *lease)
{
    void *fault = NULL;
    if (!lease->is_held)
        return false;
    if (lease->pin)
        lease->is_held = !lease->pin->freed_by;
    else if (!checker_access_try(look_at_frame, lease, &fault))
        lease->is_held = false;
    return !lease->is_held;
}

bool checker_lease_has_broken_by(struct checker_lease *lease, const struct pmpi_call *call)
{
    if (!lease->is_held || lease->pin || !checker_return_is_covered(call->caller, return_of(lease)))
        return checker_lease_has_broken(lease);
    lease->is_held = false;
    return true;
}

void checker_lease_report_late_start(const struct pmpi_call *call,
                                     const struct checker_origin *owner)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    checker_report_text(report, "A buffer lay in a heap block, which has been freed since its "
                                "persistent request was made.");
    if (owner->from_fortran && owner->stack && owner->stack->depth > 0 &&
        checker_section_is_passed(owner->stack->returns[0]))
        checker_report_text(report, "It may be the temporary copy of an array section.\n%s",
                            SECTION_ADVICE);
    checker_report_origin(report, owner, "The request was made at:");
    checker_report_call(report, call, "It is started at:");
    checker_report_on_unlock(report);
}

bool checker_lease_judge_section(const struct pmpi_call *call, const struct checker_home *home,
                                 int position)
{
    const char *section = home->frame->address == call->caller
                              ? checker_section_copied(call->caller, position)
                              : NULL;
    if (VT_LIKELY(!section))
        return false;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    checker_report_text(report,
                        "A buffer is a temporary copy of the array section %s, which dies when "
                        "the call returns, while MPI owns it.\n%s",
                        section, SECTION_ADVICE);
    checker_report_call(report, call, "It was passed to:");
    checker_report_on_unlock(report);
    return true;
}
