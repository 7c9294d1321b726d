#include "analyzer/diverge/not_finite.h"
#include "analyzer/diverge/words.h"
#include "analyzer/model/site_text.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

#include <inttypes.h>
#include <math.h>

enum {
    EXIT_FOUND = 3,
    MOST_ROWS = 12
};

static void put_or_blank(struct table *table, int64_t number)
{
    if (number >= 0)
        table_integer(table, number);
    else
        table_blank(table);
}

static void put_path(struct table *table, const struct trace *trace, uint32_t site)
{
    char *path = site_text_path(trace, site, PATH_WHOLE);
    table_text(table, path);
    free(path);
}

/* The columns after `step`, which only programs get. */
static void put_details(struct table *table, const struct divergence *divergence,
                        const struct divergence_row *row)
{
    const struct trace *first = divergence->traces[0];
    const struct fingerprint *seen = row->difference.seen;
    struct counted_call agreed = row->difference.agreed;
    table_text(table, agreed.function ? first->functions.items[agreed.function].name : NULL);
    table_text(table, first->sites.items[agreed.site].location);
    if (divergence->traces[1] != NULL) {
        bool has_size = row->difference.kind == DIFFERENT_DATA &&
                        seen->flags & (STF_HAS_DOUBLES | STF_HAS_FLOATS);
        table_double(table, has_size ? differences_size(&seen[0], &seen[1]) : NAN);
    } else {
        put_or_blank(table, row->element);
        table_text(table, seen->not_finite.variable ? first->labels.items[seen->not_finite.variable]
                                                    : NULL);
    }
}

static void print_rows(const struct reading *reading, const struct divergence *divergence)
{
    bool is_text = reading->format == TABLE_TEXT;
    struct table *table = reading_table(
        reading, "#rank function location %s#call cause ?#step ?#peer #time_s%s",
        is_text ? "" : "path ",
        is_text                 ? ""
        : divergence->traces[1] ? " agreed_function agreed_location #size"
                                : " agreed_function agreed_location #element variable");
    for (size_t i = 0; i < divergence->rows.count && !(is_text && i == MOST_ROWS); i++) {
        const struct divergence_row *row = &divergence->rows.items[i];
        const struct trace *trace = divergence->traces[row->side];
        const struct site *site = &trace->sites.items[row->call.site];
        table_integer(table, row->rank);
        table_text(table, trace->functions.items[row->call.function].name);
        table_text(table, is_text ? site->short_location : site->location);
        if (!is_text)
            put_path(table, trace, row->call.site);
        table_integer(table, row->call.number);
        table_text(table, words_cause_name(row->cause));
        put_or_blank(table, row->step);
        put_or_blank(table, row->difference.seen[row->side].peer);
        table_seconds(table, row->order);
        if (!is_text)
            put_details(table, divergence, row);
    }
    table_end(table);
}

static void print_line(const char *label, char *text)
{
    if (text == NULL)
        return;
    printf(*label ? "  %-8s " : "%s", label);
    vt_escape_terminal(stdout, text);
    putchar('\n');
    free(text);
}

static void print_text(const struct reading *reading, const struct divergence *divergence)
{
    print_line("", words_verdict(divergence));
    if (divergence->rows.count == 0)
        return;
    const struct divergence_row *row = divergence->rows.items;
    const struct trace *trace = divergence->traces[row->side];
    bool of_nans = divergence->traces[1] == NULL;
    print_line("Call", words_call(trace, row->call));
    print_line("Path", row->call.site ? site_text_path(trace, row->call.site, PATH_BRIEF) : NULL);
    print_line(of_nans ? "Clean" : "Agreed",
               row->difference.agreed.function != 0
                   ? words_call(divergence->traces[0], row->difference.agreed)
                   : must_format("at no call since the start"));
    print_line(of_nans ? "Element" : "Size", words_size(divergence, row));
    print_line("Cause", words_cause(divergence, row));
    if (divergence->only_global_results)
        return;
    printf("\nIt reached %zu of %zu ranks", divergence->rows.count, trace->processes.count);
    if (!of_nans)
        printf(", and %" PRIu64 " of %" PRIu64 " payloads differ", divergence->differing,
               divergence->compared);
    printf(". %s first came to %s here:\n", of_nans ? "It" : "The difference",
           divergence->rows.count > MOST_ROWS ? "the earliest ones" : "each");
    print_rows(reading, divergence);
}

static int answer(const struct arguments *arguments, struct reading *readings, int count)
{
    const char **ignored = reading_values_of(arguments, "ignore");
    struct divergence divergence;
    char *error = NULL;
    bool has_answer = count == 1 ? not_finite_find(readings[0].trace, ignored, &divergence, &error)
                                 : divergence_compare(readings[0].trace, readings[1].trace,
                                                      count > 2 ? readings[2].trace : NULL, ignored,
                                                      &divergence, &error);
    reading_end_progress();
    if (has_answer)
        (readings->format == TABLE_TEXT ? print_text : print_rows)(readings, &divergence);
    int status = !has_answer                             ? reading_conclude(error)
                 : divergence.rows.count > 0             ? EXIT_FOUND
                 : count > 1 && divergence.compared == 0 ? EXIT_FAILURE
                                                         : EXIT_SUCCESS;
    free(divergence.rows.items);
    free(ignored);
    return status;
}

static int run(const struct arguments *arguments)
{
    bool of_nans = flag_given(arguments, "nan");
    const char *names[] = {arguments->operands[0], arguments->operands[1],
                           flag_value(arguments, "baseline", NULL)};
    if (arguments->operand_count != (of_nans ? 1 : 2) || (of_nans && names[2] != NULL)) {
        command_error("expected two traces, or --nan and one trace without a baseline");
        return EXIT_USAGE;
    }
    struct reading readings[VT_COUNT_OF(names)] = {0};
    int count = 0;
    int status = EXIT_SUCCESS;
    while (status == EXIT_SUCCESS && count < (int)VT_COUNT_OF(names) && names[count] != NULL) {
        status = reading_open(&readings[count], arguments, names[count]);
        count += status == EXIT_SUCCESS;
    }
    if (status == EXIT_SUCCESS)
        status = answer(arguments, readings, count);
    for (int i = 0; i < count; i++)
        reading_close(&readings[i]);
    return status;
}

const struct command diverge_command = {
    .name = "diverge",
    .summary = "Find where two runs first differ, or where a NaN began",
    .operands = "A [B]",
    .description = "The traces must have been recorded with --fingerprints. Calls are aligned by "
                   "their path and "
                   "count, so the runs may be of different builds or MPIs. The status is 3 if "
                   "something is found.",
    .flags =
        (const struct flag[]){
            {"nan", 0, NULL, "Find the first NaN or infinity of one run"},
            {"ignore", 0, "PATTERN",
             "Pass over paths with this routine, file, file:line or MPI function; may repeat"},
            {"baseline", 0, "TRACE",
             "A second good run, like A. What differs between them is passed over."},
            PATH_FLAGS,
            TABLE_FORMAT_FLAG,
            {0}},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
    .shows_paths = true,
};
