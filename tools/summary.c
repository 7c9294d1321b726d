#include "analyzer/ending.h"
#include "analyzer/profile.h"
#include "analyzer/standing.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

static void print_line(char *text)
{
    reading_end_progress();
    vt_escape_terminal(stdout, text);
    putchar('\n');
    free(text);
}

static void print_time(struct reading *reading)
{
    struct profile profile = profile_compute(reading->trace, &reading->selection);
    profile_rows rows = profile_flat(&profile, BY_JOB, BY_CLASS);
    puts("\nTime");
    for (size_t i = 0; i < rows.count; i++)
        print_line(must_format("  %-12s %12.6f s",
                               reading->trace->functions.items[rows.items[i].function].class_name,
                               (double)rows.items[i].self * 1e-9));
    free(rows.items);
    profile_release(&profile);
}

static void print_standings(struct trace *trace)
{
    struct standings standings;
    struct replay_visitor visitor = standings_visitor(&standings, trace);
    replay_run(trace, "replaying", &visitor, 1);
    puts("\nWhere each rank stood");
    for (size_t i = 0; i < trace->threads.count; i++) {
        char *text = standing_describe(trace, &standings.threads[i], true);
        print_line(must_format("  rank %u: %s", trace->threads.items[i].rank, text));
        free(text);
    }
    free(standings.threads);
}

static int print_summary(struct reading *reading)
{
    struct trace *trace = reading->trace;
    char *ending = ending_describe(trace);
    print_line(must_format("%s: %zu ranks, %.6f s", trace->path, trace->processes.count,
                           (double)trace->duration * 1e-9));
    print_line(must_format("Ended: %s", ending));
    free(ending);
    print_time(reading);
    if (!ending_all_normal(trace))
        print_standings(trace);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_summary);
}

const struct command summary_command = {
    .name = "summary",
    .summary = "Show where time went and how the run ended",
    .operands = "TRACE",
    .flags = (const struct flag[]){SELECTION_FLAGS, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
