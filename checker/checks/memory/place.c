/* Where a call's buffer lies, and whether it belongs there. */
#include "checker/checks/memory/bounds.h"

#include "checker/engine/lock.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/memory/lifetime.h"
#include "util/map.h"
#include "util/modules.h"

enum {
    SOUND_BITS = 9
};

/* Memory that a call site may name without another look: a static variable, or one in the caller's
 * own frame. A heap block can shrink, and outer frames can be those of other functions. */
struct sound {
    uint64_t caller;
    const void *frame;
    const void *use; /* a predefined datatype, or the name of an argument that is no buffer */
    bool is_compared;
    struct checker_span starts;
    int64_t end;
};

/* Returns the entry for that use of the address. It passes if `*is_sound`. */
VT_INLINE struct sound *recall(const struct pmpi_call *call, const void *use, bool variant,
                               bool is_compared, struct checker_span span, bool *is_sound)
{
    static struct sound sounds[1 << SOUND_BITS];
    uint64_t caller = vt_code_key(call->caller);
    struct sound *sound = &sounds[((caller << 1) + variant + (uintptr_t)use) * VT_HASH_MULTIPLIER >>
                                  (64 - SOUND_BITS)];
    *is_sound = sound->caller == caller && sound->frame == call && sound->use == use &&
                sound->is_compared == is_compared && span.low >= sound->starts.low &&
                span.low < sound->starts.high && span.high <= sound->end;
    return sound;
}

/* Elsewhere in a frame there may be a variable. */
static void remember(struct sound *sound, const struct pmpi_call *call, const void *use,
                     bool is_compared, struct checker_span span, const struct checker_home *home)
{
    if (home->kind != CHECKER_IN_STATIC && !(home->frame && home->frame->address == call->caller))
        return;
    *sound = (struct sound){
        vt_code_key(call->caller), call, use, is_compared, home->span, home->span.high};
    if (home->kind == CHECKER_IN_FRAME)
        sound->starts = (struct checker_span){span.low, span.low + 1};
}

static bool outlasts_call(const struct pmpi_function *function)
{
    return function->flags & (PMPI_NONBLOCKING | PMPI_PERSISTENT) ||
           function->family == PMPI_FAMILY_rma || function->family == PMPI_FAMILY_win_create;
}

static struct checker_report *check(const struct pmpi_call *call,
                                    const struct checker_buffer *buffer, struct checker_home *home)
{
    struct checker_region region;
    if (!(checker_on(CHECK_MEMORY_OUT_OF_BOUNDS) || checker_on(CHECK_MEMORY_TYPE_MISMATCH)) ||
        !checker_buffer_region(buffer, &region))
        return NULL;
    struct checker_span span = checker_region_span(&region);
    bool is_compared = checker_buffer_is_compared(call, buffer);
    bool is_sound = false;
    CHECKER_LOCK_BLOCK();
    struct sound *sound = recall(call, buffer->type, buffer->written, is_compared, span, &is_sound);
    if (is_sound)
        return NULL;
    checker_home_find(call->caller, checker_region_first(&region), home);
    is_sound =
        !checker_on(CHECK_MEMORY_TYPE_MISMATCH) || checker_declared_check(call, buffer, home);
    if (VT_UNLIKELY(home->is_unnamed) && call->from_fortran && outlasts_call(call->function))
        is_sound &= !checker_lifetime_check_section(call, home, checker_buffer_bytes(buffer));
    if (VT_UNLIKELY(span.low < home->span.low || span.high > home->span.high))
        return checker_on(CHECK_MEMORY_OUT_OF_BOUNDS) ? checker_bounds_check(call, buffer, home)
                                                      : NULL;
    if (is_sound && buffer->type->predefined)
        remember(sound, call, buffer->type, is_compared, span, home);
    return NULL;
}

static struct checker_report *check_array(const struct pmpi_call *call,
                                          const struct checker_array *array)
{
    int64_t start = (intptr_t)array->start;
    struct checker_span span = {start, start + array->length * array->item_size};
    bool is_sound = false;
    CHECKER_LOCK_BLOCK();
    struct sound *sound = recall(call, array->name, false, false, span, &is_sound);
    if (is_sound)
        return NULL;
    struct checker_home home;
    checker_home_find(call->caller, start, &home);
    if (VT_UNLIKELY(span.high > home.span.high))
        return checker_bounds_check_array(call, array, &home);
    remember(sound, call, array->name, false, span, &home);
    return NULL;
}

bool checker_memory_check_array(const struct pmpi_call *call, const struct checker_array *array)
{
    struct checker_report *report =
        checker_on(CHECK_MEMORY_OUT_OF_BOUNDS) ? check_array(call, array) : NULL;
    return VT_LIKELY(!report) || !checker_report_emit(report) || array->may_be_unfilled;
}

bool checker_memory_check_place(const struct pmpi_call *call, const struct checker_buffer *buffer)
{
    struct checker_home home;
    struct checker_report *report = check(call, buffer, &home);
    return VT_LIKELY(!report) || !checker_report_emit(report);
}

bool checker_memory_check_displaced(const struct pmpi_call *call,
                                    const struct checker_buffer *block, const void *argument)
{
    struct checker_report *report = NULL;
    if (checker_on(CHECK_MEMORY_OUT_OF_BOUNDS)) {
        CHECKER_LOCK_BLOCK();
        report = checker_bounds_check_displaced(call, block, argument);
    }
    return !checker_report_emit(report);
}

static VT_COLD int64_t warn_of_room(const struct pmpi_call *call,
                                    const struct checker_buffer *buffer, struct checker_home *home,
                                    struct checker_report *report)
{
    static struct vt_map warned; /* by call site */
    struct checker_region region;
    CHECKER_LOCK_BLOCK();
    checker_report_set_severity(report, CHECKER_WARNING);
    if (vt_map_find(&warned, (uintptr_t)call->caller)) {
        checker_report_drop(report);
    } else {
        vt_map_put_number(&warned, (uintptr_t)call->caller, 1);
        checker_report_on_unlock(report);
    }
    if (!checker_buffer_region(buffer, &region) || !checker_region_is_dense(&region))
        return INT64_MAX;
    int64_t end = home->kind == CHECKER_IN_LOCAL && !checker_home_confirm(home, home->span.low)
                      ? (intptr_t)home->frame[1].slot
                      : home->span.high;
    return end > checker_region_first(&region) ? end - checker_region_first(&region) : 0;
}

int64_t checker_memory_check_room(const struct pmpi_call *call, const struct checker_buffer *buffer)
{
    struct checker_home home;
    struct checker_report *report = check(call, buffer, &home);
    return VT_LIKELY(!report) ? INT64_MAX : warn_of_room(call, buffer, &home, report);
}

bool checker_memory_check_mapped(const struct pmpi_call *call, const void *base, int64_t size)
{
    if (size <= 0 || !checker_on(CHECK_MEMORY_INACCESSIBLE) ||
        !checker_memory_is_unmapped((intptr_t)base))
        return true;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_INACCESSIBLE);
    checker_report_text(report, "There is no memory at %p.", base);
    checker_report_call(report, call, "It was passed to:");
    return !checker_report_emit(report);
}
