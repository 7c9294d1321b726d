#include "analyzer/iterations/iterations.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

static int print_iterations(struct reading *reading)
{
    struct iterations iterations = iterations_compute(reading->trace, &reading->selection);
    struct table *table =
        reading_table(reading, "#iteration #start_s #seconds #mpi_s #wait_s #slowest_rank");
    for (size_t i = 0; i < iterations.count; i++) {
        const struct iteration *step = &iterations.steps[i];
        table_integer(table, (int64_t)i);
        table_seconds(table, step->start);
        table_seconds(table, step->end - step->start);
        table_seconds(table, step->mpi);
        table_seconds(table, step->wait);
        table_integer(table, step->slowest_rank);
    }
    table_end(table);
    fflush(stdout);
    char *words = main_loop_describe(reading->trace, &iterations.loop);
    reading_print_message("note: ", words);
    free(words);
    iterations_release(&iterations);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    return reading_run(arguments, print_iterations);
}

const struct command iterations_command = {
    .name = "iterations",
    .summary = "List the steps of the main loop",
    .operands = "TRACE",
    .description =
        "The loop is found from the order of the MPI calls' paths, and a note says what "
        "was counted. Steps count from 0, and one ends when its last rank has ended it. "
        "mpi_s and wait_s are summed over ranks. slowest_rank spent longest outside MPI.",
    .flags = (const struct flag[]){TABLE_FORMAT_FLAG, REGION_FLAG, WINDOW_FLAGS, DEBUG_FLAG, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
