#include "collector/core/failure/signals.h"

#include "collector/core/files/live_file.h"
#include "config/config.h"
#include "util/compiler.h"
#include "util/dispositions.h"
#include "util/modules.h"
#include "util/own_stack.h"
#include "util/rank_list.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NEARBY = 64 << 10
};

static const struct deadly_signal {
    const char *name;
    int number;
    bool crash; /* runtime libraries catch it only to print a backtrace */
} deadly_signals[] = {
    {"SIGSEGV", SIGSEGV, true},  {"SIGBUS", SIGBUS, true},    {"SIGFPE", SIGFPE, true},
    {"SIGILL", SIGILL, true},    {"SIGABRT", SIGABRT, true},  {"SIGSYS", SIGSYS, true},
    {"SIGQUIT", SIGQUIT, true},  {"SIGXCPU", SIGXCPU, true},  {"SIGXFSZ", SIGXFSZ, true},
    {"SIGTERM", SIGTERM, false}, {"SIGINT", SIGINT, false},   {"SIGHUP", SIGHUP, false},
    {"SIGPIPE", SIGPIPE, false}, {"SIGALRM", SIGALRM, false}, {"SIGUSR1", SIGUSR1, false},
    {"SIGUSR2", SIGUSR2, false}};

static struct vt_hidden_handler handlers[NSIG];
static vt_signal_reporter *reporter;

const char *vt_signal_name(int number)
{
    for (size_t i = 0; i < VT_COUNT_OF(deadly_signals); i++) {
        if (deadly_signals[i].number == number)
            return deadly_signals[i].name;
    }
    return "a signal";
}

static bool may_be_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
}

bool vt_signal_is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && may_be_fault(info->si_signo);
}

/* With the sender and the address as they were, for the next handler to print. */
static void send_again(siginfo_t *info)
{
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info) != 0)
        raise(info->si_signo);
}

static void speak(void *info)
{
    vt_handlers_give_up(((const siginfo_t *)info)->si_signo);
    reporter(info);
}

static void rescue(void *address)
{
    if (vt_live_file_rescue(*(void **)address))
        *(void **)address = NULL;
}

static bool is_rescued(void *address)
{
    if (address == NULL)
        return false;
    vt_on_own_stack(rescue, (void *)&address);
    return address == NULL;
}

/* Another handler has taken our place, and calls the one that it found, perhaps without `given`:
 * the checker's, or one that the program has set past the front. Where there was none before ours,
 * the process goes on, unless a fault would come again for ever. */
static void answer_program(int number, siginfo_t *given, void *context)
{
    const struct sigaction *action = &handlers[number].previous;
    if (action->sa_handler == SIG_DFL && !may_be_fault(number))
        return;
    siginfo_t made_up = {.si_signo = number, .si_code = SI_TKILL};
    bool is_on_stack = (uintptr_t)given - (uintptr_t)&made_up < NEARBY;
    vt_on_own_stack(speak, is_on_stack && given->si_signo == number ? given : &made_up);
    if (action->sa_handler == SIG_DFL) {
        vt_own_sigaction(number, action, NULL);
        raise(number);
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(number, given, context);
    } else {
        action->sa_handler(number);
    }
}

static void handle(int number, siginfo_t *given, void *context)
{
    int saved_errno = errno;
    struct sigaction current;
    vt_own_sigaction(number, NULL, &current);
    bool has_address = number == SIGBUS && current.sa_sigaction == handle &&
                       current.sa_flags & SA_SIGINFO && vt_signal_is_fault(given);
    if (has_address && is_rescued(given->si_addr)) {
        errno = saved_errno;
        return;
    }
    if (current.sa_sigaction != handle) {
        answer_program(number, given, context);
    } else {
        /* Without the flag, the program has put us back with signal(). */
        siginfo_t info = current.sa_flags & SA_SIGINFO
                             ? *given
                             : (siginfo_t){.si_signo = number, .si_code = SI_TKILL};
        vt_on_own_stack(speak, &info);
        vt_own_sigaction(number, &handlers[number].previous, NULL);
        if (!vt_signal_is_fault(&info)) /* a fault comes again by itself */
            send_again(&info);
    }
    errno = saved_errno;
}

static bool would_end_process(const struct deadly_signal *signal, const struct sigaction *action)
{
    static const char *const runtimes[] = {"libopen-pal", "libmpi.", "libucs",       "libgfortran",
                                           "libifcore",   "libpsm",  "libinfinipath"};
    if (action->sa_handler == SIG_DFL)
        return getpid() != 1 || may_be_fault(signal->number); /* the kernel shields process 1 */
    const char *owner = vt_module_at((const void *)action->sa_handler).name;
    for (size_t i = 0; owner != NULL && signal->crash && i < VT_COUNT_OF(runtimes); i++) {
        if (strncmp(basename(owner), runtimes[i], strlen(runtimes[i])) == 0)
            return true;
    }
    return false;
}

void vt_signals_catch(vt_signal_reporter *say)
{
    const struct vt_config *config = vt_config();
    struct sigaction action = {.sa_sigaction = handle,
                               .sa_flags =
                                   SA_SIGINFO | SA_RESTART | (config->altstack ? SA_ONSTACK : 0)};
    bool any = false;
    reporter = say;
    for (size_t i = 0; i < VT_COUNT_OF(deadly_signals); i++) {
        int number = deadly_signals[i].number;
        if (config->handle_signals && !vt_triplets_contain(config->handle_signals, number, NSIG))
            continue;
        struct sigaction found;
        handlers[number].action = action;
        if (vt_own_sigaction(number, NULL, &found) == 0 &&
            would_end_process(&deadly_signals[i], &found))
            any |= vt_handler_install(number, &handlers[number]);
    }
    if (any && config->altstack)
        vt_signal_stack_provide();
}
