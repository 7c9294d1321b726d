#include "analyzer/samples/annotation.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    ANNOTATED_FUNCTIONS = 3 /* unless --top or --function says otherwise */
};

struct printer {
    struct reading *reading;
    struct annotator annotator;
    struct sample_query query;
    long long top;
    bool with_source;
    bool is_text;
    struct hot_spots spots;
    int64_t total; /* of the party that is being printed */
    bool has_mpi, has_stalls;
    struct table *table;
};

static const char *function_name(const struct instruction *at)
{
    return *at->function ? at->function : "(unknown)";
}

static char *location_text(const struct instruction *at)
{
    return at->line > 0 ? must_format("%s:%" PRId64, basename(at->file), at->line)
                        : must_format("(no line)");
}

static char *stalls_text(const struct hot_spot *spot)
{
    struct must_text text;
    must_text_begin(&text);
    for (size_t i = 0; i < spot->stalls.count; i++)
        fprintf(text.out, "%s%s %" PRId64, i > 0 ? ", " : "", spot->stalls.items[i].reason,
                spot->stalls.items[i].count);
    return must_text_end(&text);
}

static void put_and_free(struct table *table, char *text)
{
    table_text(table, text);
    free(text);
}

static void put_if(struct table *table, bool applies, int64_t number)
{
    if (applies)
        table_integer(table, number);
    else
        table_blank(table);
}

static double percent(const struct printer *printer, const struct hot_spot *spot)
{
    return 100 * (double)spot->count / (double)MAX(printer->total, 1);
}

static void begin_table(struct printer *printer, enum sample_grouping grouping)
{
    bool has_line = grouping != SAMPLES_BY_FUNCTION;
    printer->table = reading_table(
        printer->reading,
        "%s#count #percent ?#in_mpi ?#issued ?#stalled %s%s?stalls ?module function%s%s%s",
        reading_party_columns(printer->query.processes), has_line ? "location " : "",
        grouping == SAMPLES_BY_INSTRUCTION ? "?address ?instruction " : "",
        has_line ? " ?inlined" : "", has_line && !printer->is_text ? " file #line" : "",
        printer->with_source ? " source" : "");
}

static void put_row(struct printer *printer, enum sample_grouping grouping,
                    const struct hot_spot *spot, const struct instruction *at)
{
    struct table *table = printer->table;
    reading_put_party(printer->reading, table, printer->query.processes, spot->party);
    table_integer(table, spot->count);
    table_real(table, percent(printer, spot), printer->is_text ? 1 : 3);
    put_if(table, !at->on_gpu && (printer->has_mpi || !printer->is_text), spot->in_mpi);
    put_if(table, at->on_gpu && printer->has_stalls, spot->issued);
    put_if(table, at->on_gpu && printer->has_stalls, spot->stalled);
    if (grouping != SAMPLES_BY_FUNCTION)
        reading_put_line(printer->reading, table, at);
    if (grouping == SAMPLES_BY_INSTRUCTION) {
        put_and_free(table, at->offset >= 0 ? must_format("0x%" PRIx64, at->offset) : NULL);
        table_text(table, annotation_text(&printer->annotator, at));
    }
    put_and_free(table, stalls_text(spot));
    table_text(table, printer->is_text ? basename(at->module) : at->module);
    table_text(table, spot->in_several_functions ? "(several)" : function_name(at));
    if (grouping != SAMPLES_BY_FUNCTION)
        table_text(table, at->inlined);
    if (grouping != SAMPLES_BY_FUNCTION && !printer->is_text) {
        table_text(table, at->file);
        put_if(table, at->line > 0, at->line);
    }
    if (printer->with_source)
        table_text(table, annotation_source(&printer->annotator, at));
}

/* Calls `visit` for the first rows of each party. */
static void visit_top(struct printer *printer,
                      void (*visit)(struct printer *printer, const struct hot_spot *spot,
                                    void *context),
                      void *context)
{
    const struct hot_spot *rows = printer->spots.rows.items;
    for (size_t first = 0, end = 0; first < printer->spots.rows.count; first = end) {
        printer->total = 0;
        for (; end < printer->spots.rows.count &&
               selection_party_key(rows[end].party) == selection_party_key(rows[first].party);
             end++)
            printer->total += rows[end].count;
        for (size_t i = first;
             i < end && (printer->top == 0 || (long long)(i - first) < printer->top); i++)
            visit(printer, &rows[i], context);
    }
}

static void put_spot(struct printer *printer, const struct hot_spot *spot, void *context)
{
    (void)context;
    put_row(printer, printer->query.grouping, spot, &spot->at);
}

static void put_stalls(struct printer *printer, const struct hot_spot *spot, void *context)
{
    (void)context;
    for (size_t i = 0; i < spot->stalls.count + (spot->issued > 0); i++) {
        struct stall_count stall = i < spot->stalls.count
                                       ? spot->stalls.items[i]
                                       : (struct stall_count){"(issued)", spot->issued};
        reading_put_party(printer->reading, printer->table, printer->query.processes, spot->party);
        table_integer(printer->table, stall.count);
        table_real(printer->table, 100 * (double)stall.count / (double)spot->count, 1);
        table_text(printer->table, stall.reason);
        table_text(printer->table, function_name(&spot->at));
    }
}

/* Frees `text`, which may hold names from the trace. */
static void print_line(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    vt_escape_terminal(stdout, text);
    putchar('\n');
    free(text);
}

static void print_heading(const struct printer *printer, const struct hot_spot *function)
{
    enum process_grouping grouping = printer->query.processes;
    if (grouping == BY_NODE)
        print_line(must_format(
            "On %s:", printer->reading->trace->processes.items[function->party.rank].host));
    else if (grouping == BY_RANK)
        printf("On rank %d:\n", function->party.rank);
    else if (grouping == BY_THREAD)
        printf("On rank %d, thread %u:\n", function->party.rank, function->party.thread);
    const char *module = basename(function->at.module);
    print_line(must_format("%s%s%s: %" PRId64 " samples, %.1f%%", function_name(&function->at),
                           *module ? " in " : "", module, function->count,
                           percent(printer, function)));
}

static void print_instruction(const struct printer *printer,
                              const struct annotated_instruction *row)
{
    char count[48] = "";
    char address[24] = "";
    char *stalls = row->samples ? stalls_text(row->samples) : NULL;
    if (row->samples != NULL)
        snprintf(count, sizeof count, "%" PRId64 " %5.1f%%", row->samples->count,
                 percent(printer, row->samples));
    if (row->at.offset >= 0)
        snprintf(address, sizeof address, "0x%" PRIx64 "  ", row->at.offset);
    print_line(must_format("%16s  %s%-52s  %s", count, address, *row->at.text ? row->at.text : "?",
                           stalls ? stalls : ""));
    free(stalls);
}

static void print_listing(struct printer *printer, const annotation *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct instruction *at = &rows->items[i].at;
        const struct instruction *before = i > 0 ? &rows->items[i - 1].at : NULL;
        if (before ? at->line != before->line || at->file != before->file : at->line > 0) {
            char *location = location_text(at);
            print_line(must_format("%s%s%s%s  %s", location, *at->inlined ? " (" : "", at->inlined,
                                   *at->inlined ? ")" : "",
                                   annotation_source(&printer->annotator, at)));
            free(location);
        }
        print_instruction(printer, &rows->items[i]);
    }
    putchar('\n');
}

static void put_annotation(struct printer *printer, const struct hot_spot *function, void *context)
{
    annotation rows = annotation_of_function(&printer->annotator, function, context);
    if (printer->is_text) {
        print_heading(printer, function);
        print_listing(printer, &rows);
    }
    const struct hot_spot none = {.party = function->party};
    for (size_t i = 0; !printer->is_text && i < rows.count; i++)
        put_row(printer, SAMPLES_BY_INSTRUCTION,
                rows.items[i].samples ? rows.items[i].samples : &none, &rows.items[i].at);
    free(rows.items);
}

static void print_annotations(struct printer *printer)
{
    struct reading *reading = printer->reading;
    struct sample_query query = printer->query;
    query.grouping = SAMPLES_BY_INSTRUCTION;
    struct hot_spots instructions = samples_compute(reading->trace, &reading->selection, &query);
    reading_end_progress();
    printer->with_source = true;
    if (!printer->is_text)
        begin_table(printer, SAMPLES_BY_INSTRUCTION);
    visit_top(printer, put_annotation, &instructions);
    samples_release(&instructions);
}

static void note_emptiness(const struct printer *printer, bool wants_stalls)
{
    struct trace *trace = printer->reading->trace;
    if (!samples_exist(trace))
        trace_note(trace, NOTE_REMARK,
                   "%s has no samples; record with --sample, or import those of rocprofv3",
                   trace->path);
    else if (printer->spots.total == 0)
        trace_note(trace, NOTE_REMARK, "no sample is selected");
    else if (wants_stalls && !printer->has_stalls)
        trace_note(trace, NOTE_REMARK, "only rocprofv3's stochastic samples have stall reasons");
}

static int print_samples(struct reading *reading)
{
    const struct arguments *arguments = reading->arguments;
    const char *view = flag_value(arguments, "view", "lines");
    bool annotates = strcmp(view, "source") == 0;
    bool wants_stalls = strcmp(view, "stalls") == 0;
    struct printer printer = {
        reading,
        {reading->trace, .source_folder = flag_value(arguments, "source-dir", NULL)},
        {SAMPLES_BY_FUNCTION, reading_grouping(reading, BY_JOB), flag_given(arguments, "user-code"),
         flag_value(arguments, "function", NULL)},
        .is_text = reading->format == TABLE_TEXT};
    if (strcmp(view, "lines") == 0)
        printer.query.grouping = SAMPLES_BY_LINE;
    else if (strcmp(view, "instructions") == 0)
        printer.query.grouping = SAMPLES_BY_INSTRUCTION;
    printer.top = annotates && printer.query.function == NULL ? ANNOTATED_FUNCTIONS : 0;
    if (!flag_integer(arguments, "top", 0, INT32_MAX, &printer.top))
        return EXIT_USAGE;

    printer.spots = samples_compute(reading->trace, &reading->selection, &printer.query);
    for (size_t i = 0; i < printer.spots.rows.count; i++) {
        const struct hot_spot *spot = &printer.spots.rows.items[i];
        printer.has_mpi |= spot->in_mpi > 0;
        printer.has_stalls |= spot->issued + spot->stalled > 0;
    }
    note_emptiness(&printer, wants_stalls);
    if (annotates) {
        print_annotations(&printer);
    } else if (wants_stalls) {
        printer.table = reading_table(reading, "%s#count #percent reason function",
                                      reading_party_columns(printer.query.processes));
        visit_top(&printer, put_stalls, NULL);
    } else {
        if (printer.query.grouping == SAMPLES_BY_INSTRUCTION && printer.top == 0)
            annotation_prepare(&printer.annotator, &printer.spots);
        begin_table(&printer, printer.query.grouping);
        visit_top(&printer, put_spot, NULL);
    }
    if (printer.table != NULL)
        table_end(printer.table);
    annotation_release(&printer.annotator);
    samples_release(&printer.spots);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_samples);
}

static const struct flag flags[] = {
    TABLE_FORMAT_FLAG,
    {"view", 0, "lines|functions|instructions|stalls|source",
     "A row per source line, which is the default; per function or kernel; per instruction; per "
     "stall reason of each kernel; or the disassembly between its source lines"},
    {"function", 0, "PATTERN", "Only this function or kernel; * and ? are wildcards"},
    {"user-code", 0, NULL, "Leave out the samples inside MPI calls and in tracing overhead"},
    {"top", 0, "N", "Only the first N rows, or N functions of the source view (there 3); 0 is all"},
    {"source-dir", 0, "FOLDER", "Where the source files are now"},
    GROUPING_FLAGS,
    SELECTION_FLAGS,
    DEBUG_FLAG,
    {0},
};

const struct command samples_command = {
    .name = "samples",
    .summary = "Show hot spots of CPUs and GPUs by function, line and instruction",
    .operands = "TRACE",
    .description = "Record with --sample to get the CPU's samples; 'veritrace import' reads those "
                   "that rocprofv3 takes on AMD GPUs. in_mpi counts the samples inside MPI calls.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
