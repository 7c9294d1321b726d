#include "checker/checks/memory/bounds.h"

#include "checker/facts/memory/buffer.h"

#include <inttypes.h>

enum {
    NEAR = 16 /* bytes: no other allocation that the program might mean is so close */
};

static bool is_within(struct checker_span inner, struct checker_span outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

static bool is_variable(const struct checker_home *home)
{
    return home->kind == CHECKER_IN_LOCAL || home->kind == CHECKER_IN_STATIC;
}

/* A datatype with displacements of its own may join separate variables, even adjacent ones. */
static bool may_span_variables(const struct pmpi_call *call, const struct checker_region *region,
                               const struct checker_home *home)
{
    const struct checker_layout *layout = region->layout;
    struct checker_span item = {region->base + layout->low, region->base + layout->high};
    if (is_within(item, home->span))
        return layout->extent < 0 || (layout->extent - (item.high - item.low) >= NEAR &&
                                      item.high + layout->extent > home->span.high);
    if (home->kind != CHECKER_ON_HEAP)
        return true;
    struct checker_home neighbour;
    checker_home_find(call->caller, home->span.high, &neighbour);
    if (neighbour.kind == CHECKER_ON_HEAP && neighbour.span.low == home->span.high)
        return true;
    static const struct checker_run one_byte = {0, 1, 0, 1};
    const struct checker_layout byte = {.runs = {(struct checker_run *)&one_byte, 1, 1}, .high = 1};
    int64_t budget = 1 << 20;
    int64_t address = 0;
    return !checker_regions_overlap(region, &(struct checker_region){&byte, home->span.high, 1},
                                    &budget, &address);
}

static struct checker_report *describe(const struct pmpi_call *call,
                                       const struct checker_buffer *buffer,
                                       struct checker_span span, const struct checker_home *home)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    struct checker_text place = {0};
    checker_home_print(home, &place);
    bool is_before = span.low < home->span.low;
    int64_t excess = is_before ? home->span.low - span.low : span.high - home->span.high;
    checker_report_text(report, "A buffer that MPI %s %s %" PRId64 " byte%s %s of %s.",
                        buffer->written ? "may write" : "reads", is_before ? "begins" : "ends",
                        excess, checker_plural((uint64_t)excess),
                        is_before ? "before the start" : "past the end",
                        checker_text_string(&place));
    checker_report_text(report, "It spans %" PRId64 " bytes from %p.", span.high - span.low,
                        (void *)checker_pointer(span.low));
    checker_report_call(report, call, "It was passed to:");
    checker_text_free(&place);
    return report;
}

/* Whether a span that seems to leave `home` surely does, which may then be its whole frame:
 * whatever is in a variable's place, it cannot reach the return address. */
static bool surely_leaves(struct checker_span span, struct checker_home *home)
{
    if (checker_home_confirm(home, span.low))
        return !is_within(span, home->span);
    if (home->kind != CHECKER_IN_LOCAL || span.high <= (intptr_t)home->frame[1].slot)
        return false;
    *home = (struct checker_home){CHECKER_IN_FRAME, .frame = home->frame,
                                  .span = {span.low, (intptr_t)home->frame[1].slot}};
    return true;
}

static struct checker_report *check_span(const struct pmpi_call *call,
                                         const struct checker_buffer *buffer,
                                         struct checker_span span, struct checker_home *home)
{
    return surely_leaves(span, home) ? describe(call, buffer, span, home) : NULL;
}

struct checker_report *checker_bounds_check_array(const struct pmpi_call *call,
                                                  const struct checker_array *array,
                                                  struct checker_home *home)
{
    int64_t bytes = array->length * array->item_size;
    struct checker_span span = {(intptr_t)array->start, (intptr_t)array->start + bytes};
    if (home->kind == CHECKER_HOME_UNKNOWN || is_within(span, home->span) ||
        !surely_leaves(span, home))
        return NULL;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OUT_OF_BOUNDS);
    struct checker_text place = {0};
    checker_home_print(home, &place);
    int64_t excess = span.high - home->span.high;
    if (array->may_be_unfilled)
        checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report,
                        "The argument %s is too short: it ends %" PRId64 " byte%s past the end of "
                        "%s.\nMPI %s %" PRId64 " item%s of %" PRId64 " bytes there.",
                        array->name, excess, checker_plural((uint64_t)excess),
                        checker_text_string(&place), array->may_be_unfilled ? "may write" : "needs",
                        array->length, checker_plural((uint64_t)array->length), array->item_size);
    checker_report_call(report, call, "It was passed to:");
    checker_text_free(&place);
    return report;
}

struct checker_report *checker_bounds_check(const struct pmpi_call *call,
                                            const struct checker_buffer *buffer,
                                            struct checker_home *home)
{
    struct checker_region region;
    if (home->kind == CHECKER_HOME_UNKNOWN || !checker_buffer_region(buffer, &region))
        return NULL;
    struct checker_span span = checker_region_span(&region);
    if (VT_LIKELY(is_within(span, home->span)) ||
        (buffer->type->displaced && may_span_variables(call, &region, home)))
        return NULL;
    return check_span(call, buffer, span, home);
}

/* Displacements may lead from one allocation to another, and the argument may be a pointer that was
 * moved out of its array. */
struct checker_report *checker_bounds_check_displaced(const struct pmpi_call *call,
                                                      const struct checker_buffer *block,
                                                      const void *argument)
{
    struct checker_region region;
    struct checker_home home;
    struct checker_home own;
    if (!checker_buffer_region(block, &region) || block->type->displaced)
        return NULL;
    struct checker_span span = checker_region_span(&region);
    checker_home_find(call->caller, (intptr_t)argument, &home);
    if (home.kind == CHECKER_HOME_UNKNOWN ||
        (span.low >= home.span.low && span.low < home.span.high))
        return NULL;
    checker_home_find(call->caller, span.low, &own);
    bool is_at_home =
        is_within(span, own.span) &&
        (own.kind == CHECKER_ON_HEAP || (is_variable(&own) && span.low > home.span.low));
    bool is_near = span.high > home.span.low - NEAR && span.low < home.span.high + NEAR;
    bool is_amid_variables = is_variable(&home) && own.kind != CHECKER_HOME_UNKNOWN;
    if (is_at_home || !(is_near || is_amid_variables || checker_memory_is_unmapped(span.low)))
        return NULL;
    return check_span(call, block, span, &home);
}
