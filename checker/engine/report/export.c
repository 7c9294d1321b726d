#include "checker/engine/report/export.h"

#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/body.h"
#include "checker/engine/report/print.h"
#include "collector/core/files/kept_file.h"
#include "collector/core/files/launch.h"
#include "util/clock.h"
#include "util/escape.h"
#include "util/hash.h"
#include "util/json.h"
#include "util/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stands near the start of each file, so that the ranks of a job know their own from an earlier
 * job's. Without MPI_Init they have agreed on no number. */
static uint64_t run_id(void)
{
    static uint64_t own;
    if (checker_job.number != 0)
        return checker_job.number;
    if (own == 0 && checker_job.size > 1)
        own = vt_launch_identity();
    if (own == 0)
        own = vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME));
    return own;
}

static void json_frame(struct vt_json *json, const char *const fields[])
{
    vt_json_break(json);
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "function", fields[CHECKER_FRAME_FUNCTION]);
    vt_json_text(json, "file", fields[CHECKER_FRAME_FILE]);
    vt_json_integer(json, "line", strtol(fields[CHECKER_FRAME_LINE], NULL, 10));
    vt_json_text(json, "module", fields[CHECKER_FRAME_MODULE]);
    vt_json_text(json, "offset", fields[CHECKER_FRAME_OFFSET]);
    vt_json_close(json, '}');
}

static void json_call(struct vt_json *json, const struct checker_line *call)
{
    vt_json_break(json);
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "ranks", call->fields[CHECKER_CALL_RANKS]);
    vt_json_text(json, "function", call->fields[CHECKER_CALL_FUNCTION]);
    vt_json_text(json, "call", call->fields[CHECKER_CALL_TEXT]);
    vt_json_open(json, "stack", '[');
    struct checker_line line = {.rest = call->rest};
    while (checker_body_next(&line) && line.kind != CHECKER_LINE_CALL) {
        if (line.kind == CHECKER_LINE_FRAME)
            json_frame(json, line.fields);
    }
    checker_text_free(&line.storage);
    vt_json_close(json, ']');
    vt_json_close(json, '}');
}

static void json_finding(struct vt_json *json, const struct checker_finding *finding)
{
    struct checker_text ranks = {0}, text = {0};
    checker_ranks_print(&finding->ranks, &ranks);
    checker_body_print(finding->body, "", &text);
    vt_json_break(json);
    vt_json_open(json, NULL, '{');
    vt_json_text(json, "check", checker_checks[finding->check].name);
    vt_json_text(json, "severity", checker_severity_name(finding->severity));
    vt_json_text(json, "ranks", checker_text_string(&ranks));
    vt_json_integer(json, "count", (int64_t)finding->count);
    vt_json_flag(json, "in_library", finding->in_library);
    vt_json_text(json, "text", checker_text_string(&text));
    vt_json_open(json, "calls", '[');
    for (struct checker_line line = {.rest = finding->body}; checker_body_next(&line);) {
        if (line.kind == CHECKER_LINE_CALL)
            json_call(json, &line);
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    checker_text_free(&ranks);
    checker_text_free(&text);
}

static void json_omission(struct vt_json *json, const struct checker_omission *omission)
{
    vt_json_break(json);
    vt_json_open(json, NULL, '{');
    vt_json_open(json, "checks", '[');
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        if (omission->checks & checker_enabled & CHECKER_BIT(check))
            vt_json_text(json, NULL, checker_checks[check].name);
    }
    vt_json_close(json, ']');
    vt_json_integer(json, "count", (int64_t)omission->count);
    vt_json_text(json, "reason", omission->reason);
    vt_json_close(json, '}');
}

static void json_tally(struct vt_json *json, struct checker_tally tally)
{
    vt_json_integer(json, "errors", (int64_t)tally.errors);
    vt_json_integer(json, "warnings", (int64_t)tally.warnings);
}

static void write_json(const struct checker_results *results, bool complete, FILE *out)
{
    struct vt_json *json = &(struct vt_json){.out = out, .spaced = true};
    char run[24];
    snprintf(run, sizeof run, "%016" PRIx64, run_id());
    vt_json_open(json, NULL, '{');
    vt_json_integer(json, "version", 1);
    vt_json_text(json, "run", run);
    vt_json_flag(json, "complete", complete);
    json_tally(json, checker_results_total(results));
    vt_json_integer(json, "hidden", (int64_t)results->hidden);
    vt_json_open(json, "checks", '{');
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        vt_json_break(json);
        vt_json_open(json, checker_checks[check].name, '{');
        vt_json_flag(json, "on", checker_on(check));
        json_tally(json, results->tallies[check]);
        vt_json_close(json, '}');
    }
    vt_json_close(json, '}');
    vt_json_break(json);
    vt_json_text(json, "unchecked", results->unchecked);
    vt_json_open(json, "cut_short", '[');
    for (size_t i = 0; i < results->omissions.count; i++)
        json_omission(json, &results->omissions.items[i]);
    vt_json_close(json, ']');
    vt_json_open(json, "reports", '[');
    for (int in_library = 0; in_library <= 1; in_library++) {
        for (size_t i = 0; i < results->findings.count; i++) {
            if (results->findings.items[i].in_library == in_library)
                json_finding(json, &results->findings.items[i]);
        }
    }
    vt_json_close(json, ']');
    vt_json_close(json, '}');
    fputc('\n', out);
}

static bool fails(const struct checker_tally *tally)
{
    return tally->errors > 0 || (tally->warnings > 0 && checker_options.fail_on_warnings);
}

static void junit_findings(FILE *xml, const struct checker_results *results,
                           enum checker_check check, bool in_library)
{
    struct checker_text text = {0};
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct checker_finding *finding = &results->findings.items[i];
        if (finding->check != check || finding->in_library != in_library)
            continue;
        checker_text_printf(&text, "%s on rank%s ", checker_severity_name(finding->severity),
                            checker_plural((unsigned)checker_ranks_size(&finding->ranks)));
        checker_ranks_print(&finding->ranks, &text);
        checker_text_printf(&text, ", %" PRIu64 " time%s\n", finding->count,
                            checker_plural(finding->count));
        checker_body_print(finding->body, "   ", &text);
    }
    vt_escape_xml(xml, checker_text_string(&text));
    checker_text_free(&text);
}

static void junit_omissions(FILE *xml, const struct checker_results *results,
                            enum checker_check check)
{
    bool any = false;
    for (size_t i = 0; i < results->omissions.count; i++) {
        if (!(results->omissions.items[i].checks & checker_enabled & CHECKER_BIT(check)))
            continue;
        fprintf(xml, "%scut short: ", any ? "\n" : "<system-out>");
        vt_escape_xml(xml, results->omissions.items[i].reason);
        any = true;
    }
    fprintf(xml, "%s", any ? "</system-out>" : "");
}

static void junit_case(FILE *xml, const struct checker_results *results, enum checker_check check)
{
    const struct checker_tally *tally = &results->tallies[check];
    fprintf(xml, "  <testcase classname=\"veritrace\" name=\"%s\">", checker_checks[check].name);
    if (fails(tally)) {
        fprintf(xml, "<failure message=\"%" PRIu64 " error%s + %" PRIu64 " warning%s\">",
                tally->errors, checker_plural(tally->errors), tally->warnings,
                checker_plural(tally->warnings));
        junit_findings(xml, results, check, false);
        junit_findings(xml, results, check, true);
        fprintf(xml, "</failure>");
    } else if (tally->warnings > 0) {
        fprintf(xml, "<system-err>");
        junit_findings(xml, results, check, false);
        junit_findings(xml, results, check, true);
        fprintf(xml, "</system-err>");
    } else if (!checker_on(check)) {
        fprintf(xml, "<skipped/>");
    }
    junit_omissions(xml, results, check);
    fprintf(xml, "</testcase>\n");
}

/* Each check is a test case. One more says whether the job got to its end. */
static void write_junit(const struct checker_results *results, bool complete, FILE *xml)
{
    int failures = !complete, skipped = 0;
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        failures += fails(&results->tallies[check]);
        skipped += !checker_on(check);
    }
    fprintf(xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    fprintf(xml, "<!-- run %016" PRIx64 " -->\n<testsuites>\n", run_id());
    fprintf(xml,
            " <testsuite name=\"veritrace check\" tests=\"%d\" failures=\"%d\" "
            "errors=\"0\" skipped=\"%d\">\n",
            CHECKER_CHECK_COUNT + 1, failures, skipped);
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++)
        junit_case(xml, results, check);
    fprintf(xml, "  <testcase classname=\"veritrace\" name=\"complete\">");
    if (!complete) {
        fprintf(xml, "<failure message=\"");
        vt_escape_xml(xml,
                      *results->unchecked ? results->unchecked : "the job did not run to its end");
        fprintf(xml, "\"/>");
    }
    fprintf(xml, "</testcase>\n </testsuite>\n</testsuites>\n");
}

typedef void renderer(const struct checker_results *results, bool complete, FILE *out);

/* Renaming would replace a pipe or a device such as /dev/stdout. */
static bool is_replaceable(const char *path)
{
    char *target = *path ? vt_output_target(path) : NULL;
    bool replaceable = target != NULL;
    free(target);
    return replaceable;
}

static bool render_to(const char *path, const struct checker_results *results, bool complete,
                      renderer *render)
{
    FILE *file = fopen(path, "ae");
    if (!file)
        return false;
    render(results, complete, file);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

/* Returns 0 or an errno value. */
static int write_file(const char *path, const struct checker_results *results, bool complete,
                      renderer *render)
{
    char *target = vt_output_target(path);
    if (!target)
        return render_to(path, results, complete, render) ? 0 : errno;
    char id[24];
    snprintf(id, sizeof id, "%016" PRIx64, run_id());
    char *partial = NULL; /* ranks of other hosts may have the same process id */
    int error = ENOMEM;
    if (asprintf(&partial, "%s.%d.%" PRIx64 ".partial", target, (int)getpid(),
                 (uint64_t)vt_clock_ns(CLOCK_REALTIME)) >= 0) {
        error =
            render_to(partial, results, complete, render) && vt_publish_file(partial, target, id)
                ? 0
                : errno;
        unlink(partial);
        free(partial);
    }
    free(target);
    return error;
}

static const struct {
    const char *path;
    renderer *render;
} files[] = {{checker_options.json, write_json}, {checker_options.junit, write_junit}};

void checker_export(const struct checker_results *results, bool complete)
{
    for (size_t i = 0; i < VT_COUNT_OF(files); i++) {
        const char *path = files[i].path;
        int error =
            *path ? write_file(path, results, complete && !*results->unchecked, files[i].render)
                  : 0;
        if (error != 0)
            vt_log_warn("cannot write the checker's reports to %s: %s", path, strerror(error));
    }
}

void checker_export_unfinished(const struct checker_results *results)
{
    for (size_t i = 0; i < VT_COUNT_OF(files); i++) {
        if (is_replaceable(files[i].path))
            write_file(files[i].path, results, false, files[i].render);
    }
}

const char *checker_export_path(void)
{
    for (size_t i = 0; i < VT_COUNT_OF(files); i++) {
        if (is_replaceable(files[i].path))
            return files[i].path;
    }
    return NULL;
}
