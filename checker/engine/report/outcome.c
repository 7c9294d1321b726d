#include "checker/engine/report/outcome.h"

#include "checker/engine/frame.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/breakpoint.h"
#include "checker/engine/report/export.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/place.h"
#include "checker/engine/report/print.h"
#include "checker/engine/report/saved.h"
#include "checker/engine/report/shortage.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/report/suppress.h"
#include "checker/engine/report/trace.h"
#include "collector/core/files/launch.h"
#include "util/clock.h"
#include "util/loader.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    REASON_SIZE = 128,
    SAVED_AT_ONCE = 256 /* findings, and repeats; later ones may wait for a second */
};

/* Recursive, since a signal can arrive while it is held. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct checker_results own;
static struct series {
    struct vt_map counts; /* how many findings are kept */
    struct vt_map latest; /* the index in `own` of the one that counts the repeats, plus 1 */
} by_fault, by_place;
static _Atomic bool failed, has_reached_limit;
static VT_THREAD_LOCAL bool dying, said_by_another;

static void call_debugger(const struct checker_finding *finding, const char *description)
{
    VT_KEEP_DLERROR();
    __typeof__(&MessageCheckingBreakpoint) breakpoint =
        (__typeof__(breakpoint))dlsym(RTLD_DEFAULT, "MessageCheckingBreakpoint");
    if (breakpoint)
        breakpoint(checker_checks[finding->check].name, checker_severity_name(finding->severity),
                   checker_job.rank, description);
}

/* Whether the findings so far end the job, and if so why. */
static bool must_stop(const struct checker_finding *latest, char reason[REASON_SIZE])
{
    struct checker_tally total = checker_results_total(&own);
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

/* The index, plus 1, of the finding that counts this one; 0 if it is to be kept itself. */
static uint64_t find_earlier(const struct checker_finding *finding)
{
    uint64_t limit = checker_options.suppression_limit;
    uint64_t same = vt_map_get_number(&by_fault.latest, finding->fingerprint);
    if (limit == 0 || vt_map_get_number(&by_place.counts, finding->place) < limit)
        return checker_options.prints_repeats ? 0 : same;
    return same > 0 ? same : vt_map_get_number(&by_place.latest, finding->place);
}

/* Returns how many the series now has. */
static uint64_t extend(struct series *series, uint64_t key)
{
    uint64_t count = vt_map_get_number(&series->counts, key) + 1;
    vt_map_put_number(&series->counts, key, count);
    vt_map_put_number(&series->latest, key, own.findings.count + 1);
    return count;
}

/* Returns the copy among the results, or NULL if an earlier finding counts it. */
static struct checker_finding *keep(struct checker_finding finding, bool stops)
{
    static struct vt_map repeats; /* by fingerprint: what find_earlier() has said */
    uint64_t stacks = finding.fingerprint;
    uint64_t earlier = stops ? 0 : vt_map_get_number(&repeats, stacks);
    if (earlier == 0) {
        struct checker_place place = checker_place_of(finding.body);
        if (place.fault != 0 && !checker_options.prints_repeats)
            finding.fingerprint = vt_hash_add(finding.place, place.fault);
        finding.place = vt_hash_add(finding.place, place.key);
        finding.in_library = place.in_library;
        earlier = stops ? 0 : find_earlier(&finding);
    }
    if (earlier > 0 && earlier <= own.findings.count) {
        own.findings.items[earlier - 1].count++;
        vt_map_put_number(&repeats, stacks, earlier);
        return NULL;
    }
    extend(&by_place, finding.place);
    /* A rank's second report of a fault is the same as another rank's second. */
    finding.fingerprint = vt_hash_add(finding.fingerprint, extend(&by_fault, finding.fingerprint));
    return checker_results_add(&own, &finding, checker_job.rank);
}

/* Findings in libraries come last, but the job may never get past a long wait. */
static bool can_wait(const struct checker_finding *finding)
{
    return finding->in_library && finding->check != CHECK_DEADLOCK_NO_PROGRESS &&
           checker_job.phase == CHECKER_RUNNING;
}

static void print_once(struct checker_finding *finding)
{
    bool is_said = !checker_host_state_claim(finding->fingerprint);
    /* That one may follow the report of the fault that ends this process. */
    if (finding->check != CHECK_DEADLOCK_POTENTIAL)
        said_by_another = is_said;
    if (is_said)
        finding->listed = 1;
    else
        checker_print_finding(&own, finding);
}

static bool all_checks_are_off(void)
{
    return checker_enabled == 0 && !checker_job.unchecked;
}

static void note_omissions(void)
{
    checker_results_note_cuts(&own, checker_cuts());
    if (checker_job.unchecked)
        snprintf(own.unchecked, sizeof own.unchecked, "it stopped when rank %d had no memory left",
                 checker_shortage_rank());
    if (all_checks_are_off())
        snprintf(own.unchecked, sizeof own.unchecked,
                 "nothing was checked, as CHECK switches every check off");
}

static void save(bool is_new)
{
    static unsigned repeats;
    static double saved_at;
    double now = vt_clock_seconds();
    bool is_due = is_new ? own.findings.count <= SAVED_AT_ONCE : repeats++ < SAVED_AT_ONCE;
    if (checker_job.phase != CHECKER_RUNNING || (!is_due && now - saved_at < 1))
        return;
    saved_at = now;
    note_omissions();
    checker_saved_write(&own, is_new);
}

/* Of the ranks of a host that hold one report, the first to get here prints it. */
static void print_held(struct checker_results *results)
{
    for (size_t i = 0; i < results->findings.count; i++) {
        struct checker_finding *finding = &results->findings.items[i];
        if (finding->listed == 0 && !checker_host_state_claim(finding->fingerprint))
            finding->listed = 1;
    }
    checker_print_held(results);
}

bool checker_outcome_add(const struct checker_finding *finding)
{
    if (checker_suppress_matches(finding->check, finding->body)) {
        pthread_mutex_lock(&lock);
        own.hidden++;
        pthread_mutex_unlock(&lock);
        return false;
    }
    vt_launch_note_checking(); /* it may be a call before MPI_Init */
    bool is_error = finding->severity != CHECKER_WARNING;
    if (is_error)
        checker_frame.covered = true;
    struct checker_text description = {0};
    checker_body_print(finding->body, "", &description);
    call_debugger(finding, checker_text_string(&description));

    pthread_mutex_lock(&lock);
    struct checker_tally *tally = &own.tallies[finding->check];
    *(is_error ? &tally->errors : &tally->warnings) += 1;
    char reason[REASON_SIZE];
    bool stops = must_stop(finding, reason);
    bool finalizing = checker_job.phase == CHECKER_FINALIZING;
    has_reached_limit |= stops;
    if (stops || is_error || checker_options.fail_on_warnings)
        failed = true;
    struct checker_finding *kept = keep(*finding, stops);
    if (kept)
        checker_trace_report(finding, checker_text_string(&description));
    if (kept && (dying || !(stops || finalizing || can_wait(kept))))
        print_once(kept);
    save(kept != NULL);
    pthread_mutex_unlock(&lock);

    checker_text_free(&description);
    if (stops && !dying && !finalizing)
        checker_stop(reason);
    return true;
}

bool checker_outcome_would_stop(const struct checker_finding *finding)
{
    char reason[REASON_SIZE];
    pthread_mutex_lock(&lock);
    struct checker_tally *tally = &own.tallies[finding->check];
    uint64_t *count = finding->severity != CHECKER_WARNING ? &tally->errors : &tally->warnings;
    ++*count;
    bool stops = must_stop(finding, reason);
    --*count;
    pthread_mutex_unlock(&lock);
    return stops && !checker_suppress_matches(finding->check, finding->body);
}

void checker_outcome_pack(struct checker_text *bytes)
{
    pthread_mutex_lock(&lock);
    note_omissions();
    checker_results_pack(&own, bytes);
    pthread_mutex_unlock(&lock);
}

static void print_outcome(struct checker_results *results, int rank, bool complete)
{
    struct checker_tally total = checker_results_total(results);
    if (total.errors > 0 || (total.warnings > 0 && checker_options.fail_on_warnings) ||
        all_checks_are_off())
        failed = true;
    print_held(results);
    /* A job that is cut short is no proof of a clean run. */
    if (complete || total.errors + total.warnings > 0)
        checker_print_summary(results, rank);
}

void checker_outcome_publish(struct checker_results *results)
{
    print_outcome(results, 0, true);
    checker_export(results, true);
}

void checker_outcome_publish_saved(struct checker_results *results, struct vt_map *ranks, int rank)
{
    pthread_mutex_lock(&lock);
    bool writes_files = checker_saved_collect(results, ranks);
    print_outcome(results, rank, false);
    if (writes_files)
        checker_export(results, false);
    pthread_mutex_unlock(&lock);
}

void checker_outcome_publish_own(bool complete)
{
    pthread_mutex_lock(&lock);
    note_omissions();
    if (complete) {
        print_outcome(&own, checker_job.rank, true);
        checker_export(&own, true);
    } else {
        struct vt_map ranks = {0};
        vt_map_put_number(&ranks, (uint64_t)checker_job.rank, 1);
        checker_outcome_publish_saved(&own, &ranks, checker_job.rank);
        vt_map_clear(&ranks);
    }
    pthread_mutex_unlock(&lock);
}

void checker_outcome_print_held(void)
{
    pthread_mutex_lock(&lock);
    print_held(&own);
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

bool checker_outcome_must_stop(void)
{
    return has_reached_limit;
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

static void close_outcome(void *argument)
{
    bool complete = *(bool *)argument;
    bool others_report =
        checker_host_state_shows(CHECKER_NOTICE_STOPPING) && !checker_is_stopping();
    if (!said_by_another && !others_report && checker_host_state_post(CHECKER_NOTICE_CLOSING)) {
        checker_outcome_publish_own(complete);
        checker_print_drain();
        checker_host_state_post(CHECKER_NOTICE_CLOSED);
        return;
    }
    checker_outcome_print_held();
    checker_print_drain();
    double deadline = vt_clock_seconds() + checker_options.timeout + 2;
    while (!checker_host_state_shows(CHECKER_NOTICE_CLOSED) && vt_clock_seconds() < deadline)
        poll(NULL, 0, 1);
}

void checker_outcome_close(bool complete)
{
    vt_on_own_stack(close_outcome, &complete);
}
