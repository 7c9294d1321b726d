#include "checker/facts/memory/claims.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/frame.h"
#include "checker/engine/lock.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/memory/unfinished.h"
#include "checker/facts/memory/valgrind.h"
#include "pmpi/families.h"

#include <stdio.h>
#include <stdlib.h>

/* Interleaved buffers all meet in their spans, so a call's work needs a limit. It is counted in
 * segments, grows with the size of the buffer, and a neighbour costs as much as a few of them. */
enum {
    LEAST_BUDGET = 4096,
    MOST_BUDGET = 1 << 22,
    NEIGHBOUR_COST = 64
};

/* Apart, so that any number of sends from one buffer never look at one another. */
struct owners {
    struct checker_interval *roots[2]; /* indexed by `written` */
};

static struct owners active;

struct search {
    struct checker_region region;
    int64_t budget;
    int64_t address;
    struct checker_claim *found;
};

static bool examine(struct checker_interval *interval, void *context)
{
    struct search *search = context;
    struct checker_claim *claim = (struct checker_claim *)interval;
    struct checker_region region;
    search->budget -= NEIGHBOUR_COST;
    if (checker_buffer_region(&claim->buffer, &region) &&
        checker_regions_overlap(&search->region, &region, &search->budget, &search->address))
        search->found = claim;
    return search->found || search->budget <= 0;
}

static bool begin_search(struct search *search, const struct checker_buffer *buffer)
{
    int64_t bytes = checker_buffer_bytes(buffer);
    search->found = NULL;
    search->budget = LEAST_BUDGET + (bytes < MOST_BUDGET ? bytes : MOST_BUDGET);
    return checker_buffer_region(buffer, &search->region);
}

static bool find(const struct owners *owners, const struct checker_buffer *buffer,
                 struct search *search)
{
    struct checker_span span = checker_region_span(&search->region);
    if (owners->roots[true])
        checker_intervals_find(owners->roots[true], span.low, span.high, examine, search);
    if (owners->roots[false] && buffer->written && !search->found)
        checker_intervals_find(owners->roots[false], span.low, span.high, examine, search);
    if (VT_UNLIKELY(search->budget <= 0) && !search->found)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_OVERLAP),
                          "buffers were interleaved in too many pieces to compare");
    return search->found != NULL;
}

static void list(struct owners *owners, struct checker_claim *claim)
{
    struct checker_region region;
    claim->listed = checker_buffer_region(&claim->buffer, &region);
    if (!claim->listed)
        return;
    struct checker_span span = checker_region_span(&region);
    claim->interval.low = span.low;
    claim->interval.high = span.high;
    checker_intervals_insert(&owners->roots[claim->buffer.written], &claim->interval);
}

static const char *role(const struct checker_buffer *buffer)
{
    return buffer->written ? "receive" : "send";
}

static VT_COLD void report_overlap(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer, const struct search *search)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_OVERLAP);
    const struct checker_claim *other = search->found;
    const void *address = checker_pointer(search->address);
    if (!other)
        checker_report_text(report, "The receive buffer's datatype covers address %p twice.",
                            address);
    else if (!other->owner)
        checker_report_text(report,
                            "A %s buffer and a %s buffer of one call overlap at address %p.",
                            role(&other->buffer), role(buffer), address);
    else if (other->array)
        checker_report_text(
            report, "A %s buffer overlaps, at address %p, the array %s that MPI still owns.",
            role(buffer), address, other->array);
    else
        checker_report_text(report,
                            "A %s buffer overlaps, at address %p, a %s buffer that MPI still owns.",
                            role(buffer), address, role(&other->buffer));
    checker_report_call(report, call, "The overlap arises at:");
    if (other && other->owner)
        checker_lifetime_name_owner(report, other->owner, "the other buffer");
    checker_report_on_unlock(report);
}

static bool covers_a_byte_twice(const struct checker_buffer *buffer, struct search *search)
{
    if (!buffer->written || buffer->type->predefined || buffer->count <= buffer->type->sound_count)
        return false;
    int64_t budget = search->budget;
    if (checker_region_overlaps_itself(&search->region, &budget, &search->address))
        return true;
    if (budget <= 0)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_OVERLAP),
                          "a receive buffer had too many pieces to compare with one another");
    buffer->type->sound_count = buffer->count;
    return false;
}

/* `own` holds the call's buffers before this one. */
static bool check_buffer(const struct pmpi_call *call, const struct checker_buffer *buffer,
                         const struct owners *own)
{
    struct search search;
    if (!begin_search(&search, buffer) ||
        !(covers_a_byte_twice(buffer, &search) || find(own, buffer, &search) ||
          find(&active, buffer, &search)))
        return false;
    if (search.found)
        search.found->contested = true;
    if (search.found && search.found->owner && search.found->guard)
        checker_guard_relax(search.found->guard);
    report_overlap(call, buffer, &search);
    return true;
}

/* Stops at the first overlap: one report says enough of a call. */
static bool check_claims(const struct pmpi_call *call, struct checker_claim *claims, size_t count)
{
    struct owners own = {0};
    for (size_t i = 0; i < count; i++) {
        if (check_buffer(call, &claims[i].buffer, &own))
            return true;
        if (i + 1 < count)
            list(&own, &claims[i]);
    }
    return false;
}

bool checker_memory_check_overlap(const struct pmpi_call *call,
                                  const struct checker_buffer *buffers, size_t count)
{
    if (!checker_needs(NEED_OWNERS))
        return false;
    struct checker_claim few[2];
    struct checker_claim *claims = count <= VT_COUNT_OF(few) ? few : malloc(count * sizeof *claims);
    if (!claims)
        return false;
    for (size_t i = 0; i < count; i++) {
        claims[i].buffer = buffers[i];
        claims[i].owner = NULL;
    }
    CHECKER_LOCK_BLOCK();
    bool found = check_claims(call, claims, count);
    if (claims != few)
        free(claims);
    return found;
}

bool checker_claims_conflict(const struct checker_buffer *buffer)
{
    struct search search;
    return begin_search(&search, buffer) && find(&active, buffer, &search);
}

static bool is_in_place(const struct checker_origin *owner)
{
    const struct pmpi_function *function = pmpi_functions[owner->function];
    return PMPI_HAS(function, sendbuf) &&
           owner->args[PMPI_POSITION(function, sendbuf)].pointer == MPI_IN_PLACE;
}

static void guard(struct checker_claim *claim, const struct pmpi_call *call)
{
    const struct checker_buffer *buffer = &claim->buffer;
    if (!buffer->written && checker_on(CHECK_MEMORY_MODIFICATION))
        claim->summed = checker_memory_checksum(buffer, checker_buffer_bytes(buffer),
                                                &claim->checksum) == CHECKER_READ;
    if (!buffer->written || !checker_on(CHECK_MEMORY_ILLEGAL_ACCESS))
        return;
    if (checker_guards_are_on()) {
        if (!is_in_place(claim->owner)) /* part of which is only read */
            claim->guard = checker_guard_new(buffer, claim->owner);
    } else {
        claim->validity = checker_valgrind_validity(buffer);
        claim->lock = checker_valgrind_lock(buffer, call->function->name);
        claim->locked = true;
    }
}

/* One report says enough of an array, however often its request is started again. */
static void stop_watching_array(struct checker_claim *claim)
{
    if (!claim->array)
        return;
    claim->buffer.count = 0;
    claim->is_constant = claim->summed = false;
}

enum {
    NOUN_SIZE = 64
};

static const char *noun_of(const struct checker_claim *claim, char room[NOUN_SIZE])
{
    if (!claim->array)
        return "A buffer";
    snprintf(room, NOUN_SIZE, "The array %s", claim->array);
    return room;
}

void checker_claims_prepare(struct checker_claim *claims, size_t count,
                            const struct pmpi_call *call)
{
    for (size_t i = 0; i < count; i++) {
        const struct checker_buffer *buffer = &claims[i].buffer;
        struct checker_region region;
        struct checker_home home = {.kind = CHECKER_HOME_UNKNOWN};
        if (checker_buffer_region(buffer, &region))
            checker_home_find(call->caller, checker_region_first(&region), &home);
        claims[i].was_on_heap = home.kind == CHECKER_ON_HEAP;
        claims[i].was_in_frame = home.frame;
        claims[i].is_constant = claims[i].array && checker_on(CHECK_MEMORY_MODIFICATION) &&
                                checker_memory_checksum(buffer, checker_buffer_bytes(buffer),
                                                        &claims[i].first_checksum) == CHECKER_READ;
    }
}

/* `call` starts a persistent collective, and has just summed up the claim. */
static void check_constancy(struct checker_claim *claim, const struct pmpi_call *call)
{
    if (claim->summed && claim->checksum == claim->first_checksum)
        return;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_MODIFICATION);
    checker_report_text(report,
                        "The array %s at %p was %s, but must stay as it is until its "
                        "persistent request is freed.",
                        claim->array, claim->buffer.base, claim->summed ? "changed" : "unmapped");
    checker_report_origin(report, claim->owner, "The request was made at:");
    checker_report_call(report, call, "It is started at:");
    checker_report_on_unlock(report);
    stop_watching_array(claim);
}

/* `call` starts a persistent request, and has just taken the claim. */
static void check_survival(struct checker_claim *claim, const struct pmpi_call *call)
{
    bool is_freed = claim->was_on_heap && claim->lifetime.home.kind != CHECKER_ON_HEAP &&
                    !checker_allocator_is_bypassed();
    if (!is_freed && !(claim->was_in_frame && checker_frame_has_returned(claim->was_in_frame)))
        return;
    char room[NOUN_SIZE];
    checker_lifetime_report_late_start(call, claim->owner, noun_of(claim, room),
                                       claim->was_in_frame);
    checker_lifetime_end(&claim->lifetime); /* which is that of whatever lies there now */
    claim->contested = true;
    stop_watching_array(claim);
}

void checker_claims_take(struct checker_claim *claims, size_t count, const struct pmpi_call *call,
                         const struct checker_origin *owner, bool untouched)
{
    assert(checker_is_locked());
    bool listing = checker_needs(NEED_OWNERS);
    bool outlasts_call = checker_on(CHECK_MEMORY_OUT_OF_BOUNDS) &&
                         (untouched || pmpi_functions[owner->function]->flags & PMPI_NONBLOCKING);
    bool contested = listing && check_claims(call, claims, count);
    for (struct checker_claim *claim = claims; claim < claims + count; claim++) {
        assert(!claim->owner);
        claim->owner = owner;
        claim->contested = contested;
        claim->summed = false;
        if (listing)
            list(&active, claim);
        struct checker_region region;
        if (outlasts_call && checker_buffer_region(&claim->buffer, &region)) {
            checker_lifetime_take(&claim->lifetime, call, checker_region_first(&region),
                                  checker_buffer_bytes(&claim->buffer));
            if (VT_UNLIKELY(call->function->family == PMPI_FAMILY_start))
                check_survival(claim, call);
        }
        if (!untouched || claim->contested)
            continue;
        guard(claim, call);
        if (VT_UNLIKELY(claim->array) && claim->is_constant)
            check_constancy(claim, call);
    }
}

static VT_COLD void report_modification(const struct checker_claim *claim,
                                        const struct pmpi_call *call, bool unreadable)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_MODIFICATION);
    const char *array = claim->array;
    checker_report_text(report, "The %s%s at %p was %s while MPI owned it.",
                        array ? "array " : "send buffer", array ? array : "", claim->buffer.base,
                        unreadable ? "unmapped" : "changed");
    checker_lifetime_name_owner(report, claim->owner, "it");
    checker_report_call(report, call, "The operation is completed at:");
    checker_report_on_unlock(report);
}

void checker_claim_inspect(struct checker_claim *claim, const struct pmpi_call *call)
{
    if (VT_LIKELY(!checker_lifetime_has_broken(&claim->lifetime)))
        return;
    char room[NOUN_SIZE];
    struct checker_report *report =
        checker_lifetime_describe(&claim->lifetime, noun_of(claim, room), claim->owner);
    checker_lifetime_name_owner(report, claim->owner, "it");
    checker_report_call(report, call, "That was noticed at:");
    checker_report_on_unlock(report);
    claim->contested = true;
    stop_watching_array(claim);
    if (claim->guard)
        checker_guard_relax(claim->guard);
}

static bool inspect_early_free(struct checker_interval *interval, void *call)
{
    struct checker_claim *claim = (struct checker_claim *)interval;
    const struct checker_lifetime *lifetime = &claim->lifetime;
    if (checker_lifetime_is_freed(lifetime) && lifetime->pin->freed_after == lifetime->taken_after)
        checker_claim_inspect(claim, call);
    return false;
}

void checker_claims_inspect_early_frees(const struct pmpi_call *call)
{
    for (size_t i = 0; i < VT_COUNT_OF(active.roots); i++)
        checker_intervals_find(active.roots[i], INT64_MIN, INT64_MAX, inspect_early_free,
                               (void *)call);
}

/* No call has completed the operation. */
static VT_NOINLINE void leave_unfinished(struct checker_claim *claim)
{
    const struct pmpi_call *call = checker_frame.call;
    if (call && call->function->family == PMPI_FAMILY_request &&
        call->function->subtype == PMPI_REQUEST_FREE)
        checker_unfinished_adopt(&claim->lifetime, claim->owner);
    else if (call && call->function->family == PMPI_FAMILY_finalize &&
             checker_lifetime_is_freed(&claim->lifetime))
        checker_claim_inspect(claim, call);
}

void checker_claim_check(struct checker_claim *claim, const struct pmpi_call *call)
{
    const struct checker_buffer *buffer = &claim->buffer;
    if (claim->guard)
        checker_guard_check(claim->guard, call);
    if (!claim->summed || claim->contested)
        return;
    claim->summed = false;
    uint64_t checksum = 0;
    enum checker_reading reading =
        checker_memory_checksum(buffer, checker_buffer_bytes(buffer), &checksum);
    if (reading == CHECKER_UNREADABLE || (reading == CHECKER_READ && checksum != claim->checksum)) {
        report_modification(claim, call, reading == CHECKER_UNREADABLE);
        stop_watching_array(claim);
    }
}

void checker_claim_return(struct checker_claim *claim, const struct pmpi_call *call,
                          int64_t written)
{
    const struct checker_buffer *buffer = &claim->buffer;
    if (!claim->owner)
        return;
    if (claim->listed)
        checker_intervals_remove(&active.roots[buffer->written], &claim->interval);
    if (claim->locked) {
        checker_valgrind_unlock(buffer, claim->lock, written, claim->validity);
        free(claim->validity);
    }
    if (call)
        checker_claim_check(claim, call);
    else if (claim->lifetime.is_held)
        leave_unfinished(claim);
    if (claim->guard)
        checker_guard_end(claim->guard, written);
    claim->contested |= checker_lifetime_is_freed(&claim->lifetime);
    checker_lifetime_end(&claim->lifetime);
    claim->owner = NULL;
    claim->guard = NULL;
    claim->listed = claim->locked = false;
}
