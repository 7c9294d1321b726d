#include "analyzer/waits/ideal.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

static void print_split(const struct reading *reading, const struct efficiency *efficiency)
{
    struct table *table = reading_table(
        reading, "#rank #computation_s #interconnect_s #imbalance_s #io_s #overhead_s");
    for (size_t i = 0; i < efficiency->ranks.count; i++) {
        const struct rank_split *split = &efficiency->ranks.items[i];
        const int64_t times[] = {split->computation, split->interconnect, split->imbalance,
                                 split->io, split->overhead};
        table_integer(table, split->rank);
        for (size_t j = 0; j < VT_COUNT_OF(times); j++)
            table_seconds(table, times[j]);
    }
    table_end(table);
    if (reading->format == TABLE_TEXT)
        printf("The run took %.6f s. On an ideal network it would take %.6f s.\n",
               (double)efficiency->runtime * 1e-9, (double)efficiency->ideal_runtime * 1e-9);
}

static int idealize(struct reading *reading)
{
    const char *path = flag_value(reading->arguments, "output", NULL);
    if (path != NULL && reading_refuses_output(reading, path))
        return EXIT_USAGE;
    struct stf_writer *writer =
        path ? stf_writer_open(path, (uint32_t)reading->trace->processes.count, stf_best_codec())
             : NULL;
    int error = path != NULL && writer == NULL ? errno : 0;
    struct efficiency efficiency = {0};
    if (error == 0)
        efficiency = ideal_run(reading->trace, &reading->selection, writer);
    if (writer != NULL)
        error = stf_writer_close(writer) ? 0 : errno;
    reading_end_progress();
    if (error == 0)
        print_split(reading, &efficiency);
    else
        command_error("cannot write %s: %s", path, strerror(error));
    free(efficiency.ranks.items);
    return error == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, idealize);
}

const struct command idealize_command = {
    .name = "idealize",
    .summary = "Replay on a perfect network; split time into computation, interconnect, imbalance",
    .operands = "TRACE",
    .description = "With no latency and no limit to bandwidth, an MPI call takes only as long as "
                   "its partners are late. The waiting that is left is imbalance; the time saved "
                   "is interconnect. Only the time between --start and --end is made ideal.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG,
                                   {"output", 'o', "TRACE", "Write the ideal run as a trace"},
                                   INTERVAL_FLAGS,
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
