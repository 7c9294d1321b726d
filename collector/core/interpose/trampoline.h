/* The trampoline stands between a caller and a function whose signature it need not know. Each hook
 * has a stub; a call of the stub runs the hook's callbacks around the call of its target.
 * Arguments, results, errno, exceptions and backtraces pass unchanged. */
#ifndef VT_COLLECTOR_CORE_INTERPOSE_TRAMPOLINE_H
#define VT_COLLECTOR_CORE_INTERPOSE_TRAMPOLINE_H

#define VT_MOST_HOOKS 8192
#define VT_STUB_SIZE 16

/* The layout, for stubs.S. */
#define VT_HOOK_SIZE 48
#define VT_HOOK_WIDTH 36
#define VT_CALL_HOOK 16

/* Widths that are found out at each call: from the processor, or from the upper halves of the
 * registers. The second is much faster, but only for processors without AVX-512. */
#define VT_WIDTH_ASK (-1)
#define VT_WIDTH_LOOK (-2)

#ifndef __ASSEMBLER__
#include "collector/core/events/record.h"

struct vt_call;

struct vt_hook_kind {
    /* Returns whether to see the call end. */
    bool (*begin)(struct vt_call *call);
    /* Or NULL. The target has returned; this may run the program's code. */
    void (*after_return)(struct vt_call *call);
    /* Or NULL. Comes before the trampoline leaves what the call has entered. Neither this nor
     * `after_return` runs for a call that an exception or longjmp() ends. */
    void (*end)(struct vt_call *call, uintptr_t *result);
    bool has_wide_vectors; /* its functions may take or return AVX vectors; that costs time */
};

struct vt_hook {
    void *target;
    const struct vt_hook_kind *kind;
    const char *class_name, *name;
    uint32_t function; /* 0 until its first use */
    int width; /* the trampoline's own: vector state to keep, in the bits of XCR0, or VT_WIDTH_* */
    const void *detail; /* the kind's own */
};

struct vt_call {
    uintptr_t saved_register; /* stubs.S knows the first three fields */
    const void *return_address;
    struct vt_hook *hook;
    const void *caller;
    uintptr_t *registers; /* the first integer arguments; `begin` may change them */
    const uintptr_t *stack;
    struct vt_thread *thread; /* not NULL while the call is open in the trace */
    uintptr_t notes[2];       /* the kind's own */
    struct vt_call *outer;
    const void *owner; /* the thread that has it in its chain, or NULL */
};

/* For `begin`: an argument, counting only integers and pointers. */
VT_INLINE uintptr_t vt_argument(const struct vt_call *call, int position)
{
    enum {
        IN_REGISTERS = 6
    };
    return position < IN_REGISTERS ? call->registers[position]
                                   : call->stack[1 + position - IN_REGISTERS];
}

/* The hook's function in the trace. */
uint32_t vt_hook_function(struct vt_hook *hook);

/* For `begin`: enters the hook's function, which the trampoline will leave. False if it cannot. */
bool vt_call_enter(struct vt_call *call);

/* Whether the thread runs the program's own code: neither MPI nor a signal handler. */
bool vt_thread_in_program(void);

/* Set by a back end: whether the calling thread is inside MPI. */
extern bool (*vt_thread_in_mpi)(void);

/* For whoever knows when a signal handler runs. */
extern VT_THREAD_LOCAL bool vt_thread_in_handler;

/* False on a processor for which there is no trampoline. */
bool vt_trampoline_start(void);

/* A lasting copy. NULL, after one warning, if all stubs are taken. */
struct vt_hook *vt_hook_add(struct vt_hook hook);
void *vt_hook_stub(const struct vt_hook *hook);

/* Whether the address is that of a stub or lies in a hook. */
bool vt_trampoline_owns(const void *address);

/* Whether an intercepted function returns there. Its true return address is then off the stack. */
bool vt_trampoline_is_return(const void *address);

void vt_trampoline_end_thread(void);

#endif
#endif
