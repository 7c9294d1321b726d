/* The functions of a program that was compiled with -finstrument-functions. The hooks themselves
 * are in the front, since they must come before libc's empty ones. Everything here keeps errno. */
#ifndef VT_COLLECTOR_SOURCES_INSTRUMENT_INSTRUMENT_H
#define VT_COLLECTOR_SOURCES_INSTRUMENT_INSTRUMENT_H

#include "util/compiler.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    VT_THROTTLED_SLOTS = 1 << 14
};

/* Functions whose hooks have nothing left to do. A slot is set once, unless its code goes. */
extern const void *vt_throttled[VT_THROTTLED_SLOTS];

VT_INLINE uintptr_t vt_throttled_slot(const void *function)
{
    return (uintptr_t)function / 16 % VT_THROTTLED_SLOTS;
}

VT_INLINE bool vt_is_throttled(const void *function)
{
    return __atomic_load_n(&vt_throttled[vt_throttled_slot(function)], __ATOMIC_RELAXED) ==
           function;
}

/* `function` and `call_site` are the arguments of the hook, `hook_site` is its return address, and
 * `stack` is the stack pointer of its caller. */
void vt_instrument_enter(const void *function, const void *call_site, const void *hook_site,
                         uintptr_t stack);
void vt_instrument_exit(const void *function, const void *call_site, const void *hook_site,
                        uintptr_t stack);

/* The calling thread is about to longjmp() to a function with this stack pointer. */
void vt_instrument_jump(uintptr_t stack);

#endif
