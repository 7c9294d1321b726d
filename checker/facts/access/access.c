#include "checker/facts/access/access.h"

#include "checker/facts/access/pages.h"
#include "util/compiler.h"
#include "util/dispositions.h"

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

struct attempt {
    sigjmp_buf escape;
    void *volatile fault;
};

static const int faults[] = {SIGSEGV, SIGBUS};
static struct vt_hidden_handler handlers[VT_COUNT_OF(faults)];
static VT_THREAD_LOCAL struct attempt *volatile current;

static void on_fault(int number, siginfo_t *info, void *context)
{
    bool from_the_cpu = info->si_code > 0;
    if (number == SIGSEGV && from_the_cpu && checker_pages_fault(info->si_addr, context))
        return;
    if (current && from_the_cpu) {
        current->fault = info->si_addr;
        siglongjmp(current->escape, 1);
    }
    struct sigaction next = handlers[number == SIGBUS].previous;
    if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
        vt_own_sigaction(number, &next, NULL);
        if (!from_the_cpu) /* else the instruction runs again, and faults again */
            raise(number);
        return;
    }
    if (next.sa_flags & SA_RESETHAND)
        signal(number, SIG_DFL);
    if (!(next.sa_flags & SA_NODEFER))
        sigaddset(&next.sa_mask, number);
    pthread_sigmask(SIG_BLOCK, &next.sa_mask, NULL);
    if (next.sa_flags & SA_SIGINFO)
        next.sa_sigaction(number, info, context);
    else
        next.sa_handler(number);
}

void checker_access_start(void)
{
    /* With SA_NODEFER there is no signal mask to save and restore. */
    struct sigaction ours = {.sa_sigaction = on_fault,
                             .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < VT_COUNT_OF(faults); i++) {
        handlers[i].action = ours;
        handlers[i].stays_in_front = true;
        vt_handler_install(faults[i], &handlers[i]);
    }
}

void checker_access_finish(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(faults); i++)
        vt_handler_remove(faults[i], &handlers[i]);
}

bool checker_access_try(void (*work)(void *context), void *context, void **fault)
{
    struct attempt attempt;
    if (sigsetjmp(attempt.escape, 0) != 0) {
        current = NULL;
        *fault = attempt.fault;
        return false;
    }
    current = &attempt;
    work(context);
    current = NULL;
    return true;
}
