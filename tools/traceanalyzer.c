/* Intel Trace Analyzer's command line: the three profiles, with columns chosen by letters.
 * A tick is a nanosecond. */
#include "analyzer/profile/profile.h"
#include "analyzer/profile/traffic.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

#include <ctype.h>
#include <inttypes.h>

static const struct report {
    const char *flag, *format_flag, *fallback, *letters;
    enum stf_kind kind; /* 0 for functions */
} reports[] = {
    {"functionprofile", "funcformat", "TFNEIS", "TtFfGgNnEeIiSs", 0},
    {"messageprofile", "messageformat", "12DdIiXxAauUn", "12DdUuXxIiAavkln", STF_SEND},
    {"collopprofile", "collopformat", "12DdIiXxAauUnvwyzlk", "12DdUuXxIiAavklwyzn", STF_COLLECTIVE},
};

struct printer {
    struct reading *reading;
    FILE *out;
    const char *letters;
    enum process_grouping grouping; /* of the rows being printed */
};

static void put_name(FILE *out, const char *name)
{
    struct must_text text;
    must_text_begin(&text);
    vt_escape_csv(text.out, name);
    char *field = must_text_end(&text);
    fprintf(out, *field == '"' ? "%s" : "\"%s\"", field);
    free(field);
}

static void put_party(const struct printer *printer, struct party party)
{
    if (printer->grouping == BY_JOB)
        put_name(printer->out, "All_Processes");
    else if (party.rank < 0)
        put_name(printer->out, "Outside");
    else if (printer->grouping == BY_NODE)
        put_name(printer->out, printer->reading->trace->processes.items[party.rank].host);
    else if (printer->grouping == BY_RANK)
        fprintf(printer->out, "\"Process %d\"", party.rank);
    else
        fprintf(printer->out, "\"Process %d Thread %u\"", party.rank, party.thread);
}

/* A capital letter asks for ticks, a small one for seconds. */
static void put_time(FILE *out, char letter, int64_t time)
{
    if (isupper((unsigned char)letter))
        fprintf(out, "%" PRId64, time);
    else
        fprintf(out, "%.9f", (double)time * 1e-9);
}

static size_t party_size(const struct printer *printer, struct party party)
{
    const struct trace *trace = printer->reading->trace;
    if (printer->grouping >= BY_RANK)
        return 1;
    size_t size = 0;
    for (size_t rank = 0; rank < trace->processes.count; rank++)
        size += selection_party(trace, printer->grouping, (int32_t)rank, 0).rank == party.rank;
    return size;
}

static void put_function_cell(const struct printer *printer, const struct profile_row *row,
                              const char *name, char letter)
{
    switch (toupper((unsigned char)letter)) {
    case 'T':
        put_party(printer, row->party);
        break;
    case 'F':
        put_name(printer->out, name);
        break;
    case 'G':
        fprintf(printer->out, "%zu", party_size(printer, row->party));
        break;
    case 'N':
        fprintf(printer->out, "%" PRId64, row->calls);
        break;
    case 'S':
        if (letter == 'S')
            fprintf(printer->out, "%u", row->site);
        else
            put_name(printer->out, printer->reading->trace->sites.items[row->site].location);
        break;
    default:
        put_time(printer->out, letter, letter == 'E' || letter == 'e' ? row->self : row->total);
    }
}

static bool is_major_groups(const char *group)
{
    return strcmp(group, "Major Function Groups") == 0;
}

static void print_functions(struct printer *printer, const struct profile *profile)
{
    const char *group = flag_value(printer->reading->arguments, "fgroup", "Major Function Groups");
    bool by_class = is_major_groups(group);
    enum function_grouping functions = by_class                        ? BY_CLASS
                                       : strchr(printer->letters, 's') ? BY_SITE
                                                                       : BY_FUNCTION;
    profile_rows rows = profile_flat(profile, printer->grouping, functions);
    for (size_t i = 0; i < rows.count; i++) {
        const struct function *function = &profile->trace->functions.items[rows.items[i].function];
        if (!by_class && strcmp(group, "All_Functions") != 0 &&
            strcmp(group, function->class_name) != 0)
            continue;
        for (const char *letter = printer->letters; *letter != '\0'; letter++) {
            put_function_cell(printer, &rows.items[i],
                              by_class ? function->class_name : function->name, *letter);
            fputc(letter[1] != '\0' ? ';' : '\n', printer->out);
        }
    }
    free(rows.items);
}

static void put_traffic_cell(const struct printer *printer, const struct traffic_row *row,
                             enum stf_kind kind, char letter)
{
    static const char times[] = "DUX";
    static const char counts[] = "nvklwyz";
    const struct extent *sent = kind == STF_SEND ? &row->bytes : &row->sent;
    const int64_t durations[] = {row->time.total, row->time.least, row->time.most};
    const int64_t numbers[] = {row->count,        sent->total,         sent->least,
                               sent->most,        row->received.total, row->received.least,
                               row->received.most};
    int capital = toupper((unsigned char)letter);
    if (letter == '1' || (letter == '2' && kind == STF_SEND))
        put_party(printer, letter == '1' ? row->from : row->to);
    else if (letter == '2')
        put_name(printer->out, printer->reading->trace->functions.items[row->function].name);
    else if (strchr(times, capital) != NULL)
        put_time(printer->out, letter, durations[strchr(times, capital) - times]);
    else if (strchr(counts, letter) != NULL)
        fprintf(printer->out, "%" PRId64, numbers[strchr(counts, letter) - counts]);
    else
        fprintf(printer->out, "%.9g",
                (capital == 'I' ? row->slowest : row->fastest) * (letter == capital ? 1e-9 : 1));
}

static void print_report(struct printer printer, const struct report *report)
{
    struct reading *reading = printer.reading;
    printer.letters = flag_value(reading->arguments, report->format_flag, report->fallback);
    if (report->kind == 0) {
        struct profile profile = profile_compute(reading->trace, &reading->selection);
        struct printer whole = printer;
        whole.grouping = BY_JOB;
        reading_end_progress();
        print_functions(&whole, &profile);
        print_functions(&printer, &profile);
        profile_release(&profile);
        return;
    }
    traffic_rows rows =
        traffic_compute(reading->trace, &reading->selection,
                        (struct traffic_query){report->kind, printer.grouping,
                                               report->kind == STF_COLLECTIVE ? SPLIT_TYPE : 0});
    reading_end_progress();
    for (size_t i = 0; i < rows.count; i++) {
        for (const char *letter = printer.letters; *letter != '\0'; letter++) {
            put_traffic_cell(&printer, &rows.items[i], report->kind, *letter);
            fputc(letter[1] != '\0' ? ';' : '\n', printer.out);
        }
    }
    free(rows.items);
}

static bool check_function_group(const struct reading *reading)
{
    const char *group = flag_value(reading->arguments, "fgroup", "All_Functions");
    bool known = is_major_groups(group) || strcmp(group, "All_Functions") == 0;
    for (size_t i = 0; i < reading->trace->functions.count; i++)
        known |= strcmp(group, reading->trace->functions.items[i].class_name) == 0;
    if (!known)
        command_error("--fgroup takes 'Major Function Groups', All_Functions or a class of the "
                      "trace, not '%s'",
                      group);
    return known;
}

static int print_reports(struct reading *reading)
{
    const struct arguments *arguments = reading->arguments;
    long long start = 0;
    long long end = INT64_MAX;
    if (!flag_integer(arguments, "starttime", 0, INT64_MAX - 1, &start) ||
        !flag_integer(arguments, "endtime", start + 1, INT64_MAX, &end) ||
        !check_function_group(reading))
        return EXIT_USAGE;
    reading->selection.start = start;
    reading->selection.end = end;
    const char *group = flag_value(arguments, "tgroup", "All_Processes");
    const char *path = flag_value(arguments, "dump", NULL);
    if (path != NULL && reading_refuses_output(reading, path))
        return EXIT_USAGE;
    struct printer printer = {.reading = reading,
                              .out = path ? fopen(path, "we") : stdout,
                              .grouping = strcmp(group, "All_Nodes") == 0     ? BY_NODE
                                          : strcmp(group, "All_Threads") == 0 ? BY_THREAD
                                                                              : BY_RANK};
    for (size_t i = 0; printer.out != NULL && i < VT_COUNT_OF(reports); i++) {
        if (flag_given(arguments, reports[i].flag))
            print_report(printer, &reports[i]);
    }
    if (path == NULL || (printer.out != NULL && (ferror(printer.out) | fclose(printer.out)) == 0))
        return EXIT_SUCCESS;
    command_error("cannot write %s: %s", path, strerror(errno));
    return EXIT_FAILURE;
}

static bool check_letters(const struct arguments *arguments, const struct report *report)
{
    const char *letters = flag_value(arguments, report->format_flag, report->fallback);
    bool valid = *letters != '\0' && letters[strspn(letters, report->letters)] == '\0';
    if (!valid)
        command_error("--%s takes letters out of %s, not '%s'", report->format_flag,
                      report->letters, letters);
    return valid;
}

/* Runs a subcommand on the trace, with those of our flags that it has a form of. */
static int delegate(const struct arguments *arguments, const struct command *command)
{
    static const char *const forms[][3] = {{"starttime", "start", "ns"},
                                           {"endtime", "end", "ns"},
                                           {"filter", "filter", ""},
                                           {"dump", "output", ""}};
    char *words[VT_COUNT_OF(forms) + 4] = {must_format("%s", command->name)};
    size_t count = 1;
    for (size_t i = 0; i < VT_COUNT_OF(forms); i++) {
        const char *value = flag_value(arguments, forms[i][0], NULL);
        if (value != NULL)
            words[count++] = must_format("--%s=%s%s", forms[i][1], value, forms[i][2]);
    }
    words[count++] = must_format("--");
    words[count++] = must_format("%s", arguments->operands[0]);
    int status = command_run(command, "traceanalyzer", words);
    while (count > 0)
        free(words[--count]);
    return status;
}

static int run(const struct arguments *arguments)
{
    if (!flag_given(arguments, "cli")) {
        command_error("there is no desktop program: give --cli, or use 'veritrace view TRACE'");
        return EXIT_USAGE;
    }
    if (flag_given(arguments, "ideal"))
        return delegate(arguments, &idealize_command);
    if (flag_given(arguments, "summary") || flag_given(arguments, "assist")) {
        if (!flag_given(arguments, "dump"))
            return delegate(arguments,
                            flag_given(arguments, "summary") ? &summary_command : &waits_command);
        command_error("--summary and --assist print to standard output; redirect that");
        return EXIT_USAGE;
    }
    bool any = false;
    for (size_t i = 0; i < VT_COUNT_OF(reports); i++) {
        any |= flag_given(arguments, reports[i].flag);
        if (!check_letters(arguments, &reports[i]))
            return EXIT_USAGE;
    }
    if (!any)
        command_error("give --functionprofile, --messageprofile or --collopprofile");
    return any ? reading_run(arguments, print_reports) : EXIT_USAGE;
}

const struct command traceanalyzer_command = {
    .name = "traceanalyzer",
    .summary = "Print profiles in the form of Intel Trace Analyzer's command line",
    .operands = "TRACE",
    .description =
        "Fields are separated by semicolons, and a tick is a nanosecond. Of two letters "
        "for a time or a rate, the capital counts in ticks and the small one in seconds.",
    .flags =
        (const struct flag[]){
            {"cli", 0, NULL, "Required"},
            {"functionprofile", 0, NULL,
             "Rows for All_Processes, then for each member of --tgroup"},
            {"messageprofile", 0, NULL, "A row for each sender and receiver"},
            {"collopprofile", 0, NULL, "A row for each process and collective operation"},
            {"summary", 0, NULL, "Run 'veritrace summary'"},
            {"assist", 0, NULL, "Run 'veritrace waits'"},
            {"ideal", 0, NULL, "Run 'veritrace idealize'; -o names the new trace"},
            {"single", 'u', NULL, "No effect: the ideal trace is always a single file"},
            {"starttime", 's', "TICKS", "Leave out what is before this time"},
            {"endtime", 'e', "TICKS", "Leave out what is at or after this time"},
            {"tgroup", 't', "All_Processes|All_Nodes|All_Threads", "How to group processes"},
            {"fgroup", 'f', "GROUP",
             "'Major Function Groups' (the default), All_Functions, or the functions of one class"},
            {"filter", 'F', "EXPRESSION", "Only what passes the filter"},
            {"dump", 'o', "FILE", "Write to this file"},
            {"funcformat", 0, "LETTERS",
             "T process, F function, G group size, N calls, Ee self time, Ii total time, Ss source "
             "location as a number or text; the default is TFNEIS"},
            {"messageformat", 0, "LETTERS",
             "1 sender, 2 receiver, n count; total, least and most: Dd Uu Xx time, v k l bytes; "
             "Ii Aa least and most rate"},
            {"collopformat", 0, "LETTERS",
             "The same, with 1 process, 2 operation, v k l bytes sent and w y z bytes received"},
            {"readcache", 'r', NULL, "No effect: there is no cache"},
            {"writecache", 'w', NULL, "No effect: there is no cache"},
            {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
