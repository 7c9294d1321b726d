#include "checker/engine/report/report.h"

#include "checker/engine/job.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/outcome.h"
#include "util/map.h"
#include "util/own_stack.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* A report on many ranks shows this many different calls. The rest get one line. */
enum {
    MAX_GROUPS = 16
};

/* Members of a report that did the same thing in the same place. */
struct group {
    uint64_t key;
    struct checker_origin origin;
    struct checker_text introduction;
    checker_ranks ranks;
};

struct checker_report {
    struct checker_finding finding;
    struct checker_text body;
    int saved_errno;
    bool is_counted;
    int group_count; /* not in the body yet */
    struct group groups[MAX_GROUPS];
    checker_ranks others;
};

static bool can_be_checked(enum checker_check check)
{

    uint64_t checks =
        checker_job.unchecked ? checker_checks_needing(NEED_NO_HISTORY) : ~checker_job.undecided;
    return checker_any_on(checks & CHECKER_BIT(check));
}

struct checker_report *checker_report_new(enum checker_check check)
{
    int saved_errno = errno;
    struct checker_report *report = can_be_checked(check) ? calloc(1, sizeof *report) : NULL;
    if (report) {
        report->finding =
            (struct checker_finding){vt_hash_add(0, check), check, checker_checks[check].severity,
                                     .place = vt_hash_add(0, check)};
        report->saved_errno = saved_errno;
    }
    errno = saved_errno;
    return report;
}

void checker_report_set_severity(struct checker_report *report, enum checker_severity severity)
{
    if (report)
        report->finding.severity = severity;
}

static void add_to_fingerprint(struct checker_report *report, uint64_t value)
{
    report->finding.fingerprint = vt_hash_add(report->finding.fingerprint, value);
}

static uint64_t place_of(const struct checker_origin *origin)
{
    return vt_hash_add(origin->function, origin->stack ? origin->stack->hash : 0);
}

static void add_call(struct checker_report *report, const struct checker_origin *origin,
                     const checker_ranks *ranks, bool name_ranks, const char *introduction)
{
    struct checker_text list = {0}, line = {0}, call = {0};
    checker_ranks_print(ranks, &list);
    if (name_ranks)
        checker_text_printf(&line, "[%s] ", checker_text_string(&list));
    checker_text_printf(&line, "%s", introduction);
    checker_origin_print(origin, &call);

    const char *fields[] = {[CHECKER_CALL_RANKS] = list.data,
                            [CHECKER_CALL_FUNCTION] = pmpi_functions[origin->function]->name,
                            [CHECKER_CALL_TEXT] = call.data};
    checker_body_add_text(&report->body, checker_text_string(&line));
    checker_body_add(&report->body, CHECKER_LINE_CALL, VT_COUNT_OF(fields), fields);
    checker_stack_describe(origin->stack, &report->body);
    add_to_fingerprint(report, place_of(origin));
    checker_text_free(&list);
    checker_text_free(&line);
    checker_text_free(&call);
}

static void close_groups(struct checker_report *report)
{
    for (int i = 0; i < report->group_count; i++) {
        struct group *group = &report->groups[i];
        add_call(report, &group->origin, &group->ranks, true,
                 checker_text_string(&group->introduction));
        checker_text_free(&group->introduction);
        free(group->ranks.items);
    }
    report->group_count = 0;
    if (report->others.count > 0) {
        checker_text_printf(&report->body, "%cNot shown: the calls of ranks ", CHECKER_LINE_TEXT);
        checker_ranks_print(&report->others, &report->body);
        checker_text_printf(&report->body, ".\n");
    }
    free(report->others.items);
    report->others = (checker_ranks){0};
}

/* Expands the format of the variadic function that it stands in. */
#define FORMAT_INTO(text, format)                      \
    do {                                               \
        va_list arguments;                             \
        va_start(arguments, format);                   \
        checker_text_vprintf(text, format, arguments); \
        va_end(arguments);                             \
    } while (0)

void checker_report_text(struct checker_report *report, const char *format, ...)
{
    if (!report)
        return;
    struct checker_text text = {0};
    FORMAT_INTO(&text, format);
    close_groups(report);
    checker_body_add_text(&report->body, checker_text_string(&text));
    add_to_fingerprint(report, vt_hash_text(0, format));
    report->finding.place = vt_hash_text(report->finding.place, format);
    checker_text_free(&text);
}

/* Frees `introduction`. */
static void add_origin(struct checker_report *report, const struct checker_origin *origin,
                       struct checker_text *introduction)
{
    struct checker_rank_range rank = {origin->rank, origin->rank};
    close_groups(report);
    add_call(report, origin, &(checker_ranks){&rank, 1, 1}, origin->rank != checker_job.rank,
             checker_text_string(introduction));
    checker_text_free(introduction);
}

void checker_report_origin(struct checker_report *report, const struct checker_origin *origin,
                           const char *format, ...)
{
    if (!report)
        return;
    struct checker_text introduction = {0};
    FORMAT_INTO(&introduction, format);
    add_origin(report, origin, &introduction);
}

void checker_report_call(struct checker_report *report, const struct pmpi_call *call,
                         const char *format, ...)
{
    if (!report)
        return;
    struct checker_origin origin;
    struct checker_text introduction = {0};
    checker_origin_capture(&origin, call);
    FORMAT_INTO(&introduction, format);
    add_origin(report, &origin, &introduction);
}

void checker_report_member(struct checker_report *report, const struct checker_origin *origin,
                           const char *format, ...)
{
    if (!report)
        return;
    struct checker_text introduction = {0};
    FORMAT_INTO(&introduction, format);
    uint64_t key = vt_hash_text(place_of(origin), checker_text_string(&introduction));
    int i = 0;
    while (i < report->group_count && report->groups[i].key != key)
        i++;
    if (i == report->group_count && i < MAX_GROUPS)
        report->groups[report->group_count++] =
            (struct group){.key = key, .origin = *origin, .introduction = introduction};
    else
        checker_text_free(&introduction);
    checker_ranks_add(i < MAX_GROUPS ? &report->groups[i].ranks : &report->others, origin->rank,
                      origin->rank);
}

void checker_report_stack(struct checker_report *report, const struct checker_stack *stack,
                          const char *introduction)
{
    if (!report || !stack)
        return;
    checker_report_text(report, "%s", introduction);
    checker_stack_describe(stack, &report->body);
    add_to_fingerprint(report, stack->hash);
}

bool checker_report_ends_job(struct checker_report *report)
{
    if (!report)
        return false;
    close_groups(report);
    report->finding.body = (char *)checker_text_string(&report->body);
    return checker_outcome_would_stop(&report->finding);
}

void checker_report_drop(struct checker_report *report)
{
    if (!report)
        return;
    close_groups(report);
    int saved_errno = report->saved_errno;
    checker_text_free(&report->body);
    free(report);
    errno = saved_errno;
}

/* A thread that is cancelled while it prints would keep the lock of the results. */
static void emit(void *argument)
{
    struct checker_report *report = argument;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    close_groups(report);
    report->finding.body = (char *)checker_text_string(&report->body);
    report->is_counted = checker_outcome_add(&report->finding);
    pthread_setcancelstate(cancel_state, NULL);
}

bool checker_report_emit(struct checker_report *report)
{
    if (!report)
        return false;
    vt_on_own_stack(emit, report);
    bool counted = report->is_counted;
    checker_report_drop(report);
    return counted;
}

typedef VT_ARRAY(struct checker_report *) report_list;

static VT_THREAD_LOCAL report_list held_back;

void checker_report_emit_held_back(void)
{
    report_list reports = held_back;
    held_back = (report_list){0};
    for (size_t i = 0; i < reports.count; i++)
        checker_report_emit(reports.items[i]);
    free(reports.items);
}

void checker_report_on_unlock(struct checker_report *report)
{
    assert(checker_is_locked());
    if (report && VT_ARRAY_PUSH(&held_back, report))
        checker_holder.after_unlock = checker_report_emit_held_back;
}
