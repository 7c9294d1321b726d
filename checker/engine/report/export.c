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

static void json_member(FILE *json, const char *before, const char *name, const char *value)
{
    fprintf(json, "%s\"%s\": ", before, name);
    vt_escape_json(json, value);
}

static void json_frame(FILE *json, const char *const fields[], bool first)
{
    json_member(json, first ? "\n      {" : ",\n      {", "function",
                fields[CHECKER_FRAME_FUNCTION]);
    json_member(json, ", ", "file", fields[CHECKER_FRAME_FILE]);
    fprintf(json, ", \"line\": %ld", strtol(fields[CHECKER_FRAME_LINE], NULL, 10));
    json_member(json, ", ", "module", fields[CHECKER_FRAME_MODULE]);
    json_member(json, ", ", "offset", fields[CHECKER_FRAME_OFFSET]);
    fprintf(json, "}");
}

static void json_calls(FILE *json, const char *body)
{
    int calls = 0, frames = 0;
    fprintf(json, ",\n   \"calls\": [");
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        if (line.kind == CHECKER_LINE_FRAME && calls > 0)
            json_frame(json, line.fields, frames++ == 0);
        if (line.kind != CHECKER_LINE_CALL)
            continue;
        json_member(json, calls++ == 0 ? "\n    {" : "]},\n    {", "ranks",
                    line.fields[CHECKER_CALL_RANKS]);
        json_member(json, ", ", "function", line.fields[CHECKER_CALL_FUNCTION]);
        json_member(json, ", ", "call", line.fields[CHECKER_CALL_TEXT]);
        fprintf(json, ", \"stack\": [");
        frames = 0;
    }
    fprintf(json, "%s]", calls > 0 ? "]}" : "");
}

static void json_finding(FILE *json, const struct checker_finding *finding)
{
    struct checker_text ranks = {0}, text = {0};
    checker_ranks_print(&finding->ranks, &ranks);
    checker_body_print(finding->body, "", &text);
    json_member(json, "\n  {", "check", checker_checks[finding->check].name);
    json_member(json, ", ", "severity", checker_severity_name(finding->severity));
    json_member(json, ", ", "ranks", checker_text_string(&ranks));
    fprintf(json, ", \"count\": %" PRIu64 ", \"in_library\": %s", finding->count,
            finding->in_library ? "true" : "false");
    json_member(json, ",\n   ", "text", checker_text_string(&text));
    json_calls(json, finding->body);
    fprintf(json, "}");
    checker_text_free(&ranks);
    checker_text_free(&text);
}

static void json_omission(FILE *json, const struct checker_omission *omission)
{
    const char *separator = "";
    fprintf(json, "\n  {\"checks\": [");
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        if (omission->checks & checker_enabled & CHECKER_BIT(check)) {
            fprintf(json, "%s\"%s\"", separator, checker_checks[check].name);
            separator = ", ";
        }
    }
    fprintf(json, "], \"count\": %" PRIu64, omission->count);
    json_member(json, ", ", "reason", omission->reason);
    fprintf(json, "}");
}

static void write_json(const struct checker_results *results, bool complete, FILE *json)
{
    struct checker_tally total = checker_results_total(results);
    fprintf(json, "{\"version\": 1, \"run\": \"%016" PRIx64 "\", ", run_id());
    fprintf(json,
            "\"complete\": %s, \"errors\": %" PRIu64 ", \"warnings\": %" PRIu64
            ", \"hidden\": %" PRIu64 ",\n \"checks\": {",
            complete ? "true" : "false", total.errors, total.warnings, results->hidden);
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++)
        fprintf(
            json, "%s\n  \"%s\": {\"on\": %s, \"errors\": %" PRIu64 ", \"warnings\": %" PRIu64 "}",
            check > 0 ? "," : "", checker_checks[check].name, checker_on(check) ? "true" : "false",
            results->tallies[check].errors, results->tallies[check].warnings);
    json_member(json, "},\n ", "unchecked", results->unchecked);
    fprintf(json, ",\n \"cut_short\": [");
    for (size_t i = 0; i < results->omissions.count; i++) {
        fprintf(json, "%s", i > 0 ? "," : "");
        json_omission(json, &results->omissions.items[i]);
    }
    fprintf(json, "],\n \"reports\": [");
    const char *separator = "";
    for (int in_library = 0; in_library <= 1; in_library++) {
        for (size_t i = 0; i < results->findings.count; i++) {
            if (results->findings.items[i].in_library != in_library)
                continue;
            fprintf(json, "%s", separator);
            json_finding(json, &results->findings.items[i]);
            separator = ",";
        }
    }
    fprintf(json, "]}\n");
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
        error = render_to(partial, results, complete, render) ? vt_publish_file(partial, target, id)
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
