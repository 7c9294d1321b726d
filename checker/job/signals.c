/* We catch only signals that would end the process, and after the report they still do. A handler
 * of the program's own is left alone. The report is not async-signal-safe, so an alarm ends the
 * process if it gets stuck. */
#include "checker/job/signals.h"

#include "checker/dispatch.h"
#include "checker/job.h"
#include "checker/job/board.h"
#include "checker/job/lifecycle.h"
#include "checker/job/outcome.h"
#include "checker/job/stop.h"
#include "checker/options.h"
#include "checker/report/body.h"
#include "checker/report/modules.h"
#include "checker/report/origin.h"
#include "checker/report/print.h"
#include "checker/report/report.h"
#include "config/config.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 15, /* beyond CHECK-TIMEOUT */
    STACK_SIZE = 4 << 20
};

static const struct deadly_signal {
    int number;
    const char *name;
    bool crash; /* runtime libraries catch it only to print a backtrace */
} deadly_signals[] = {
    {SIGSEGV, "SIGSEGV", true},  {SIGBUS, "SIGBUS", true},    {SIGFPE, "SIGFPE", true},
    {SIGILL, "SIGILL", true},    {SIGABRT, "SIGABRT", true},  {SIGSYS, "SIGSYS", true},
    {SIGQUIT, "SIGQUIT", true},  {SIGXCPU, "SIGXCPU", true},  {SIGXFSZ, "SIGXFSZ", true},
    {SIGTERM, "SIGTERM", false}, {SIGINT, "SIGINT", false},   {SIGHUP, "SIGHUP", false},
    {SIGPIPE, "SIGPIPE", false}, {SIGALRM, "SIGALRM", false}, {SIGUSR1, "SIGUSR1", false},
    {SIGUSR2, "SIGUSR2", false}};

static struct sigaction previous[NSIG];
static _Atomic int caught; /* the signal that is being reported */
static char last_words[160];

static void give_up(int number)
{
    (void)number;
    checker_print_raw(last_words, strlen(last_words));
    _exit(128 + caught);
}

static void arm_watchdog(const char *name)
{
    snprintf(last_words, sizeof last_words,
             "\n[%d] ERROR: %s: fatal error\n[%d] ERROR:    Signal %s ended the process.\n",
             checker_job.rank, checker_checks[CHECK_EXIT_SIGNAL].name, checker_job.rank, name);
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    alarm(PATIENCE_SECONDS +
          (checker_options.timeout < 3600 ? (unsigned)checker_options.timeout : 3600));
}

static bool is_fault(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL);
}

static void report_signal(const struct deadly_signal *signal, const siginfo_t *info)
{
    struct checker_report *report = checker_report_new(CHECK_EXIT_SIGNAL);
    if (is_fault(info))
        checker_report_text(report, "Fatal signal %d (%s) at address 0x%zx.", signal->number,
                            signal->name, (size_t)info->si_addr);
    else
        checker_report_text(report, "Fatal signal %d (%s).", signal->number, signal->name);
    if (checker_frame.call)
        checker_report_call(report, checker_frame.call, "It arrived during:");
    else
        checker_report_stack(report, checker_stack_of_signal(), "It arrived at:");
    checker_report_emit(report);
}

/* The launcher passes on Ctrl-C and time limits, and ends the peers of a rank that died. That is
 * no fault of this rank, but whoever ended a hanging job wants to know where it was. */
static void tell_whereabouts(const struct deadly_signal *signal)
{
    const struct checker_stack *stack = checker_frame.call
                                            ? checker_stack_capture(checker_frame.call->caller)
                                            : checker_stack_of_signal();
    if (!stack || !checker_board_claim(stack->hash))
        return;
    char prefix[32];
    struct checker_text body = {0}, text = {0};
    snprintf(prefix, sizeof prefix, "[%d] INFO: ", checker_job.rank);
    checker_text_printf(&text, "%sthe launcher has sent %s to this rank in %s:\n", prefix,
                        signal->name,
                        checker_frame.call ? checker_frame.call->function->name : "the program");
    checker_stack_describe(stack, &body);
    checker_body_print(checker_text_string(&body), prefix, &text);
    checker_print_raw(text.data, text.size);
}

static void say_last_words(int number, const siginfo_t *info)
{
    const struct deadly_signal *signal = deadly_signals;
    while (signal->number != number)
        signal++;
    arm_watchdog(signal->name);
    checker_outcome_begin_dying();
    if (info->si_code == SI_USER && info->si_pid == getppid())
        tell_whereabouts(signal);
    else
        report_signal(signal, info);
    checker_outcome_close(false);
    alarm(0);
}

static void handle(int number, siginfo_t *info, void *context);

/* The program has put its own handler in our place, and calls the one that it found. */
static bool is_chained(int number, const siginfo_t *info)
{
    struct sigaction current;
    return !is_fault(info) && number != SIGSEGV && number != SIGBUS &&
           sigaction(number, NULL, &current) == 0 && current.sa_sigaction != handle;
}

static void handle(int number, siginfo_t *info, void *context)
{
    (void)context;
    static VT_THREAD_LOCAL bool reporting;
    if (is_chained(number, info))
        return;
    int saved_errno = errno;
    if (checker_is_own_process() && checker_job.phase == CHECKER_RUNNING && !reporting &&
        !checker_board_shows(CHECKER_NOTICE_CLOSED)) {
        reporting = true;
        int none = 0;
        while (!atomic_compare_exchange_strong(&caught, &none, number))
            pause(); /* another thread is ending the process */
        say_last_words(number, info);
    }
    sigaction(number, &previous[number], NULL);
    if (!is_fault(info)) /* a fault comes again by itself */
        raise(number);
    errno = saved_errno;
}

static bool would_end_process(const struct deadly_signal *signal, const struct sigaction *action)
{
    static const char *const runtimes[] = {"libopen-pal", "libmpi", "libucs",       "libgfortran",
                                           "libifcore",   "libpsm", "libinfinipath"};
    if (action->sa_handler == SIG_DFL)
        return true;
    const char *owner = checker_module_name((const void *)action->sa_handler);
    for (size_t i = 0; i < VT_COUNT_OF(runtimes) && signal->crash; i++) {
        if (strncmp(owner, runtimes[i], strlen(runtimes[i])) == 0)
            return true;
    }
    return strncmp(owner, "libVTcore", strlen("libVTcore")) == 0;
}

static void provide_stack(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 ||
        (!(stack.ss_flags & SS_DISABLE) && stack.ss_size >= STACK_SIZE))
        return;
    stack = (stack_t){.ss_size = STACK_SIZE};
    stack.ss_sp = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack.ss_sp != MAP_FAILED)
        sigaltstack(&stack, NULL);
}

static void start(void)
{
    if (!checker_on(CHECK_EXIT_SIGNAL))
        return;
    const struct vt_config *config = vt_config();
    struct sigaction action = {.sa_sigaction = handle,
                               .sa_flags =
                                   SA_SIGINFO | SA_RESTART | (config->altstack ? SA_ONSTACK : 0)};
    if (config->altstack)
        provide_stack();
    for (size_t i = 0; i < VT_COUNT_OF(deadly_signals); i++) {
        int number = deadly_signals[i].number;
        if (config->handle_signals && !vt_triplets_contain(config->handle_signals, number, NSIG))
            continue;
        if (sigaction(number, NULL, &previous[number]) == 0 &&
            would_end_process(&deadly_signals[i], &previous[number]))
            sigaction(number, &action, NULL);
    }
}

const struct checker_family checker_signals_family = {.start = start};
