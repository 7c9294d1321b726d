#include "checker/engine/report/print.h"

#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/suppress.h"
#include "util/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_NAP_NS = 16000,
    LONGEST_NAP_NS = 1000000,
    LONGEST_WAIT_NS = 1000000000,
    ALL_WAITS_NS = 2000000000, /* and one more for every RUN_PER_WAIT of the run */
    RUN_PER_WAIT = 100
};

static _Atomic bool is_hurried;

void checker_print_raw(const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDERR_FILENO, bytes, size);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
}

static bool has_unread_output(int descriptor)
{
    struct stat status;
    int unread = 0;
    return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) &&
           ioctl(descriptor, FIONREAD, &unread) == 0 && unread > 0;
}

/* A reader that is awake needs some microseconds. Returns whether `deadline` is still ahead. */
static bool nap_until(int64_t deadline, long *nap_ns)
{
    if (vt_clock_ns(CLOCK_MONOTONIC) >= deadline)
        return false;
    nanosleep(&(struct timespec){.tv_nsec = *nap_ns}, NULL);
    if (*nap_ns < LONGEST_NAP_NS)
        *nap_ns *= 2;
    return true;
}

/* A reader that is slow, or is kept busy by the program's own output, must not slow the job. */
static void await_reader(void)
{
    static _Atomic int64_t first_block, waited;
    int64_t start = vt_clock_ns(CLOCK_MONOTONIC);
    if (first_block == 0)
        first_block = start;
    int64_t left = ALL_WAITS_NS + (start - first_block) / RUN_PER_WAIT - waited;
    int64_t deadline = start + (left < LONGEST_WAIT_NS ? left : LONGEST_WAIT_NS);
    long nap_ns = FIRST_NAP_NS;
    while (!is_hurried && has_unread_output(STDERR_FILENO) && nap_until(deadline, &nap_ns))
        continue;
    waited += vt_clock_ns(CLOCK_MONOTONIC) - start;
}

/* A launcher takes turns among the pipes of its ranks, and Open MPI's reads 4 KB at a time. So a
 * block goes out in one write, and the next only when it has been read, or else the blocks of
 * different ranks would cut into each other, or follow the summary. */
static void print_block(struct checker_text *text)
{
    checker_print_raw(text->data, text->size);
    if (checker_job.size > 1)
        await_reader();
    checker_text_free(text);
}

void checker_print_hurry(void)
{
    is_hurried = true;
}

void checker_print_line(int rank, const char *level, const char *format, ...)
{
    struct checker_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    checker_text_printf(&text, "[%d] %s: ", rank, level);
    checker_text_vprintf(&text, format, arguments);
    checker_text_printf(&text, "\n");
    va_end(arguments);
    print_block(&text);
}

static void add_limit(struct checker_text *text, const char *meaning, const char *option,
                      uint64_t limit)
{
    checker_text_printf(text, "[0] INFO: %s: %s %" PRIu64 "%s\n", meaning, option, limit,
                        limit == 0 ? " (= unlimited)" : "");
}

static void add_time(struct checker_text *text, const char *meaning, const char *option,
                     double seconds)
{
    checker_text_printf(text, "[0] INFO: %s: %s %gs%s\n", meaning, option, seconds,
                        seconds > 0 ? "" : " (= unlimited)");
}

void checker_print_banner(void)
{
    const struct checker_options *options = &checker_options;
    struct checker_text text = {0};
    checker_text_printf(&text, "\n");
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++)
        checker_text_printf(&text, "[0] INFO: CHECK %s %s\n", checker_checks[check].name,
                            checker_on(check) ? "ON" : "OFF");
    add_limit(&text, "errors that end the job", "CHECK-MAX-ERRORS", options->max_errors);
    add_limit(&text, "errors and warnings that end the job", "CHECK-MAX-REPORTS",
              options->max_reports);
    add_limit(&text, "reports printed for each place", "CHECK-SUPPRESSION-LIMIT",
              options->suppression_limit);
    add_time(&text, "wait for a deadlock that cannot be proved", "DEADLOCK-TIMEOUT",
             options->deadlock_timeout);
    add_time(&text, "wait before a warning of no progress", "DEADLOCK-WARNING",
             options->deadlock_warning);
    add_limit(&text, "pending messages reported", "CHECK-MAX-PENDING", options->max_pending);
    checker_text_printf(&text, "\n");
    print_block(&text);
}

const char *checker_severity_name(enum checker_severity severity)
{
    static const char *const names[] = {
        [CHECKER_WARNING] = "warning", [CHECKER_ERROR] = "error", [CHECKER_FATAL] = "fatal error"};
    return names[severity];
}

void checker_print_finding(struct checker_results *results, struct checker_finding *finding)
{
    int rank = finding->ranks.items[0].first;
    const char *level = finding->severity == CHECKER_WARNING ? "WARNING" : "ERROR";
    char prefix[32];
    snprintf(prefix, sizeof prefix, "[%d] %s:    ", rank, level);
    finding->listed = checker_ranks_size(&finding->ranks);
    results->tallies[finding->check].printed++;

    struct checker_text text = {0};
    checker_text_printf(&text, "\n[%d] %s: %s: %s\n", rank, level,
                        checker_checks[finding->check].name,
                        checker_severity_name(finding->severity));
    checker_body_print(finding->body, prefix, &text);
    if (finding->listed > 1) {
        checker_text_printf(&text, "%sFound on %d ranks: ", prefix, finding->listed);
        checker_ranks_print(&finding->ranks, &text);
        checker_text_printf(&text, ". The values above are those of rank %d.\n", rank);
    }
    if (checker_options.print_suppressions) {
        checker_text_printf(&text, "[%d] INFO: to suppress this report, add: ", rank);
        checker_suppress_suggest(finding->check, finding->body, &text);
        checker_text_printf(&text, "\n");
    }
    print_block(&text);
}

static bool is_within_limit(const struct checker_results *results,
                            const struct checker_finding *finding)
{
    uint64_t limit = checker_options.suppression_limit, shown = 0;
    for (const struct checker_finding *other = results->findings.items;
         limit > 0 && other < finding; other++)
        shown += other->place == finding->place && other->listed > 0;
    /* The report that has ended the job may be one too many. */
    return limit == 0 || shown < limit || (shown == limit && finding->severity != CHECKER_WARNING);
}

static void print_held(struct checker_results *results, bool in_library)
{
    bool introduces = in_library;
    for (size_t i = 0; i < results->findings.count; i++) {
        struct checker_finding *finding = &results->findings.items[i];
        if (finding->listed > 0 || finding->in_library != in_library ||
            !is_within_limit(results, finding))
            continue;
        if (introduces)
            checker_print_line(finding->ranks.items[0].first, "INFO",
                               "the following calls were made inside shared libraries");
        introduces = false;
        checker_print_finding(results, finding);
    }
}

void checker_print_held(struct checker_results *results)
{
    print_held(results, false);
    print_held(results, true);
}

static void add_counts(struct checker_text *text, const char *noun, struct checker_tally tally)
{
    uint64_t found = tally.errors + tally.warnings;
    uint64_t suppressed = found > tally.printed ? found - tally.printed : 0;
    checker_text_printf(text, "%" PRIu64 " %s%s (", found, noun, checker_plural(found));
    checker_text_printf(text, "%" PRIu64 " error%s + ", tally.errors, checker_plural(tally.errors));
    checker_text_printf(text, "%" PRIu64 " warning%s), ", tally.warnings,
                        checker_plural(tally.warnings));
    checker_text_printf(text, "%" PRIu64 " %s suppressed", suppressed,
                        suppressed == 1 ? "report was" : "reports were");
}

static void begin_note(struct checker_text *text, const struct checker_finding *finding, int rank)
{
    checker_text_printf(text, "[%d] INFO: the report of %s at ", rank,
                        checker_checks[finding->check].name);
    if (!checker_body_print_location(finding->body, text))
        checker_text_printf(text, "an unknown place");
}

/* A report that was printed at once gets its rank list and its count now. */
static void add_notes(struct checker_text *text, const struct checker_finding *finding, int rank)
{
    int size = checker_ranks_size(&finding->ranks);
    if (finding->listed > 0 && finding->listed != size) {
        begin_note(text, finding, rank);
        checker_text_printf(text, " holds for %d ranks: ", size);
        checker_ranks_print(&finding->ranks, text);
        checker_text_printf(text, "\n");
    }
    if (finding->listed > 0 && finding->count > (uint64_t)size) {
        begin_note(text, finding, rank);
        checker_text_printf(text, " arose %" PRIu64 " times\n", finding->count);
    }
}

/* Writes "GLOBAL:**" or "LOCAL:**" for a set that has all of those, but for the ones in `spare`. */
static void add_checks(struct checker_text *text, uint64_t checks, uint64_t spare)
{
    static const char *const families[] = {"LOCAL:**", "GLOBAL:**"};
    const char *separator = "";
    for (size_t i = 0; i < VT_COUNT_OF(families); i++) {
        uint64_t family = checker_checks_matching(families[i]);
        if ((checks & family) != 0 && ((checks | spare) & family) == family) {
            checker_text_printf(text, "%s%s", separator, families[i]);
            separator = ", ";
            checks &= ~family;
        }
    }
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        if (checks & CHECKER_BIT(check)) {
            checker_text_printf(text, "%s%s", separator, checker_checks[check].name);
            separator = ", ";
        }
    }
}

static void add_checks_that_are_off(struct checker_text *text, int rank)
{
    static const char *const reasons[] = {[CHECKER_ALWAYS] = "switched off",
                                          [CHECKER_VALGRIND] = "off without Valgrind",
                                          [CHECKER_STRICT] = "off without --strict"};
    uint64_t off[VT_COUNT_OF(reasons)] = {0};
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        enum checker_preset preset = checker_checks[check].preset;
        if (preset == CHECKER_VALGRIND_OR_STRICT)
            preset = CHECKER_STRICT;
        if (checker_options.ruled_out & CHECKER_BIT(check))
            preset = CHECKER_ALWAYS;
        if (!checker_on(check))
            off[preset] |= CHECKER_BIT(check);
    }
    for (size_t i = 0; i < VT_COUNT_OF(reasons); i++) {
        if (off[i] == 0)
            continue;
        checker_text_printf(text, "[%d] INFO: %s: ", rank, reasons[i]);
        add_checks(text, off[i], 0);
        checker_text_printf(text, "\n");
    }
}

static void add_omissions(struct checker_text *text, const struct checker_results *results,
                          int rank)
{
    add_checks_that_are_off(text, rank);
    for (size_t i = 0; i < results->omissions.count; i++) {
        const struct checker_omission *omission = &results->omissions.items[i];
        checker_text_printf(text, "[%d] INFO: cut short %" PRIu64 " time%s: ", rank,
                            omission->count, checker_plural(omission->count));
        add_checks(text, omission->checks & checker_enabled, omission->checks);
        checker_text_printf(text, " (%s)\n", omission->reason);
    }
}

void checker_print_summary(const struct checker_results *results, int rank)
{
    struct checker_text text = {0};
    checker_text_printf(&text, "\n");
    add_omissions(&text, results, rank);
    for (int in_library = 0; in_library <= 1; in_library++) {
        for (size_t i = 0; i < results->findings.count; i++) {
            if (results->findings.items[i].in_library == in_library)
                add_notes(&text, &results->findings.items[i], rank);
        }
    }
    if (results->hidden > 0)
        checker_text_printf(&text, "[%d] INFO: %" PRIu64 " report%s matched a suppression file\n",
                            rank, results->hidden, checker_plural(results->hidden));
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        if (results->tallies[check].errors + results->tallies[check].warnings == 0)
            continue;
        checker_text_printf(&text, "[%d] INFO: %s: found ", rank, checker_checks[check].name);
        add_counts(&text, "time", results->tallies[check]);
        checker_text_printf(&text, "\n");
    }
    struct checker_tally total = checker_results_total(results);
    checker_text_printf(&text, "[%d] INFO: ", rank);
    if (*results->unchecked)
        checker_text_printf(
            &text, "Error checking is incomplete: %s.\n[%d] INFO: ", results->unchecked, rank);
    if (total.errors + total.warnings == 0 && !*results->unchecked) {
        checker_text_printf(&text, "Error checking completed without finding any problems");
    } else {
        checker_text_printf(&text, "Found ");
        add_counts(&text, "problem", total);
    }
    checker_text_printf(&text, ".\n\n");
    print_block(&text);
}

void checker_print_drain(void)
{
    int64_t deadline = vt_clock_ns(CLOCK_MONOTONIC) + LONGEST_WAIT_NS;
    long nap_ns = FIRST_NAP_NS;
    while ((has_unread_output(STDERR_FILENO) || has_unread_output(STDOUT_FILENO)) &&
           nap_until(deadline, &nap_ns))
        continue;
}
