#include "checker/job/outcome.h"

#include "checker/errors.h"
#include "checker/job.h"
#include "checker/job/board.h"
#include "checker/job/breakpoint.h"
#include "checker/job/stop.h"
#include "checker/options.h"
#include "checker/report/body.h"
#include "checker/report/export.h"
#include "checker/report/print.h"
#include "checker/report/suppress.h"
#include "checker/report/trace.h"
#include "util/clock.h"
#include "util/map.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    REASON_SIZE = 128
};

/* Recursive, since a signal can arrive while it is held. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct checker_ledger own;
static struct vt_map occurrences; /* by fingerprint */
static _Atomic bool failed;
static VT_THREAD_LOCAL bool dying, said_by_another;

static void call_debugger(const struct checker_finding *finding, const char *description)
{
    __typeof__(&MessageCheckingBreakpoint) breakpoint =
        (__typeof__(breakpoint))dlsym(RTLD_DEFAULT, "MessageCheckingBreakpoint");
    if (breakpoint)
        breakpoint(checker_checks[finding->check].name, checker_severity_name(finding->severity),
                   checker_job.rank, description);
}

/* Whether the findings so far end the job, and if so why. */
static bool must_stop(const struct checker_finding *latest, char reason[REASON_SIZE])
{
    struct checker_tally total = checker_ledger_total(&own);
    uint64_t reports = total.errors + total.warnings;
    if (checker_options.max_errors > 0 && total.errors >= checker_options.max_errors)
        snprintf(reason, REASON_SIZE, "%" PRIu64 " error%s, limit CHECK-MAX-ERRORS reached",
                 total.errors, checker_plural(total.errors));
    else if (checker_options.max_reports > 0 && reports >= checker_options.max_reports)
        snprintf(reason, REASON_SIZE, "%" PRIu64 " report%s, limit CHECK-MAX-REPORTS reached",
                 reports, checker_plural(reports));
    else if (latest->severity == CHECKER_FATAL)
        snprintf(reason, REASON_SIZE, "the program cannot go on after a fatal error");
    else
        return false;
    return true;
}

/* A rank's second report from some place is the same fault as another rank's second. */
static void keep(struct checker_finding finding, bool hold)
{
    uint64_t occurrence = vt_map_get_number(&occurrences, finding.fingerprint) + 1;
    vt_map_put_number(&occurrences, finding.fingerprint, occurrence);
    finding.fingerprint = vt_hash_add(finding.fingerprint, occurrence);
    struct checker_finding *kept = checker_ledger_add(&own, &finding, checker_job.rank);
    if (!kept || hold)
        return;
    said_by_another = !checker_board_claim(kept->fingerprint);
    if (said_by_another)
        kept->listed = 1;
    else
        checker_print_finding(&own, kept);
}

bool checker_outcome_add(const struct checker_finding *finding)
{
    if (checker_suppress_matches(finding->check, finding->body)) {
        pthread_mutex_lock(&lock);
        own.hidden++;
        pthread_mutex_unlock(&lock);
        return false;
    }
    bool is_error = finding->severity != CHECKER_WARNING;
    if (is_error)
        checker_errors_covered();
    struct checker_text description = {0};
    checker_body_print(finding->body, "", &description);
    call_debugger(finding, checker_text_string(&description));

    pthread_mutex_lock(&lock);
    struct checker_tally *tally = &own.tallies[finding->check];
    *(is_error ? &tally->errors : &tally->warnings) += 1;
    char reason[REASON_SIZE];
    bool stops = must_stop(finding, reason);
    bool finalizing = checker_job.phase == CHECKER_FINALIZING;
    uint64_t limit = checker_options.suppression_limit;
    if (stops || is_error || checker_options.fail_on_warnings)
        failed = true;
    if (stops || limit == 0 || tally->errors + tally->warnings <= limit) {
        checker_trace_report(finding, checker_text_string(&description));
        keep(*finding, !dying && (stops || finalizing));
    }
    pthread_mutex_unlock(&lock);

    checker_text_free(&description);
    if (stops && !dying && !finalizing)
        checker_stop(reason);
    return true;
}

void checker_outcome_pack(struct checker_text *bytes)
{
    pthread_mutex_lock(&lock);
    checker_ledger_pack(&own, bytes);
    pthread_mutex_unlock(&lock);
}

void checker_outcome_publish(struct checker_ledger *ledger, int rank, bool complete)
{
    struct checker_tally total = checker_ledger_total(ledger);
    if (total.errors > 0 || (total.warnings > 0 && checker_options.fail_on_warnings))
        failed = true;
    checker_print_held(ledger);
    /* One rank's part of a job that is cut short is no proof of a clean run. */
    if (complete || total.errors + total.warnings > 0)
        checker_print_summary(ledger, rank);
    checker_export(ledger, complete);
}

void checker_outcome_publish_own(bool complete)
{
    pthread_mutex_lock(&lock);
    checker_outcome_publish(&own, checker_job.rank, complete);
    pthread_mutex_unlock(&lock);
}

void checker_outcome_print_held(void)
{
    pthread_mutex_lock(&lock);
    checker_print_held(&own);
    pthread_mutex_unlock(&lock);
}

void checker_outcome_was_printed(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < own.findings.count; i++) {
        struct checker_finding *finding = &own.findings.items[i];
        own.tallies[finding->check].printed += finding->listed == 0;
        finding->listed = 1;
    }
    pthread_mutex_unlock(&lock);
}

bool checker_outcome_failed(void)
{
    return failed;
}

void checker_outcome_hand_over(void)
{
    failed = false;
}

void checker_outcome_begin_dying(void)
{
    dying = true;
    said_by_another = false;
}

void checker_outcome_close(bool complete)
{
    bool others_speak = checker_board_shows(CHECKER_NOTICE_STOPPING) && !checker_is_stopping();
    if (!said_by_another && !others_speak && checker_board_post(CHECKER_NOTICE_CLOSING)) {
        checker_outcome_publish_own(complete);
        checker_print_drain();
        checker_board_post(CHECKER_NOTICE_CLOSED);
        return;
    }
    checker_outcome_print_held();
    checker_print_drain();
    double deadline = vt_clock_seconds() + checker_options.timeout + 2;
    while (!checker_board_shows(CHECKER_NOTICE_CLOSED) && vt_clock_seconds() < deadline)
        poll(NULL, 0, 1);
}
