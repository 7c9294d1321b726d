#include "analyzer/profile/gpu.h"

#include "tools/commands.h"
#include "tools/reading.h"

#include <stdlib.h>

struct printer {
    const struct trace *trace;
    struct table *table;
};

static void put_function(const struct printer *printer, uint32_t id)
{
    table_text(printer->table, printer->trace->functions.items[id].class_name);
    table_text(printer->table, printer->trace->functions.items[id].name);
}

static void put_unless_zero(struct table *table, int64_t number)
{
    if (number != 0)
        table_integer(table, number);
    else
        table_blank(table);
}

static void put_row(const struct printer *printer, const struct gpu_row *row,
                    enum gpu_grouping grouping)
{
    struct table *table = printer->table;
    if (grouping == GPU_BY_STREAM) {
        table_integer(table, row->track->device);
        table_integer(table, row->track->queue);
        table_text(table, row->track->name);
    } else {
        put_function(printer, row->function);
    }
    table_integer(table, row->count);
    table_seconds(table, row->busy);
    table_seconds(table, row->shortest);
    table_seconds(table, row->longest);
    put_unless_zero(table, row->bytes);
}

static void print_rows(struct reading *reading, enum gpu_grouping grouping)
{
    static const char *const columns[] = {"class function", "#device #stream name"};
    enum process_grouping processes =
        grouping == GPU_BY_STREAM || flag_given(reading->arguments, "by-rank") ? BY_RANK : BY_JOB;
    gpu_rows rows = gpu_compute(reading->trace, &reading->selection, processes, grouping);
    struct printer printer = {reading->trace,
                              reading_table(reading, "%s%s #count #gpu_s #min_s #max_s ?#bytes",
                                            reading_party_columns(processes), columns[grouping])};
    for (size_t i = 0; i < rows.count; i++) {
        reading_put_party(reading, printer.table, processes, rows.items[i].party);
        put_row(&printer, &rows.items[i], grouping);
    }
    table_end(printer.table);
    free(rows.items);
}

static void put_work(void *context, const struct gpu_work *work)
{
    const struct printer *printer = context;
    const struct function *functions = printer->trace->functions.items;
    struct table *table = printer->table;
    table_integer(table, work->track->rank);
    table_integer(table, work->track->device);
    table_integer(table, work->track->queue);
    table_seconds(table, work->start);
    table_seconds(table, work->end - work->start);
    put_function(printer, work->function);
    put_unless_zero(table, work->bytes);
    put_unless_zero(table, work->blocks);
    put_unless_zero(table, work->threads);
    put_unless_zero(table, work->launch);
    if (work->launcher != NULL) {
        table_integer(table, work->launcher->number);
        table_seconds(table, work->launched);
    } else {
        table_blank(table);
        table_blank(table);
    }
    table_text(table, work->call ? functions[work->call].name : "");
    table_text(table, work->range ? functions[work->range].name : "");
}

static int print_gpu(struct reading *reading)
{
    const char *view = flag_value(reading->arguments, "view", "kernels");
    if (strcmp(view, "work") != 0) {
        print_rows(reading, strcmp(view, "streams") == 0 ? GPU_BY_STREAM : GPU_BY_NAME);
        return EXIT_SUCCESS;
    }
    struct printer printer = {
        reading->trace,
        reading_table(reading,
                      "#rank #device #stream #time #duration class function ?#bytes ?#blocks "
                      "?#threads ?#launch ?#launch_thread ?#launch_time ?call ?range")};
    gpu_list(reading->trace, &reading->selection, put_work, &printer);
    table_end(printer.table);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_gpu);
}

const struct command gpu_command = {
    .name = "gpu",
    .summary = "Show GPU kernels and copies, their streams and their launches",
    .operands = "TRACE",
    .description = "Record with --cuda to get them. gpu_s sums the times of the pieces of work. "
                   "'veritrace ranges' sums them by the ranges that launched them.",
    .flags =
        (const struct flag[]){TABLE_FORMAT_FLAG,
                              {"view", 0, "kernels|streams|work",
                               "A row per name; per stream; per piece of work, with its launch"},
                              {"by-rank", 0, NULL, "Keep ranks apart"},
                              SELECTION_FLAGS,
                              {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
