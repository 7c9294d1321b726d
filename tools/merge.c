#include "analyzer/export/merge.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

static void print_ranks(struct trace *const *traces, size_t count)
{
    struct table *table = table_begin(stdout, TABLE_TEXT, "#job #first_rank #ranks trace");
    for (size_t i = 0, first = 0; i < count; first += traces[i++]->processes.count) {
        table_integer(table, (int64_t)i + 1);
        table_integer(table, (int64_t)first);
        table_integer(table, (int64_t)traces[i]->processes.count);
        table_text(table, traces[i]->path);
    }
    table_end(table);
}

static int run(const struct arguments *arguments)
{
    char *path = reading_output_trace(arguments);
    if (path == NULL)
        return EXIT_USAGE;
    size_t count = (size_t)arguments->operand_count;
    struct reading *readings = must_allocate(count, sizeof *readings);
    struct trace **traces = must_allocate(count, sizeof(struct trace *));
    size_t open = 0;
    int status = EXIT_SUCCESS;
    for (; open < count &&
           (status = reading_open(&readings[open], arguments, arguments->operands[open])) == 0;
         open++)
        traces[open] = readings[open].trace;
    for (size_t i = 0; i < open && status == EXIT_SUCCESS; i++)
        status = reading_refuses_output(&readings[i], path) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS) {
        bool align_starts = strcmp(flag_value(arguments, "align", ""), "start") == 0;
        char *error = NULL;
        merge_traces(traces, count, align_starts, path, &error);
        status = reading_conclude(error);
    }
    if (status == EXIT_SUCCESS)
        print_ranks(traces, count);
    for (size_t i = 0; i < open; i++)
        reading_close(&readings[i]);
    free(traces);
    free(readings);
    free(path);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "TRACE", "The trace to write"},
    {"align", 0, "clock|start",
     "Place the jobs as they ran, which is the default, or let them all start together"},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "Join the traces of several jobs on one clock",
    .operands = "TRACE TRACE... -o TRACE",
    .description = "Ranks are numbered through the traces in the order given. Jobs that share a "
                   "host are placed by its clock, others by the time of day.",
    .flags = flags,
    .min_operands = 2,
    .max_operands = OPERANDS_UNLIMITED,
    .run = run,
    .checks_all_chunks = true,
};
