#include "tools/compare_scaling.h"

#include "analyzer/model/ending.h"
#include "analyzer/summary/scaling.h"
#include "tools/reading.h"
#include "util/must.h"

enum {
    WORST_PATHS = 8
};

static void print_runs(const struct scaling *scaling, enum table_format format)
{
    struct table *table =
        table_begin(stdout, format,
                    "trace #ranks #seconds #speedup #efficiency #computation #parallel "
                    "#load_balance #communication #serialisation #transfer");
    for (size_t i = 0; i < scaling->runs.count; i++) {
        const struct scaling_run *run = &scaling->runs.items[i];
        const struct efficiency *efficiency = &run->efficiency;
        table_text(table, run->name);
        table_integer(table, (int64_t)run->ranks);
        table_seconds(table, efficiency->runtime);
        const double ratios[] = {run->speedup,
                                 run->scaling,
                                 run->computation_scaling,
                                 efficiency->parallel,
                                 efficiency->load_balance,
                                 efficiency->communication,
                                 efficiency->serialisation,
                                 efficiency->transfer};
        for (size_t j = 0; j < VT_COUNT_OF(ratios); j++)
            table_real(table, ratios[j], format == TABLE_TEXT ? 2 : 6);
    }
    table_end(table);
}

/* "seconds_8" for a run on 8 ranks, and "seconds_8_2" for a second one. */
static char *path_columns(const struct scaling *scaling)
{
    struct must_text text;
    must_text_begin(&text);
    fputs("function routine #lost_s", text.out);
    const struct scaling_run *runs = scaling->runs.items;
    for (size_t i = 0, repeat = 0; i < scaling->runs.count; i++) {
        repeat = i > 0 && runs[i].ranks == runs[i - 1].ranks ? repeat + 1 : 1;
        fprintf(text.out, " #seconds_%zu", runs[i].ranks);
        if (repeat > 1)
            fprintf(text.out, "_%zu", repeat);
    }
    fputs(" path", text.out);
    return must_text_end(&text);
}

static void print_paths(const struct scaling *scaling, enum table_format format, size_t most)
{
    char *columns = path_columns(scaling);
    struct table *table = table_begin(stdout, format, columns);
    for (size_t i = 0; i < MIN(scaling->paths.count, most); i++) {
        const struct scaling_path *path = &scaling->paths.items[i];
        table_text(table, path->function);
        table_text(table, format == TABLE_TEXT ? path->short_routine : path->routine);
        table_seconds(table, path->lost);
        for (size_t j = 0; j < scaling->runs.count; j++) {
            int64_t time = path->times.items[scaling->runs.items[j].added];
            if (time >= 0)
                table_seconds(table, time);
            else
                table_blank(table);
        }
        table_text(table, format == TABLE_TEXT ? path->brief_path : path->path);
    }
    table_end(table);
    free(columns);
}

static void print_scaling(const struct scaling *scaling, enum table_format format, bool only_paths)
{
    if (only_paths) {
        print_paths(scaling, format, SIZE_MAX);
        return;
    }
    print_runs(scaling, format);
    if (format != TABLE_TEXT)
        return;
    if (scaling->paths.count == 0) {
        puts("\nNo call path loses a hundredth of the last run's time against ideal scaling.");
        return;
    }
    puts("\nCall paths that stop scaling, in seconds per rank. User_Code is the code before that "
         "call.");
    print_paths(scaling, format, WORST_PATHS);
}

int compare_scaling_run(const struct arguments *arguments, bool only_paths)
{
    struct scaling scaling = {.is_weak = flag_given(arguments, "weak")};
    int status = EXIT_SUCCESS;
    for (int i = 0; i < arguments->operand_count && status == EXIT_SUCCESS; i++) {
        struct reading reading;
        status = reading_open(&reading, arguments, arguments->operands[i]);
        if (status != EXIT_SUCCESS)
            break;
        scaling_add(&scaling, reading.trace, &reading.selection);
        if (!ending_all_normal(reading.trace))
            trace_note(reading.trace, NOTE_INCOMPLETE,
                       "%s is of a run that did not end normally, so its speed-up means little",
                       reading.trace->path);
        reading_close(&reading);
    }
    if (status == EXIT_SUCCESS) {
        scaling_finish(&scaling);
        print_scaling(&scaling, table_format_of(arguments), only_paths);
    }
    scaling_release(&scaling);
    return status;
}
