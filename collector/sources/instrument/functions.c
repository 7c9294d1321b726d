#include "collector/sources/instrument/functions.h"

#include "collector/core/events/control.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/instrument/instrument.h"
#include "config/config.h"
#include "util/inexact.h"
#include "util/modules.h"
#include "util/symbols.h"

#include <inttypes.h>
#include <stdlib.h>

#define THROTTLED (UINT32_C(1) << 31)

const void *vt_throttled[VT_THROTTLED_SLOTS];

/* Chains that are read without a lock, and grow at their heads under vt_lock(). */
static struct instrumented *_Atomic chains[VT_THROTTLED_SLOTS];
static struct vt_clock_sample first_sample;

static struct instrumented *search(const void *address)
{
    struct instrumented *function = chains[vt_throttled_slot(address)];
    while (function != NULL && function->address != address)
        function = function->next;
    return function;
}

static uint32_t define(const void *address)
{
    struct vt_symbol symbol;
    vt_symbol_of_caller((const char *)address + 1, vt_config()->demangle, &symbol);
    if (symbol.function[0] == '\0')
        snprintf(symbol.function, sizeof symbol.function, "%s+0x%" PRIxPTR, basename(symbol.module),
                 symbol.offset);
    return vt_define_function("Application", NULL, symbol.function);
}

/* A function is not freed, since other threads may be passing it. */
static void forget(const struct vt_unloaded *unloaded)
{
    vt_lock();
    for (size_t slot = 0; slot < VT_THROTTLED_SLOTS; slot++) {
        if (vt_unloaded_held(unloaded, __atomic_load_n(&vt_throttled[slot], __ATOMIC_RELAXED)))
            __atomic_store_n(&vt_throttled[slot], NULL, __ATOMIC_RELAXED);
        struct instrumented *_Atomic *link = &chains[slot];
        for (struct instrumented *function = *link; function != NULL; function = function->next) {
            if (vt_unloaded_held(unloaded, function->address))
                *link = function->next;
            else
                link = &function->next;
        }
    }
    vt_unlock();
}

static VT_COLD struct instrumented *add(struct vt_thread *thread, const void *address)
{
    vt_modules_on_unload(forget);
    vt_reserve(thread);
    uint64_t start = vt_clock_ticks();
    uint32_t id = define(address);
    if (thread->filter == NULL || vt_trace_records_now())
        vt_write_overhead(thread, STF_OVERHEAD_SYMBOLS, start);
    vt_lock();
    if (first_sample.ticks == 0)
        first_sample = vt_clock_sample();
    struct instrumented *function = search(address);
    if (function == NULL && (function = calloc(1, sizeof *function)) != NULL) {
        function->address = address;
        function->id = id;
        function->may_throttle = vt_config()->throttle;
        function->next = chains[vt_throttled_slot(address)];
        chains[vt_throttled_slot(address)] = function;
    }
    vt_unlock();
    return function;
}

struct instrumented *instrumented_find(struct vt_thread *thread, const void *address)
{
    struct instrumented *function = search(address);
    return VT_LIKELY(function != NULL) ? function : add(thread, address);
}

bool instrumented_begin(struct instrumented *function)
{
    if (!function->may_throttle)
        return true;
    uint32_t open = atomic_load_explicit(&function->open, memory_order_relaxed);
    while (!(open & THROTTLED) && !atomic_compare_exchange_weak(&function->open, &open, open + 1)) {
    }
    return !(open & THROTTLED);
}

static VT_COLD void judge(struct instrumented *function, uint64_t calls, uint64_t ticks)
{
    VT_HIDE_INEXACT();
    struct vt_clock_sample now = vt_clock_sample();
    double elapsed_seconds = 1e-9 * (double)(now.monotonic_ns - first_sample.monotonic_ns);
    double elapsed_ticks = (double)(now.ticks - first_sample.ticks);
    bool is_short = (double)ticks * elapsed_seconds <
                    vt_config()->throttle_time * (double)calls * elapsed_ticks;
    if (is_short && !(atomic_fetch_or(&function->open, THROTTLED) & THROTTLED))
        VT_DEFINE(STF_THROTTLED, NULL, function->id, (int64_t)now.ticks);
}

/* Threads may lose each other's additions, which only puts off the verdict. */
static void count(struct instrumented *function, uint64_t duration)
{
    uint64_t calls = atomic_load_explicit(&function->calls, memory_order_relaxed) + 1;
    uint64_t ticks = atomic_load_explicit(&function->ticks, memory_order_relaxed) + duration;
    if (VT_UNLIKELY(calls >= (uint64_t)vt_config()->throttle_calls)) {
        judge(function, calls, ticks);
        calls = ticks = 0;
    }
    atomic_store_explicit(&function->calls, calls, memory_order_relaxed);
    atomic_store_explicit(&function->ticks, ticks, memory_order_relaxed);
}

/* The hooks may skip the function only when no recorded call of it is waiting for its exit. */
void instrumented_end(struct instrumented *function, uint64_t ticks, bool counts)
{
    if (!function->may_throttle)
        return;
    if (counts)
        count(function, ticks);
    const void *empty = NULL;
    if (VT_UNLIKELY(--function->open == THROTTLED))
        __atomic_compare_exchange_n(&vt_throttled[vt_throttled_slot(function->address)], &empty,
                                    function->address, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
