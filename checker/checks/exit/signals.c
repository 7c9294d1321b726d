/* LOCAL:EXIT:SIGNAL. The report is not async-signal-safe, so an alarm ends the process if it gets
 * stuck. */

#include "collector/core/failure/signals.h"
#include "checker/checks/potential/potential.h"
#include "checker/engine/family.h"
#include "checker/engine/frame.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/print.h"
#include "checker/engine/report/report.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/host.h"
#include "collector/core/callpath/unwind.h"
#include "collector/core/collector.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 15 /* beyond CHECK-TIMEOUT */
};

static _Atomic int caught; /* the signal that is being reported */
static char last_message[160];

static void give_up(int number)
{
    (void)number;
    checker_print_raw(last_message, strlen(last_message));
    _exit(128 + caught);
}

static void arm_watchdog(const char *name)
{
    snprintf(last_message, sizeof last_message,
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

static void report_signal(const siginfo_t *info)
{
    struct checker_report *report = checker_report_new(CHECK_EXIT_SIGNAL);
    int number = info->si_signo;
    if (vt_signal_is_fault(info))
        checker_report_text(report, "Fatal signal %d (%s) at address 0x%zx.", number,
                            vt_signal_name(number), (size_t)info->si_addr);
    else
        checker_report_text(report, "Fatal signal %d (%s).", number, vt_signal_name(number));
    if (checker_frame.call)
        checker_report_call(report, checker_frame.call, "It arrived during:");
    else
        checker_report_stack(report, checker_stack_of_signal(), "It arrived at:");
    checker_report_emit(report);
}

/* The launcher passes on Ctrl-C and time limits, and ends the peers of a rank that died. That is
 * no fault of this rank, but whoever ended a hanging job wants to know where it was. */
static void tell_whereabouts(int number)
{
    const struct checker_stack *stack = checker_frame.call
                                            ? checker_stack_capture(checker_frame.call->caller)
                                            : checker_stack_of_signal();
    if (!stack || !checker_host_state_claim(stack->hash))
        return;
    char prefix[32];
    struct checker_text body = {0}, text = {0};
    snprintf(prefix, sizeof prefix, "[%d] INFO: ", checker_job.rank);
    checker_text_printf(&text, "%sthe launcher has sent %s to this rank in %s:\n", prefix,
                        vt_signal_name(number),
                        checker_frame.call ? checker_frame.call->function->name : "the program");
    checker_stack_describe(stack, &body);
    checker_body_print(checker_text_string(&body), prefix, &text);
    checker_print_raw(text.data, text.size);
}

/* Other hosts are reached only through MPI. That may be called after a fault of the program's own
 * code, which holds no lock of MPI or of malloc(). */
static bool needs_and_may_call_mpi(const siginfo_t *info)
{
    if (checker_host.size == checker_job.size || !vt_signal_is_fault(info) || checker_frame.call)
        return false;
    const struct checker_stack *stack = checker_stack_of_signal();
    return stack && stack->depth > 0 && !vt_is_in_c_library(stack->returns[0]);
}

static void on_fatal_signal(const siginfo_t *info)
{
    static VT_THREAD_LOCAL bool reporting;
    if (!checker_job_is_own_process() || checker_job.phase != CHECKER_RUNNING || reporting ||
        checker_host_state_shows(CHECKER_NOTICE_CLOSED))
        return;
    reporting = true;
    checker_print_hurry(); /* Open MPI's launcher reads nothing between SIGTERM and SIGKILL */
    int none = 0;
    while (!atomic_compare_exchange_strong(&caught, &none, info->si_signo))
        pause(); /* another thread is ending the process */
    vt_collector_note_signal(info->si_signo);
    arm_watchdog(vt_signal_name(info->si_signo));
    checker_outcome_begin_dying();
    checker_report_emit_held_back();
    if (info->si_code == SI_USER && info->si_pid == getppid()) {
        tell_whereabouts(info->si_signo);
    } else {
        report_signal(info);
        checker_potential_examine_last_waits(needs_and_may_call_mpi(info));
    }
    checker_outcome_close(false);
    alarm(0);
}

static void start(void)
{
    if (checker_on(CHECK_EXIT_SIGNAL))
        vt_signals_catch(on_fatal_signal);
}

const struct checker_family checker_signals_family = {.start = start};
