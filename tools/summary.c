/* As text, the facts of a summary are laid out by section; as CSV or JSON each is a row. */
#include "analyzer/model/long_names.h"
#include "analyzer/summary/facts.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

enum {
    RATIO_COLUMN = 28
};

/* Wraps the text, which may hold names from the trace. */
static VT_PRINTF(3, 4) void say(int column, int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = must_vformat(format, arguments);
    va_end(arguments);
    struct must_text text;
    must_text_begin(&text);
    vt_escape_terminal(text.out, raw);
    char *escaped = must_text_end(&text);
    if (indent > 0)
        command_print_wrapped(stdout, escaped, column, indent);
    else
        puts(escaped);
    free(escaped);
    free(raw);
}

static void print_finding(const struct trace *trace, const struct finding *finding, size_t number)
{
    const char *location = trace->sites.items[finding->site].short_location;
    if (finding->time == 0)
        say(0, 0, "  %zu. %s", number, finding->kind);
    else
        say(0, 0, "  %zu. %s%s%s: %.6f s, %.1f%% of the ranks' time", number, finding->kind,
            *location ? " at " : "", location, (double)finding->time * 1e-9, 100 * finding->share);
    say(printf("     "), 5, "%s", finding->what);
    say(printf("     "), 5, "%s", finding->advice);
    char *path = findings_path_text(trace, finding);
    if (path != NULL)
        say(printf("     "), 7, "Path: %s", path);
    free(path);
}

static void print_fact(const struct fact *fact)
{
    char *shortened = fact->function != 0 ? shorten_name(fact->label) : NULL;
    const char *label = shortened ? shortened : fact->label;
    int indent = 2 * (int)fact->depth;
    if (fact->form == FACT_TIME)
        say(0, 0, "  %12.6f s %5.1f%%  %*s%s", (double)fact->time * 1e-9, 100 * fact->fraction,
            indent, "", label);
    else if (fact->form == FACT_COUNT)
        say(0, 0, "  %14lld %5.1f%%  %s", (long long)fact->count, 100 * fact->fraction, label);
    else if (fact->form == FACT_RATIO)
        say(0, 0, "  %*s%-*s %5.1f%%", indent, "", RATIO_COLUMN - indent, label,
            100 * fact->fraction);
    else if (fact->form == FACT_ADVICE)
        say(printf("  "), 2, "%s", fact->detail);
    else
        say(0, 0, "%s%s%s%s", fact->form == FACT_HEADING ? "" : "  ", label ? label : "",
            label ? ": " : "", fact->detail);
    free(shortened);
}

static void print_text(const struct trace *trace, const fact_list *facts)
{
    const char *title = NULL;
    size_t findings_printed = 0;
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact->readers == FACT_FOR_PROGRAMS)
            continue;
        if (fact->title != title)
            printf("\n%s\n", fact->title);
        title = fact->title;
        if (fact->form == FACT_FINDING)
            print_finding(trace, fact->finding, ++findings_printed);
        else
            print_fact(fact);
    }
}

static void print_table(const struct reading *reading, const fact_list *facts)
{
    struct table *table =
        reading_table(reading, "section name #seconds #fraction location detail #worst_at_s path");
    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        if (fact->readers == FACT_FOR_PEOPLE)
            continue;
        table_text(table, fact->section);
        table_text(table, fact->name);
        if (fact->time == FACT_NO_TIME)
            table_blank(table);
        else
            table_seconds(table, fact->time);
        table_real(table, fact->fraction, 6);
        reading_put_location(reading, table, fact->site);
        table_text(table, fact->detail ? fact->detail : "");
        const struct finding *finding = fact->finding;
        if (finding != NULL && finding->worst.length > 0)
            table_seconds(table, finding->worst.start);
        else
            table_blank(table);
        reading_put_path(reading, table, finding != NULL ? finding->path : fact->site);
    }
    table_end(table);
}

static int print_summary(struct reading *reading)
{
    struct summary summary = summary_compute(reading->trace, &reading->selection);
    fact_list facts = facts_of(reading->trace, &reading->selection, &summary);
    reading_end_progress();
    reading->notes_shown = !trace_has_note(reading->trace, NOTE_DAMAGE);
    if (reading->format == TABLE_TEXT)
        print_text(reading->trace, &facts);
    else
        print_table(reading, &facts);
    facts_release(&facts);
    summary_release(&summary);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_summary);
}

const struct command summary_command = {
    .name = "summary",
    .summary = "Show where time went, what to look at first, and how the run ended",
    .operands = "TRACE",
    .description = "For a job that died or hung, it also shows where each rank stood and whom it "
                   "waited for.",
    .flags =
        (const struct flag[]){
            TABLE_FORMAT_FLAG, SELECTION_FLAGS, REGION_FLAG, PATH_FLAGS, PARALLEL_FLAG, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
