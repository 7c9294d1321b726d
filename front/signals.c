/* The ways to ask for a signal's disposition or for the signal stack. Each passes its call on, and
 * then hides what is ours. They are weak, so that a program with its own can link statically. */
#include "util/dispositions.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#define ACTION_SETTERS(X) X(sigaction) X(__sigaction)
#define HANDLER_SETTERS(X) \
    X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset)
#define ALL(X) ACTION_SETTERS(X) HANDLER_SETTERS(X) X(sigaltstack)

#define DECLARE_NEXT(name) static void *_Atomic next_##name;
ALL(DECLARE_NEXT)

/* At load time, since these may be called from a signal handler, where dlsym() is not safe. The
 * linker is asked for this name, since a sanitizer's runtime has the others too. */
__attribute__((constructor)) void front_find_signal_functions(void)
{
    VT_KEEP_DLERROR();
#define FIND_NEXT(name) next_##name = dlsym(RTLD_NEXT, #name);
    ALL(FIND_NEXT)
}

/* The constructors of other libraries may run before ours. */
#define NEXT(name)                                   \
    ((__typeof__(&(name)))(next_##name ? next_##name \
                                       : (front_find_signal_functions(), next_##name)))

#define DEFINE_ACTION_SETTER(name)                                             \
    __attribute__((weak)) int name(int number, const struct sigaction *action, \
                                   struct sigaction *old)                      \
    {                                                                          \
        int result = NEXT(name)(number, action, old);                          \
        if (result == 0 && old != NULL)                                        \
            vt_disposition_hide(number, old);                                  \
        if (result == 0 && action != NULL)                                     \
            vt_disposition_changed(number);                                    \
        return result;                                                         \
    }
ACTION_SETTERS(DEFINE_ACTION_SETTER)

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define DEFINE_HANDLER_SETTER(name)                                           \
    __attribute__((weak)) sighandler_t name(int number, sighandler_t handler) \
    {                                                                         \
        struct sigaction old = {.sa_handler = NEXT(name)(number, handler)};   \
        vt_disposition_hide(number, &old);                                    \
        vt_disposition_changed(number);                                       \
        return old.sa_handler;                                                \
    }
HANDLER_SETTERS(DEFINE_HANDLER_SETTER)

__attribute__((weak)) int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = NEXT(sigaltstack)(stack, old);
    if (result == 0 && old != NULL)
        vt_signal_stack_hide(old);
    if (result == 0 && stack != NULL)
        vt_signal_stack_changed();
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
