/* Each part of the summary is made of facts. As text they are laid out by section; as CSV or JSON
 * each is a row. */
#include "analyzer/summary/summary.h"
#include "analyzer/replay/check_reports.h"
#include "analyzer/samples/samples.h"
#include "analyzer/samples/throttling.h"
#include "tools/commands.h"
#include "tools/long_names.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

#include <math.h>

enum {
    TOP_FUNCTIONS = 5,
    LISTED_STANDINGS = 16, /* in text; with more threads, those in the same call share a line */
    NO_TIME = -1
};

struct printer {
    struct reading *reading;
    const struct trace *trace;
    struct summary summary;
    struct table *table; /* NULL for text */
    const char *section;
    bool only_tracks; /* no threads, as in what rocprofv3 recorded */
};

struct fact {
    const char *name;
    int64_t time;
    double fraction; /* NAN for none */
    uint32_t site;
    const char *detail;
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

static void begin_section(struct printer *printer, const char *section, const char *title)
{
    printer->section = section;
    if (printer->table == NULL)
        printf("\n%s\n", title);
}

static void put_row(const struct printer *printer, struct fact fact)
{
    table_text(printer->table, printer->section);
    table_text(printer->table, fact.name);
    if (fact.time == NO_TIME)
        table_blank(printer->table);
    else
        table_seconds(printer->table, fact.time);
    table_real(printer->table, fact.fraction, 6);
    reading_put_location(printer->reading, printer->table, fact.site);
    table_text(printer->table, fact.detail ? fact.detail : "");
}

/* A fact that is a line of words. In text, its name is left out if `named` is false. */
static void put_words(const struct printer *printer, const char *name, const char *words,
                      bool named)
{
    if (printer->table != NULL)
        put_row(printer, (struct fact){name, NO_TIME, NAN, 0, words});
    else
        say(0, 0, "  %s%s%s", named ? name : "", named ? ": " : "", words);
}

static void put_time(const struct printer *printer, const char *name, const char *label,
                     int64_t time)
{
    int64_t whole = printer->only_tracks ? time_scale(printer->trace->duration,
                                                      (double)printer->trace->processes.count)
                                         : printer->summary.split.total;
    double fraction = (double)time / (double)MAX(whole, 1);
    if (printer->table != NULL)
        put_row(printer, (struct fact){name, time, fraction, 0, NULL});
    else
        say(0, 0, "  %12.6f s %5.1f%%  %s", (double)time * 1e-9, 100 * fraction, label);
}

static void print_heading(struct printer *printer)
{
    const struct trace *trace = printer->trace;
    const char *program = trace_property(trace, "program");
    size_t ranks = trace->processes.count;
    size_t hosts = 0;
    for (size_t rank = 0; rank < ranks; rank++)
        hosts += trace->processes.items[rank].node == rank && *trace->processes.items[rank].host;
    char *size = hosts == 0 ? must_format("%zu rank%s", ranks, ranks == 1 ? "" : "s")
                            : must_format("%zu rank%s on %zu host%s", ranks, ranks == 1 ? "" : "s",
                                          hosts, hosts == 1 ? "" : "s");
    printer->section = "run";
    if (printer->table != NULL) {
        put_row(printer, (struct fact){"duration", trace->duration, NAN, 0, size});
        put_words(printer, "program", program ? program : "", false);
        put_words(printer, "ending", printer->summary.ending, false);
    } else {
        say(0, 0, "%s: %s%s%s, %.6f s", trace->path, program ? program : "", program ? ", " : "",
            size, (double)trace->duration * 1e-9);
        say(0, 0, "Ended: %s", printer->summary.ending);
    }
    free(size);
    for (size_t i = 0; i < trace->notes.count; i++) {
        if (printer->table != NULL)
            put_words(printer, "note", trace->notes.items[i].text, false);
        else
            say(0, 0, "Note: %s", trace->notes.items[i].text);
    }
    printer->reading->notes_shown = !trace_has_note(trace, NOTE_DAMAGE);
}

/* NULL for a thread of which there is nothing to say. */
static const struct last_call *last_call_of(const struct printer *printer, size_t index)
{
    const struct thread *thread = &printer->trace->threads.items[index];
    const struct last_call *last_call = &printer->summary.last_calls.threads[index];
    bool blank = last_call->where == LAST_CALL_NOWHERE && last_call->region == 0;
    bool shown = thread->role == STF_ROLE_THREAD && (thread->number == 0 || !blank) &&
                 selection_has_rank(&printer->reading->selection, thread->rank);
    return shown ? last_call : NULL;
}

static void print_each_last_call(const struct printer *printer)
{
    for (size_t i = 0; i < printer->trace->threads.count; i++) {
        const struct thread *thread = &printer->trace->threads.items[i];
        if (last_call_of(printer, i) == NULL)
            continue;
        char *name = thread->number > 0
                         ? must_format("rank %u, thread %u", thread->rank, thread->number)
                         : must_format("rank %u", thread->rank);
        char *words = last_call_describe(printer->trace, last_call_of(printer, i), true);
        put_words(printer, name, words, true);
        free(words);
        free(name);
    }
}

struct crowd {
    const struct last_call *first;
    struct rank_set ranks;
    bool same_peer;
};

/* The ranks that stand alone are the ones to look at. */
static int compare_crowds(const void *left, const void *right)
{
    const struct rank_set *a = &((const struct crowd *)left)->ranks;
    const struct rank_set *b = &((const struct crowd *)right)->ranks;
    return FIRST_DIFFERENCE(COMPARE(a->count, b->count), COMPARE(a->first[0], b->first[0]));
}

static void print_crowds(const struct printer *printer)
{
    VT_ARRAY(struct crowd) crowds = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < printer->trace->threads.count; i++) {
        const struct last_call *last_call = last_call_of(printer, i);
        if (last_call == NULL)
            continue;
        uint64_t key = vt_hash_add((uint64_t)last_call->call.function << 32 | last_call->call.site,
                                   (uint64_t)last_call->region << 8 | last_call->where);
        struct crowd *crowd =
            MUST_FIND(&crowds, &positions, key, (struct crowd){last_call, {0}, true});
        rank_set_add(&crowd->ranks, printer->trace->threads.items[i].rank);
        const struct last_call *first = crowd->first;
        crowd->same_peer &= last_call->peer == first->peer && last_call->tag == first->tag &&
                            last_call->comm == first->comm &&
                            last_call->awaited.first[0] == first->awaited.first[0];
    }
    SORT_ARRAY(&crowds, compare_crowds);
    for (size_t i = 0; i < MIN(crowds.count, LISTED_STANDINGS); i++) {
        const struct crowd *crowd = &crowds.items[i];
        char *words = last_call_describe(printer->trace, crowd->first, crowd->same_peer);
        put_words(printer, rank_set_text(&crowd->ranks).text, words, true);
        free(words);
    }
    puts("  (--format csv lists every rank)");
    vt_map_clear(&positions);
    free(crowds.items);
}

static void print_last_calls(struct printer *printer)
{
    begin_section(printer, "standing", "Where each rank stood");
    size_t count = 0;
    for (size_t i = 0; i < printer->trace->threads.count; i++)
        count += last_call_of(printer, i) != NULL;
    if (printer->table != NULL || count <= LISTED_STANDINGS)
        print_each_last_call(printer);
    else
        print_crowds(printer);

    const rank_list *circle = &printer->summary.circle;
    if (circle->count == 0)
        return;
    struct must_text text;
    must_text_begin(&text);
    fputs("each of these ranks waited for the next: ", text.out);
    for (size_t i = 0; i < MIN(circle->count, LISTED_STANDINGS); i++)
        fprintf(text.out, "%u -> ", circle->items[i]);
    fprintf(text.out, "%s%u", circle->count > LISTED_STANDINGS ? "... -> " : "", circle->items[0]);
    char *words = must_text_end(&text);
    put_words(printer, "likely deadlock", words, true);
    free(words);
}

static void print_reports(struct printer *printer)
{
    report_tallies tallies = reports_tally(printer->reading->trace, &printer->reading->selection);
    reading_end_progress();
    if (tallies.count > 0)
        begin_section(printer, "report", "Reports of the checker");
    for (size_t i = 0; i < tallies.count; i++) {
        const struct report_tally *tally = &tallies.items[i];
        const char *location = printer->trace->sites.items[tally->site].short_location;
        char *words = must_format(
            "%llu, first on rank %u%s%s: %.*s", (unsigned long long)tally->count, tally->rank,
            *location ? " at " : "", location, (int)strcspn(tally->text, "\n"), tally->text);
        put_words(printer, tally->check, words, true);
        free(words);
    }
    free(tallies.items);
}

static void print_split(struct printer *printer)
{
    const struct time_split *split = &printer->summary.split;
    begin_section(printer, "time", "Time, summed over threads");
    put_time(printer, "computation", "Computation", split->computation);
    put_time(printer, "mpi", "MPI", split->mpi);
    if (!printer->summary.from_statistics)
        put_time(printer, "waiting", "  of which waiting for a late partner", split->waiting);
    put_time(printer, "mpi_setup", "MPI_Init and MPI_Finalize", split->mpi_setup);
    if (split->openmp_wait + split->openmp_idle > 0) {
        put_time(printer, "openmp_wait", "OpenMP threads waiting for each other",
                 split->openmp_wait);
        put_time(printer, "openmp_idle", "OpenMP threads idle between parallel regions",
                 split->openmp_idle);
    }
    put_time(printer, "overhead", "Tracing", split->overhead);
    if (split->gpu_calls + split->gpu_kernels + split->gpu_transfers == 0 && !printer->table)
        return;
    put_time(printer, "gpu_calls", "Calls to the GPU", split->gpu_calls);
    put_time(printer, "gpu_kernels", "GPU kernels, beside the threads", split->gpu_kernels);
    put_time(printer, "gpu_transfers", "GPU copies and memsets, likewise", split->gpu_transfers);
}

static void print_functions(struct printer *printer)
{
    const profile_rows *rows = &printer->summary.functions;
    if (rows->count > 0)
        begin_section(printer, "function", "Functions with the most self time");
    for (size_t i = 0; i < MIN(rows->count, TOP_FUNCTIONS); i++) {
        const char *name = printer->trace->functions.items[rows->items[i].function].name;
        char *shortened = shorten_name(name);
        put_time(printer, name, shortened ? shortened : name, rows->items[i].self);
        free(shortened);
    }
}

static void print_samples(struct printer *printer)
{
    struct hot_spots spots =
        samples_compute(printer->reading->trace, &printer->reading->selection,
                        &(struct sample_query){SAMPLES_BY_FUNCTION, .only_user_code = true});
    reading_end_progress();
    if (spots.total > 0)
        begin_section(printer, "sample",
                      "Most PC samples outside MPI; 'veritrace samples' has their lines");
    for (size_t i = 0; i < MIN(spots.rows.count, TOP_FUNCTIONS); i++) {
        const struct hot_spot *spot = &spots.rows.items[i];
        const char *name = *spot->at.function ? spot->at.function : "(unknown)";
        double fraction = (double)spot->count / (double)spots.total;
        if (printer->table != NULL)
            put_row(printer, (struct fact){name, NO_TIME, fraction, 0, spot->at.module});
        else
            say(0, 0, "  %14lld %5.1f%%  %s%s", (long long)spot->count, 100 * fraction, name,
                spot->at.on_gpu ? " (GPU)" : "");
    }
    samples_release(&spots);
}

static void print_efficiency(struct printer *printer)
{
    const struct efficiency *efficiency = &printer->summary.waits.efficiency;
    const struct {
        const char *name, *label;
        double value;
    } rows[] = {{"parallel", "Parallel efficiency", efficiency->parallel},
                {"load_balance", "  Load balance", efficiency->load_balance},
                {"communication", "  Communication efficiency", efficiency->communication},
                {"serialisation", "    Serialisation", efficiency->serialisation},
                {"transfer", "    Transfer", efficiency->transfer}};
    if (efficiency->runtime == 0)
        return;
    begin_section(printer, "efficiency", "Efficiency, between MPI_Init and MPI_Finalize");
    if (printer->table != NULL) {
        put_row(printer, (struct fact){"runtime", efficiency->runtime, NAN, 0, NULL});
        put_row(printer, (struct fact){"ideal_runtime", efficiency->ideal_runtime, NAN, 0, NULL});
    } else {
        printf("  %.6f s; on an ideal network %.6f s\n", (double)efficiency->runtime * 1e-9,
               (double)efficiency->ideal_runtime * 1e-9);
    }
    for (size_t i = 0; i < VT_COUNT_OF(rows); i++) {
        if (printer->table != NULL)
            put_row(printer, (struct fact){rows[i].name, NO_TIME, rows[i].value, 0, NULL});
        else if (isfinite(rows[i].value))
            printf("  %-28s %5.1f%%\n", rows[i].label, 100 * rows[i].value);
    }
}

static void print_findings(struct printer *printer)
{
    const findings *list = &printer->summary.findings;
    begin_section(printer, "finding", "Look at these first");
    for (size_t i = 0; i < list->count; i++) {
        const struct finding *finding = &list->items[i];
        if (printer->table != NULL) {
            char *words = must_format("%s %s", finding->what, finding->advice);
            put_row(printer, (struct fact){finding->kind, finding->time, finding->share,
                                           finding->site, words});
            free(words);
            continue;
        }
        const char *location = printer->trace->sites.items[finding->site].short_location;
        say(0, 0, "  %zu. %s%s%s: %.6f s, %.1f%% of the ranks' time", i + 1, finding->kind,
            *location ? " at " : "", location, (double)finding->time * 1e-9, 100 * finding->share);
        say(printf("     "), 5, "%s", finding->what);
        say(printf("     "), 5, "%s", finding->advice);
    }
    if (printer->summary.from_statistics && printer->table == NULL)
        puts("  Statistics do not tell who waited for whom; that takes a trace with all events.");
    else if (list->count == 0 && printer->table == NULL && !printer->summary.ended_normally)
        puts("  Where each rank stood, above. Calls that never returned are not ranked here.");
    else if (list->count == 0 && printer->table == NULL)
        puts("  No line loses a thousandth of the time to MPI. See 'veritrace functions'.");
    const struct time_split *split = &printer->summary.split;
    if (printer->table == NULL && split->openmp_wait + split->openmp_idle > split->mpi)
        say(printf("  "), 2,
            "OpenMP threads lose more time than MPI takes. Give each a core of its own, or run "
            "more ranks with fewer threads.");
}

static void print_throttling(struct printer *printer)
{
    const struct trace *trace = printer->trace;
    size_t count = 0;
    for (size_t id = 1; id < trace->functions.count; id++) {
        if (!trace->functions.items[id].throttled)
            continue;
        if (count++ == 0)
            begin_section(
                printer, "throttled",
                "Throttled: short, frequent functions whose later calls are not recorded");
        if (count <= TOP_FUNCTIONS || printer->table != NULL)
            put_words(printer, "function", trace->functions.items[id].name, false);
    }
    if (count > TOP_FUNCTIONS && printer->table == NULL)
        printf("  and %zu more\n", count - TOP_FUNCTIONS);
    char *flag = throttling_flag(trace);
    if (flag != NULL && printer->table == NULL)
        puts("  To remove their cost, add this to GCC's flags; it matches parts of names:");
    if (flag != NULL)
        put_words(printer, "flag", flag, false);
    free(flag);
}

static bool has_only_tracks(const struct trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].role == STF_ROLE_THREAD)
            return false;
    }
    return trace->threads.count > 0;
}

static int print_summary(struct reading *reading)
{
    struct printer printer = {.reading = reading,
                              .trace = reading->trace,
                              .only_tracks = has_only_tracks(reading->trace),
                              .summary = summary_compute(reading->trace, &reading->selection)};
    reading_end_progress();
    if (reading->format != TABLE_TEXT)
        printer.table = reading_table(reading, "section name #seconds #fraction location detail");
    print_heading(&printer);
    print_reports(&printer);
    if (!printer.summary.ended_normally)
        print_last_calls(&printer);
    if (!printer.only_tracks)
        print_split(&printer);
    print_functions(&printer);
    print_samples(&printer);
    if (!printer.only_tracks) {
        print_efficiency(&printer);
        print_findings(&printer);
    }
    print_throttling(&printer);
    if (printer.table != NULL)
        table_end(printer.table);
    summary_release(&printer.summary);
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
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, SELECTION_FLAGS, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
