#include "collector/core/interpose/trampoline.h"

#include "collector/core/streams/definitions.h"
#include "util/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    CALLS_PER_MAPPING = 4096 / sizeof(struct vt_call)
};

_Static_assert(sizeof(struct vt_hook) == VT_HOOK_SIZE &&
                   offsetof(struct vt_hook, width) == VT_HOOK_WIDTH &&
                   offsetof(struct vt_call, hook) == VT_CALL_HOOK,
               "stubs.S relies on the layout");

struct continuation {
    void *target;
    struct vt_call *call; /* NULL to jump to the target */
};

/* Shared with stubs.S. */
#pragma GCC visibility push(hidden)
extern char vt_trampoline_stubs[], vt_trampoline_return[];
struct vt_hook vt_trampoline_hooks[VT_MOST_HOOKS];
struct continuation vt_trampoline_begin(unsigned index, uintptr_t *registers,
                                        const uintptr_t *stack);
void vt_trampoline_end(struct vt_call *call, uintptr_t *result);
void vt_trampoline_unwind(struct vt_call *call);
#pragma GCC visibility pop

bool (*vt_thread_in_mpi)(void);
VT_THREAD_LOCAL bool vt_thread_in_handler;

static int wide_width;
static atomic_size_t hook_count;
static struct vt_call *_Atomic orphans; /* spare ones of threads that have ended */
static bool is_forked;

static VT_THREAD_LOCAL struct {
    struct vt_call *innermost, *spare;
    bool is_busy, was_busy_before_fork;
} own;

/* What a callback calls, and a signal handler that interrupts one, go straight through. */
static void set_busy(bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    own.is_busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Without malloc(), since this may be a signal handler. */
static VT_COLD bool find_spare_calls(void)
{
    if ((own.spare = atomic_exchange(&orphans, NULL)) != NULL)
        return true;
    struct vt_call *calls = mmap(NULL, CALLS_PER_MAPPING * sizeof *calls, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (calls == MAP_FAILED)
        return false;
    for (size_t i = 1; i < CALLS_PER_MAPPING; i++)
        calls[i - 1].outer = &calls[i];
    own.spare = calls;
    return true;
}

void vt_trampoline_end_thread(void)
{
    set_busy(true);
    struct vt_call *last = own.spare;
    while (last != NULL && last->outer != NULL)
        last = last->outer;
    while (last != NULL && !atomic_compare_exchange_weak(&orphans, &last->outer, own.spare))
        continue;
    own.spare = NULL; /* and the thread stays busy, having no recorder any more */
}

VT_INLINE void leave(struct vt_call *call)
{
    if (call->thread != NULL && !is_forked)
        vt_leave(call->thread);
    call->thread = NULL;
}

VT_INLINE void close_innermost(void)
{
    struct vt_call *call = own.innermost;
    leave(call);
    own.innermost = call->outer;
    call->owner = NULL;
}

/* A call that is no deeper in the stack than an open one shows that longjmp() has ended that. It
 * may as well belong to a coroutine and return later, so its memory is not used again. */
VT_INLINE void close_abandoned(const uintptr_t *stack, bool is_tail_call)
{
    while (VT_UNLIKELY(own.innermost != NULL && own.innermost->stack < stack + !is_tail_call) &&
           !vt_thread_in_handler)
        close_innermost();
}

/* Takes the first spare call, or returns NULL if the hook need not see it end. */
VT_INLINE struct vt_call *open_call(struct vt_call *call, const struct vt_hook_kind *kind)
{
    if (!kind->begin(call)) {
        leave(call);
        return NULL;
    }
    own.spare = call->outer;
    call->outer = own.innermost;
    call->owner = &own;
    return own.innermost = call;
}

struct continuation vt_trampoline_begin(unsigned index, uintptr_t *registers,
                                        const uintptr_t *stack)
{
    struct vt_hook *hook = &vt_trampoline_hooks[index];
    /* Another thread may have added the hook, and sent us here through a jump table. */
    const struct vt_hook_kind *kind = __atomic_load_n(&hook->kind, __ATOMIC_ACQUIRE);
    if (VT_UNLIKELY(own.is_busy || is_forked))
        return (struct continuation){hook->target, NULL};
    set_busy(true);
    int saved_errno = errno;
    const void *return_address = (const void *)*stack;
    bool is_tail_call = return_address == vt_trampoline_return;
    close_abandoned(stack, is_tail_call);
    struct vt_call *call = own.spare != NULL || find_spare_calls() ? own.spare : NULL;
    if (VT_LIKELY(call != NULL)) {
        call->return_address = return_address;
        call->hook = hook;
        call->caller = is_tail_call && own.innermost ? own.innermost->caller : return_address;
        call->registers = registers;
        call->stack = stack;
        call = open_call(call, kind);
    }
    errno = saved_errno;
    set_busy(false);
    return (struct continuation){hook->target, call};
}

/* Without `result`, an exception is passing. */
VT_INLINE void finish(struct vt_call *call, uintptr_t *result)
{
    if (VT_UNLIKELY(call->owner != &own && call->owner != NULL))
        return; /* a coroutine has moved it to this thread */
    int saved_errno = errno;
    const struct vt_hook_kind *kind = call->hook->kind;
    bool has_returned = result != NULL && !is_forked;
    if (has_returned && kind->after_return != NULL)
        kind->after_return(call);
    bool was_busy = own.is_busy;
    set_busy(true);
    while (VT_UNLIKELY(call->owner != NULL && own.innermost != call))
        close_innermost();
    if (has_returned && kind->end != NULL)
        kind->end(call, result);
    if (call->owner != NULL)
        close_innermost();
    call->outer = own.spare;
    own.spare = call;
    set_busy(was_busy);
    errno = saved_errno;
}

void vt_trampoline_end(struct vt_call *call, uintptr_t *result)
{
    finish(call, result);
}

void vt_trampoline_unwind(struct vt_call *call)
{
    finish(call, NULL);
}

uint32_t vt_hook_function(struct vt_hook *hook)
{
    uint32_t function = __atomic_load_n(&hook->function, __ATOMIC_RELAXED);
    if (VT_UNLIKELY(function == 0)) {
        function = vt_define_function(hook->class_name, NULL, hook->name);
        __atomic_store_n(&hook->function, function, __ATOMIC_RELAXED);
    }
    return function;
}

bool vt_call_enter(struct vt_call *call)
{
    call->thread = vt_thread();
    if (VT_UNLIKELY(call->thread == NULL))
        return false;
    vt_enter(call->thread, vt_hook_function(call->hook), call->caller);
    return true;
}

bool vt_thread_in_program(void)
{
    return !vt_thread_in_handler && (vt_thread_in_mpi == NULL || !vt_thread_in_mpi());
}

struct vt_hook *vt_hook_add(struct vt_hook hook)
{
    size_t index = hook_count++;
    if (index == VT_MOST_HOOKS)
        vt_log_warn("more than %d functions are intercepted; the others are not recorded",
                    VT_MOST_HOOKS);
    if (index >= VT_MOST_HOOKS)
        return NULL;
    hook.width = hook.kind->has_wide_vectors ? wide_width : 0;
    vt_trampoline_hooks[index] = hook;
    __atomic_store_n(&vt_trampoline_hooks[index].kind, hook.kind, __ATOMIC_RELEASE);
    return &vt_trampoline_hooks[index];
}

void *vt_hook_stub(const struct vt_hook *hook)
{
    return vt_trampoline_stubs + (hook - vt_trampoline_hooks) * VT_STUB_SIZE;
}

bool vt_trampoline_is_return(const void *address)
{
    return address == vt_trampoline_return;
}

bool vt_trampoline_owns(const void *address)
{
    return (uintptr_t)address - (uintptr_t)vt_trampoline_hooks < sizeof vt_trampoline_hooks ||
           (uintptr_t)address - (uintptr_t)vt_trampoline_stubs < VT_MOST_HOOKS * VT_STUB_SIZE;
}

#ifdef __x86_64__
/* Fork handlers that are older than ours run first in the child, while our lock is still held. */
static void before_fork(void)
{
    own.was_busy_before_fork = own.is_busy;
    set_busy(true);
}

static void after_fork(void)
{
    set_busy(own.was_busy_before_fork);
}

static void note_fork(void)
{
    is_forked = true;
}

bool vt_trampoline_start(void)
{
    enum {
        STATE_LEAF = 0xd,
        TELLS_STATE_IN_USE = 1 << 2,
        UPPER_ZMM = 0x40
    };
    unsigned features = 0;
    unsigned unused;
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f")) {
        __get_cpuid_count(STATE_LEAF, 1, &features, &unused, &unused, &unused);
        wide_width = features & TELLS_STATE_IN_USE ? VT_WIDTH_ASK : UPPER_ZMM;
    } else if (__builtin_cpu_supports("avx")) {
        wide_width = VT_WIDTH_LOOK;
    }
    return pthread_atfork(before_fork, after_fork, note_fork) == 0;
}
#else
bool vt_trampoline_start(void)
{
    return false;
}
#endif
