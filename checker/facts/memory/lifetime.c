#include "checker/facts/memory/lifetime.h"

#include "checker/engine/frame.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/origin.h"
#include "checker/facts/access/access.h"
#include "checker/facts/variables/sections.h"
#include "collector/core/callpath/python.h"
#include "pmpi/dispatch.h"

#include <assert.h>
#include <stdatomic.h>

#define SECTION_ADVICE                                                                       \
    "The compiler copies a section that is not contiguous. Use a contiguous array, or pass " \
    "the first element with a datatype."

struct checker_lifetimes checker_lifetimes;

/* Inside MPI, as in MPI_Free_mem, the program's own line is that of its call. */
void checker_lifetime_note_free(struct checker_pin *pin, const void *caller)
{
    if (checker_frame.call && pmpi_self.state == PMPI_IN_MPI)
        caller = checker_frame.call->caller;
    else if (pmpi_has_python_lines)
        caller = vt_python_caller(caller);
    pin->freed_at = checker_stack_capture(caller);
    pin->freed_after = checker_lifetimes.informing_calls;
    pin->freed_by = caller;
    if (pin->freed_after == pin->taken_after) {
        checker_lifetimes.has_early_free = true;
        checker_lifetimes.need_look = true;
    }
}

void checker_lifetime_take(struct checker_lifetime *lifetime, const struct pmpi_call *call,
                           int64_t address, int64_t size)
{
    assert(!lifetime->pin);
    const struct checker_home *home = &lifetime->home;
    checker_home_find(call->caller, address, &lifetime->home);
    lifetime->pin =
        home->kind == CHECKER_ON_HEAP ? checker_heap->pin((uintptr_t)home->span.low) : NULL;
    lifetime->is_held = lifetime->pin || home->frame;
    lifetime->taken_after = checker_lifetimes.informing_calls;
    if (lifetime->pin)
        atomic_store_explicit(&lifetime->pin->taken_after, lifetime->taken_after,
                              memory_order_relaxed);
    lifetime->is_copy = VT_UNLIKELY(home->is_unnamed) && call->from_fortran &&
                        home->frame->address != call->caller &&
                        checker_section_is_copied(home->frame->address, size);
}

void checker_lifetime_end(struct checker_lifetime *lifetime)
{
    if (lifetime->pin)
        checker_heap->unpin(lifetime->pin);
    lifetime->pin = NULL;
    lifetime->is_held = false;
}

/* A temporary copy lasts only as long as the function that it was made for. */
static const struct checker_return *return_of(const struct checker_lifetime *lifetime)
{
    return lifetime->is_copy ? lifetime->home.frame : lifetime->home.frame + 1;
}

/* While a function runs, its return address stays. The stack of a thread may be gone. */
__attribute__((no_sanitize("address", "thread"))) static void look_at_frame(void *context)
{
    struct checker_lifetime *lifetime = context;
    lifetime->is_held = *return_of(lifetime)->slot == return_of(lifetime)->address;
}

static bool is_freed_copy(const struct checker_pin *pin, const struct checker_origin *owner)
{
    return owner->from_fortran && owner->stack &&
           checker_section_is_freed_at(pin->freed_by, owner->stack->returns, owner->stack->depth);
}

struct checker_report *checker_lifetime_describe(struct checker_lifetime *lifetime,
                                                 const char *noun,
                                                 const struct checker_origin *owner)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    const struct checker_stack *stack =
        lifetime->pin ? lifetime->pin->freed_at
                      : checker_stack_intern(&lifetime->home.frame->address, 1);
    if (lifetime->pin ? is_freed_copy(lifetime->pin, owner) : lifetime->is_copy) {
        checker_report_text(report,
                            "%s is a temporary copy of an array section or expression, which died "
                            "while MPI owned it.\n%s",
                            noun, SECTION_ADVICE);
        checker_report_stack(report, stack, "The copy lasted only for:");
        return report;
    }
    struct checker_text place = {0};
    if (lifetime->home.kind == CHECKER_IN_FRAME ||
        (lifetime->home.kind == CHECKER_IN_LOCAL &&
         !checker_home_confirm(&lifetime->home, lifetime->home.span.low)))
        checker_text_printf(&place, "a local variable");
    else
        checker_home_print(&lifetime->home, &place);
    checker_report_text(report, "%s lies in %s, %s while MPI owned it.", noun,
                        checker_text_string(&place),
                        lifetime->pin ? "which was freed" : "whose function returned");
    checker_report_stack(report, stack, lifetime->pin ? "It was freed at:" : "It belonged to:");
    checker_text_free(&place);
    return report;
}

void checker_lifetime_name_owner(struct checker_report *report, const struct checker_origin *owner,
                                 const char *noun)
{
    if (pmpi_functions[owner->function]->flags & PMPI_PERSISTENT)
        checker_report_origin(report, owner,
                              "MPI took %s for the persistent request made at:", noun);
    else
        checker_report_origin(report, owner, "MPI has owned %s since:", noun);
}

bool checker_lifetime_has_broken(struct checker_lifetime *lifetime)
{
    void *fault = NULL;
    if (!lifetime->is_held)
        return false;
    if (lifetime->pin)
        lifetime->is_held = !lifetime->pin->freed_by;
    else if (!checker_access_try(look_at_frame, lifetime, &fault))
        lifetime->is_held = false;
    return !lifetime->is_held;
}

bool checker_lifetime_has_broken_by(struct checker_lifetime *lifetime, const struct pmpi_call *call)
{
    if (!lifetime->is_held || lifetime->pin ||
        !checker_return_is_covered(call->caller, return_of(lifetime)))
        return checker_lifetime_has_broken(lifetime);
    lifetime->is_held = false;
    return true;
}

bool checker_frame_has_returned(const struct checker_return *frame)
{
    struct checker_lifetime lifetime = {.is_held = true, .home.frame = frame};
    return checker_lifetime_has_broken(&lifetime);
}

void checker_lifetime_report_late_start(const struct pmpi_call *call,
                                        const struct checker_origin *owner, const char *noun,
                                        const struct checker_return *frame)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    checker_report_text(report, "%s lay in %s since its persistent request was made.", noun,
                        frame ? "a local variable, whose function has returned"
                              : "a heap block, which has been freed");
    if (owner->from_fortran && owner->stack && owner->stack->depth > 0 &&
        checker_section_is_passed(owner->stack->returns[0]))
        checker_report_text(report, "It may be the temporary copy of an array section.\n%s",
                            SECTION_ADVICE);
    if (frame)
        checker_report_stack(report, checker_stack_intern(&frame->address, 1), "It belonged to:");
    checker_report_origin(report, owner, "The request was made at:");
    checker_report_call(report, call, "It is started at:");
    checker_report_on_unlock(report);
}

bool checker_lifetime_check_section(const struct pmpi_call *call, const struct checker_home *home,
                                    int64_t size)
{
    if (VT_LIKELY(home->frame->address != call->caller ||
                  !checker_section_is_copied(call->caller, size)))
        return false;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    checker_report_text(report,
                        "A buffer is a temporary copy of an array section or expression, which "
                        "dies when the call returns, while MPI owns it.\n%s",
                        SECTION_ADVICE);
    checker_report_call(report, call, "It was passed to:");
    checker_report_on_unlock(report);
    return true;
}
