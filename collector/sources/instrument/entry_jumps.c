/* Sees a longjmp() as it happens, so that the instrumented functions that it leaves end at that
 * time, and not at the next hook. It needs to know where glibc keeps the stack pointer. */
#undef _FORTIFY_SOURCE /* which would rename these functions */
#include "collector/sources/instrument/instrument.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdlib.h>

#if defined(__x86_64__) && defined(__GLIBC__)

typedef void jumper(jmp_buf target, int value);

#define JUMPS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

#define DECLARE_NEXT(name) static jumper *next_##name;
JUMPS(DECLARE_NEXT)

/* At load time, since a jump may come from a signal handler, where dlsym() is not safe. The
 * linker is asked for this name, since a sanitizer's runtime has those of the jumps too. */
__attribute__((constructor)) void vt_find_jumps(void)
{
    VT_KEEP_DLERROR();
#define FIND_NEXT(name) next_##name = (jumper *)dlsym(RTLD_NEXT, #name);
    JUMPS(FIND_NEXT)
}

/* The pointer is stored rotated, after an exclusive or with a secret of the process. Should that
 * change, the result is not on the stack, and is ignored. */
static uintptr_t stack_of(jmp_buf target)
{
    enum {
        STACK_POINTER = 6,
        ROTATION = 17
    };
    uintptr_t secret;
    __asm__("mov %%fs:0x30, %0" : "=r"(secret));
    uintptr_t stored = (uintptr_t)target->__jmpbuf[STACK_POINTER];
    return (stored >> ROTATION | stored << (64 - ROTATION)) ^ secret;
}

#define DEFINE_JUMP(name)                                                \
    __attribute__((weak, noreturn)) void name(jmp_buf target, int value) \
    {                                                                    \
        if (next_##name == NULL)                                         \
            vt_find_jumps();                                             \
        vt_instrument_jump(stack_of(target));                            \
        next_##name(target, value);                                      \
        abort();                                                         \
    }
JUMPS(
    DEFINE_JUMP) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
                  */

#endif
