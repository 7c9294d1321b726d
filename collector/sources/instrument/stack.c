/* Each thread keeps a stack of the functions that it is in. longjmp(), and exceptions under clang,
 * leave functions without their exit hooks, so every hook first finds the frames that are dead:
 *
 *   - those below the stack pointer,
 *   - those at the stack pointer that the new function cannot be inlined in,
 *   - those whose return address has been overwritten by a later call. */
#include "collector/core/collector.h"
#include "collector/core/events/control.h"
#include "collector/core/interpose/trampoline.h"
#include "collector/core/source.h"
#include "collector/sources/instrument/functions.h"
#include "collector/sources/instrument/instrument.h"
#include "util/array.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LARGEST_STACK = 1 << 30, /* an unlimited one has no bound that can be trusted */
    MOST_CHECKED = 128       /* return addresses, in one hook */
};

struct frame {
    struct instrumented *function;
    const void *call_site, *hook_site;
    uintptr_t stack;
    uintptr_t host_stack;           /* that of the function which it is inlined in, else its own */
    const void *const *return_slot; /* holds `call_site` while it lives; NULL if not known */
    uint64_t start;
    bool is_inlined, is_recorded;
};

static VT_THREAD_LOCAL struct {
    VT_ARRAY(struct frame) frames;
    uintptr_t lowest, size; /* of the thread's own stack */
    const void *handler;    /* the signal handler or allocator that is running, or NULL */
    uintptr_t handler_stack;
    bool is_busy;
} own;

/* Coroutines have other stacks, whose addresses say nothing and may be unmapped by now. */
static bool is_on_own_stack(uintptr_t stack)
{
    return stack - own.lowest < own.size;
}

static VT_COLD void find_own_stack(void)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    vt_lock();
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        if (pthread_attr_getstack(&attributes, &lowest, &size) == 0) {
            own.size = size < LARGEST_STACK ? size : LARGEST_STACK;
            own.lowest = (uintptr_t)lowest + size - own.size;
        }
        pthread_attr_destroy(&attributes);
    }
    vt_unlock();
}

static VT_COLD bool grow(void)
{
    vt_lock();
    bool grown = VT_ARRAY_RESERVE(&own.frames, own.frames.count + 1);
    vt_unlock();
    return grown;
}

/* Whether the code at a return address is the kernel's or libc's return from a signal handler. */
static bool returns_from_signal(const void *call_site)
{
#ifdef __x86_64__
    static const unsigned char code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
#else
    static const unsigned char code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4};
#endif
    size_t same = 0;
    while (call_site != NULL && same < sizeof code &&
           ((const unsigned char *)call_site)[same] == code[same])
        same++;
    return same == sizeof code;
}

/* Spans the allocator's functions, once is_allocator() has run. */
static _Atomic uintptr_t allocator_start, allocator_span = UINTPTR_MAX;

static VT_COLD bool is_allocator(const void *function)
{
    const uintptr_t all[] = {
        (uintptr_t)malloc,   (uintptr_t)calloc,         (uintptr_t)realloc,      (uintptr_t)free,
        (uintptr_t)memalign, (uintptr_t)posix_memalign, (uintptr_t)aligned_alloc};
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    bool is_one = false;
    for (size_t i = 0; i < VT_COUNT_OF(all); i++) {
        lowest = MIN(lowest, all[i]);
        highest = MAX(highest, all[i]);
        is_one |= all[i] == (uintptr_t)function;
    }
    if (allocator_span == UINTPTR_MAX) {
        allocator_start = lowest;
        allocator_span = highest - lowest;
    }
    return is_one;
}

/* Without a filter, the record just written has the time. */
static uint64_t time_of(const struct vt_thread *thread)
{
    return VT_LIKELY(thread->filter == NULL) ? thread->stream.encoder.time : vt_clock_ticks();
}

static void leave_down_to(struct vt_thread *thread, size_t depth)
{
    while (own.frames.count > depth) {
        const struct frame *frame = &own.frames.items[--own.frames.count];
        if (!frame->is_recorded)
            continue;
        vt_leave(thread);
        instrumented_end(frame->function, time_of(thread) - frame->start,
                         thread->filter == NULL || vt_trace_records_now());
    }
}

/* Where the return address of `callee` is, if `caller` has called it directly; else NULL. */
static const void *const *return_slot(const struct frame *caller, const struct frame *callee)
{
    const void *const *slot = (const void *const *)caller->stack - 1;
    return callee->stack < caller->stack && *slot == callee->call_site ? slot : NULL;
}

/* How many frames are still alive when `fresh` begins. */
static size_t live_depth(const struct frame *fresh)
{
    const struct frame *frames = own.frames.items;
    size_t depth = own.frames.count;
    while (depth > 0 && (frames[depth - 1].host_stack < fresh->stack ||
                         !is_on_own_stack(frames[depth - 1].stack)))
        depth--;
    for (size_t i = depth; i > 0 && frames[i - 1].stack <= fresh->stack; i--) {
        const struct frame *frame = &frames[i - 1];
        if (frame->hook_site == fresh->hook_site ||
            (frame->host_stack == fresh->stack && frame->call_site != fresh->call_site))
            depth = i - 1;
    }
    if (depth == 0 || frames[depth - 1].stack == fresh->stack ||
        !is_on_own_stack(frames[depth - 1].stack) || return_slot(&frames[depth - 1], fresh) != NULL)
        return depth;
    size_t last = depth > MOST_CHECKED ? depth - MOST_CHECKED : 0;
    for (size_t i = depth; i > last; i--) {
        if (frames[i - 1].return_slot != NULL &&
            *frames[i - 1].return_slot != frames[i - 1].call_site)
            depth = i - 1;
    }
    return depth;
}

/* An inlined function has the call site of its host. */
static void place(struct vt_thread *thread, struct frame *fresh)
{
    if (!is_on_own_stack(fresh->stack))
        return;
    leave_down_to(thread, live_depth(fresh));
    const struct frame *top = own.frames.count > 0 ? &own.frames.items[own.frames.count - 1] : NULL;
    if (top == NULL || !is_on_own_stack(top->stack))
        return;
    fresh->return_slot = return_slot(top, fresh);
    fresh->is_inlined = fresh->return_slot == NULL && fresh->call_site == top->call_site;
    if (fresh->is_inlined)
        fresh->host_stack = top->host_stack;
}

static void enter(const void *address, struct frame fresh)
{
    if (VT_UNLIKELY(own.frames.capacity == 0))
        vt_collector_start();
    struct vt_thread *thread = vt_thread();
    if (VT_UNLIKELY(thread == NULL))
        return;
    if (VT_UNLIKELY(own.frames.capacity == 0))
        find_own_stack();
    place(thread, &fresh);
    fresh.function = instrumented_find(thread, address);
    if (VT_UNLIKELY(fresh.function == NULL) ||
        (VT_UNLIKELY(own.frames.count == own.frames.capacity) && !grow()))
        return;
    fresh.is_recorded = instrumented_begin(fresh.function);
    if (fresh.is_recorded) {
        vt_enter(thread, fresh.function->id, fresh.is_inlined ? NULL : fresh.call_site);
        fresh.start = time_of(thread);
    }
    own.frames.items[own.frames.count++] = fresh;
}

/* Our own work may call the program's functions, such as its malloc(). */
static void set_busy(bool busy)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    own.is_busy = busy;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* A signal handler may have interrupted a record or malloc(), so nothing in it is recorded. The
 * same holds for a malloc() of the program's own, which recording would call again. */
void vt_instrument_enter(const void *function, const void *call_site, const void *hook_site,
                         uintptr_t stack)
{
    if (own.is_busy || vt_thread_in_handler || (own.handler != NULL && stack <= own.handler_stack))
        return;
    own.handler = NULL;
    uintptr_t span = allocator_span;
    if (VT_UNLIKELY(returns_from_signal(call_site) ||
                    ((uintptr_t)function - allocator_start <= span && is_allocator(function)))) {
        own.handler_stack = stack;
        own.handler = function;
        return;
    }
    set_busy(true);
    enter(function,
          (struct frame){
              .call_site = call_site, .hook_site = hook_site, .stack = stack, .host_stack = stack});
    set_busy(false);
}

/* 1 + the position of the frame that is returning, or 0. A hook that is reached by a tail call
 * runs above the frame, and any other in it. */
static size_t find_frame(const void *address, uintptr_t stack, bool is_tail_call)
{
    const struct frame *frames = own.frames.items;
    size_t depth = own.frames.count;
    bool can_compare = is_on_own_stack(stack);
    size_t found = depth > 0 && frames[depth - 1].function->address == address ? depth : 0;
    for (size_t i = depth; i > 0; i--) {
        const struct frame *frame = &frames[i - 1];
        bool is_above =
            !can_compare || (frame->host_stack >= stack && is_on_own_stack(frame->stack));
        if (is_tail_call && can_compare && is_above)
            break;
        if (frame->function->address == address && is_above)
            return i;
        if (frame->function->address == address && is_tail_call)
            found = i;
    }
    return found;
}

void vt_instrument_exit(const void *function, const void *call_site, const void *hook_site,
                        uintptr_t stack)
{
    if (own.is_busy || vt_thread_in_handler)
        return;
    if (VT_UNLIKELY(own.handler != NULL)) {
        bool handler_returns = function == own.handler;
        if (handler_returns || stack > own.handler_stack)
            own.handler = NULL;
        if (handler_returns || own.handler != NULL)
            return;
    }
    set_busy(true);
    size_t found = find_frame(function, stack, hook_site == call_site);
    if (found > 0)
        leave_down_to(vt_current_thread, found - 1);
    set_busy(false);
}

/* A function that calls setjmp() is never inlined, so all that is inlined in it has been left. */
void vt_instrument_jump(uintptr_t stack)
{
    size_t depth = own.frames.count;
    if (depth == 0 || !is_on_own_stack(stack) ||
        (own.handler != NULL && stack <= own.handler_stack))
        return;
    own.handler = NULL;
    if (own.is_busy) { /* a signal handler jumps out of a hook; the next hook will see to the rest
                        */
        set_busy(stack < own.frames.items[depth - 1].stack);
        return;
    }
    for (; depth > 0; depth--) {
        const struct frame *frame = &own.frames.items[depth - 1];
        if (is_on_own_stack(frame->stack) &&
            (frame->stack > stack || (frame->stack == stack && !frame->is_inlined)))
            break;
    }
    set_busy(true);
    leave_down_to(vt_current_thread, depth);
    set_busy(false);
}

static void end_thread(struct vt_thread *thread)
{
    set_busy(true);
    leave_down_to(thread, 0);
    free(own.frames.items);
    own.frames = (__typeof__(own.frames)){0};
    set_busy(false);
}

const struct vt_source vt_instrument_source = {.end_thread = end_thread};
