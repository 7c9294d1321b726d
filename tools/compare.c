#include "analyzer/summary/compare.h"
#include "tools/commands.h"
#include "tools/compare_scaling.h"
#include "tools/reading.h"
#include "util/must.h"

#include <math.h>

enum {
    EXIT_SLOWER = 3
};

static double change_percent(int64_t before, int64_t after)
{
    return after == before ? 0 : 100 * (double)(after - before) / (double)before;
}

static void print_row(struct table *table, const struct comparison_row *row, bool with_bytes)
{
    const struct measure *sides = row->sides;
    table_text(table, row->group);
    table_text(table, row->name);
    table_real(table, sides[0].count, 1);
    table_real(table, sides[1].count, 1);
    for (int side = 0; with_bytes && side < 2; side++)
        table_real(table, sides[side].bytes, 0);
    table_seconds(table, sides[0].time);
    table_seconds(table, sides[1].time);
    table_seconds(table, sides[1].time - sides[0].time);
    table_real(table, change_percent(sides[0].time, sides[1].time), 1);
}

static void print_comparison(const struct reading *reading, const struct comparison *comparison,
                             enum compared what)
{
    static const char *const columns[] = {
        "class function #calls_a #calls_b", "class sizes #count_a #count_b #bytes_a #bytes_b",
        "class operation #calls_a #calls_b #bytes_a #bytes_b", "class name #calls_a #calls_b"};
    bool with_bytes = what == COMPARED_MESSAGES || what == COMPARED_COLLECTIVES;
    const __typeof__(comparison->sides[0]) *sides = comparison->sides;
    struct table *table = reading_table(
        reading, "%s #seconds_a #seconds_b #difference_s #change_percent", columns[what]);
    struct comparison_row run = {
        "Run", "Runtime", {{NAN, NAN, sides[0].runtime}, {NAN, NAN, sides[1].runtime}}};
    print_row(table, &run, with_bytes);
    for (size_t i = 0; i < comparison->rows.count; i++)
        print_row(table, &comparison->rows.items[i], with_bytes);
    table_end(table);
    char *verdict = compare_verdict(comparison);
    if (reading->format == TABLE_TEXT && verdict != NULL)
        puts(verdict);
    free(verdict);
}

static int judge_one(const char *name, const int64_t times[2], double threshold)
{
    double change = change_percent(times[0], times[1]);
    if (change <= threshold)
        return EXIT_SUCCESS;
    command_error("%s rose from %.6f s to %.6f s, by more than the threshold of %g%%", name,
                  (double)times[0] * 1e-9, (double)times[1] * 1e-9, threshold);
    return EXIT_SLOWER;
}

static int judge_named(const struct comparison *comparison, const char *name, double threshold)
{
    int64_t times[2] = {0};
    bool found = false;
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        if (strcmp(name, row->group) != 0 && strcmp(name, row->name) != 0)
            continue;
        found = true;
        times[0] += row->sides[0].time;
        times[1] += row->sides[1].time;
    }
    if (found)
        return judge_one(name, times, threshold);
    command_error("--function names '%s', which is in neither trace", name);
    return EXIT_USAGE;
}

static int judge(const struct arguments *arguments, const struct comparison *comparison,
                 double threshold)
{
    fflush(stdout);
    for (int side = 0; side < 2; side++) {
        if (comparison->sides[side].complete)
            continue;
        command_error("%s is not the whole trace of a run that ended normally, so the threshold "
                      "cannot be checked",
                      arguments->operands[side]);
        return EXIT_FAILURE;
    }
    if (!flag_given(arguments, "function"))
        return judge_one(
            "the runtime",
            (const int64_t[]){comparison->sides[0].runtime, comparison->sides[1].runtime},
            threshold);
    int status = EXIT_SUCCESS;
    for (int i = 0; i < arguments->use_count; i++) {
        if (strcmp(arguments->uses[i].flag->name, "function") != 0)
            continue;
        int verdict = judge_named(comparison, arguments->uses[i].value, threshold);
        status = MAX(status, verdict);
    }
    return status;
}

/* Leaves `*threshold` alone if none is given. */
static bool parse_threshold(const struct arguments *arguments, double *threshold)
{
    const char *text = flag_value(arguments, "threshold", NULL);
    if (text == NULL) {
        if (flag_given(arguments, "function"))
            command_error("--function needs --threshold");
        return !flag_given(arguments, "function");
    }
    char *end = NULL;
    *threshold = strtod(text, &end);
    bool valid = end != text && isfinite(*threshold) && (*end == '\0' || strcmp(end, "%") == 0);
    if (!valid)
        command_error("--threshold takes a percentage such as 5 or 2.5%%, not '%s'", text);
    return valid;
}

static int run(const struct arguments *arguments)
{
    double threshold = NAN;
    if (!parse_threshold(arguments, &threshold))
        return EXIT_USAGE;
    bool are_many = arguments->operand_count > 2 || flag_given(arguments, "weak");
    const char *view = flag_value(arguments, "view", are_many ? "scaling" : "functions");
    bool scales = strcmp(view, "scaling") == 0 || strcmp(view, "paths") == 0;
    if (scales && !isnan(threshold)) {
        command_error("--threshold compares two traces, and not in the views of scaling");
        return EXIT_USAGE;
    }
    if (scales)
        return compare_scaling_run(arguments, strcmp(view, "paths") == 0);
    if (are_many) {
        command_error("--view %s compares two traces, without --weak", view);
        return EXIT_USAGE;
    }
    if (flag_given(arguments, "skip")) {
        command_error("--skip needs a view with call paths: --view scaling or --view paths");
        return EXIT_USAGE;
    }
    enum compared what = strcmp(view, "messages") == 0      ? COMPARED_MESSAGES
                         : strcmp(view, "collectives") == 0 ? COMPARED_COLLECTIVES
                         : strcmp(view, "classes") == 0     ? COMPARED_CLASSES
                                                            : COMPARED_FUNCTIONS;
    struct reading readings[2];
    int status = reading_open(&readings[0], arguments, arguments->operands[0]);
    if (status != EXIT_SUCCESS)
        return status;
    status = reading_open(&readings[1], arguments, arguments->operands[1]);
    if (status == EXIT_SUCCESS) {
        struct comparison comparison = {0};
        for (int side = 0; side < 2; side++)
            compare_add(&comparison, side, readings[side].trace, &readings[side].selection, what);
        print_comparison(&readings[0], &comparison, what);
        if (!isnan(threshold))
            status = judge(arguments, &comparison, threshold);
        compare_release(&comparison);
        reading_close(&readings[1]);
    }
    reading_close(&readings[0]);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Compare runs: what changed, or how the program scales",
    .operands = "A B [C...]",
    .description =
        "Figures are means per rank, so the rank counts may differ. The runtime lasts "
        "from MPI_Init's end to MPI_Finalize's start. With --threshold, the status is 3 "
        "if B is slower than A by more than that. With more than two traces it shows the "
        "speed-up and the efficiencies against the run with the fewest ranks, and the call paths "
        "that stop scaling.",
    .flags =
        (const struct flag[]){
            TABLE_FORMAT_FLAG,
            {"view", 0, "functions|classes|messages|collectives|scaling|paths",
             "What to compare; the default is functions, or scaling for more than two traces"},
            {"weak", 0, NULL,
             "The problem grows with the ranks, so the ideal runtime stays the same"},
            {"threshold", 0, "PERCENT", "The largest increase in time that passes"},
            {"function", 0, "NAME",
             "Apply the threshold to this function or class, not the runtime; may repeat"},
            SELECTION_FLAGS,
            PATH_FLAGS,
            {0}},
    .min_operands = 2,
    .max_operands = OPERANDS_UNLIMITED,
    .run = run,
    .shows_paths = true,
};
