/* The hooks of -finstrument-functions. A program that has its own keeps them: in the executable
 * they come before these, and in a library they are called instead. */
#include "collector/sources/instrument/instrument.h"
#include "util/loader.h"
#include "util/modules.h"

#include <dlfcn.h>
#include <stddef.h>

typedef void hook(void *function, void *call_site);

/* NULL until it has been looked for. */
static hook *next_enter, *next_exit;

static void no_hook(void *function, void *call_site)
{
    (void)function;
    (void)call_site;
}

/* libc has empty hooks. An executable that is not position-independent has its own addresses for
 * libc's functions, so libc is found with dlsym() too. */
static hook *find_next(const char *name)
{
    hook *next = (hook *)dlsym(RTLD_NEXT, name);
    uintptr_t libc = vt_module_at(dlsym(RTLD_NEXT, "gnu_get_libc_version")).bias;
    return next == NULL || vt_module_at((void *)next).bias == libc ? no_hook : next;
}

static VT_COLD void find_hooks(void)
{
    VT_KEEP_DLERROR();
    __atomic_store_n(&next_enter, find_next("__cyg_profile_func_enter"), __ATOMIC_RELAXED);
    __atomic_store_n(&next_exit, find_next("__cyg_profile_func_exit"), __ATOMIC_RELAXED);
}

/* Not inlined, so that the hooks need no frame. */
static __attribute__((noinline)) void pass_on(void *function, void *call_site,
                                              const void *hook_site, void *stack, bool enters)
{
    hook **next = enters ? &next_enter : &next_exit;
    if (VT_UNLIKELY(__atomic_load_n(next, __ATOMIC_RELAXED) == NULL))
        find_hooks();
    if (*next != no_hook)
        (*next)(function, call_site);
    else if (enters)
        vt_instrument_enter(function, call_site, hook_site, (uintptr_t)stack);
    else
        vt_instrument_exit(function, call_site, hook_site, (uintptr_t)stack);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, no_instrument_function)) void __cyg_profile_func_enter(void *function,
                                                                            void *call_site)
{
    if (VT_UNLIKELY(!vt_is_throttled(function)))
        pass_on(function, call_site, __builtin_return_address(0), __builtin_dwarf_cfa(), true);
}

__attribute__((weak, no_instrument_function)) void __cyg_profile_func_exit(void *function,
                                                                           void *call_site)
{
    if (VT_UNLIKELY(!vt_is_throttled(function)))
        pass_on(function, call_site, __builtin_return_address(0), __builtin_dwarf_cfa(), false);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
