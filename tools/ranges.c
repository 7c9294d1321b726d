#include "analyzer/profile/ranges.h"
#include "tools/commands.h"
#include "tools/reading.h"

#include <stdlib.h>

static int print_ranges(struct reading *reading)
{
    enum process_grouping grouping = reading_grouping(reading, BY_JOB);
    range_rows rows = ranges_compute(reading->trace, &reading->selection, grouping);
    struct table *table = reading_table(
        reading, "%srange ?domain #count #total_s #gpu_operations #gpu_busy_s #gpu_span_s",
        reading_party_columns(grouping));
    for (size_t i = 0; i < rows.count; i++) {
        const struct range_row *row = &rows.items[i];
        const struct function *function = &reading->trace->functions.items[row->function];
        reading_put_party(reading, table, grouping, row->party);
        table_text(table, function->name);
        table_text(table, function->domain);
        table_integer(table, row->count);
        table_seconds(table, row->time);
        table_integer(table, row->gpu_operations);
        table_seconds(table, row->gpu_busy);
        table_seconds(table, row->gpu_span);
    }
    table_end(table);
    free(rows.items);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_ranges);
}

const struct command ranges_command = {
    .name = "ranges",
    .summary = "Sum up NVTX ranges with the GPU work that they launched",
    .operands = "TRACE",
    .description = "Work belongs to every range around its launch. gpu_busy_s adds up the "
                   "work's durations; gpu_span_s runs from the start of each range's first work to "
                   "the end of its last.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, GROUPING_FLAGS, SELECTION_FLAGS, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
