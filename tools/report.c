#include "viewer/report.h"
#include "analyzer/export/outfile.h"
#include "stf/names.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "viewer/divergences.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

static char unfinished_path[PATH_MAX];

static void remove_and_end(int ending)
{
    unlink(unfinished_path);
    raise(ending);
}

/* A report can take minutes. Ctrl-C in that time leaves no unfinished file. */
static void open_output(struct outfile *file, const char *path, char **error)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND};
    if (!outfile_open(file, path, error) || file->provisional_path == NULL)
        return;
    snprintf(unfinished_path, sizeof unfinished_path, "%s", file->provisional_path);
    for (size_t i = 0; i < VT_COUNT_OF(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
}

/* The search is not shared out: process 0 of a team opens the traces again, with all ranks. */
static char *find_divergences(const struct reading *readings, struct traces *traces)
{
    const char **ignored = reading_values_of(readings->arguments, "ignore");
    size_t count = MIN(traces->all.count, VT_COUNT_OF(traces->models));
    bool is_shared = readings->team->size > 1;
    char *error = NULL;
    if (readings->team->index == 0 && divergences_wanted(traces->all.items, count, ignored)) {
        struct trace *whole[VT_COUNT_OF(traces->models)] = {NULL};
        for (size_t i = 0; i < count && error == NULL; i++)
            whole[i] = is_shared ? reading_open_alone(&readings[i], &error) : readings[i].trace;
        if (error == NULL)
            traces->divergences = divergences_find(whole, count, ignored);
        for (size_t i = 0; is_shared && i < count && whole[i] != NULL; i++)
            trace_close(whole[i]);
    }
    free(ignored);
    return vt_team_first_error(readings->team, error);
}

static int write_report(struct reading *readings, int count, const char *path)
{
    const struct arguments *arguments = readings->arguments;
    for (int side = 0; side < count; side++) {
        if (reading_refuses_output(&readings[side], path))
            return EXIT_FAILURE;
    }
    if (readings->selection.start > readings->trace->duration) {
        command_error("--start is after the trace's end, at %.9f s",
                      (double)readings->trace->duration * 1e-9);
        return EXIT_USAGE;
    }
    const struct vt_team *team = readings->team;
    struct outfile file = {0};
    char *error = NULL;
    if (team->index == 0)
        open_output(&file, path, &error);
    error = vt_team_first_error(team, error);
    if (error != NULL)
        return reading_conclude(error);
    struct selection *selections = must_allocate((size_t)count, sizeof *selections);
    struct report_plan plan = {.selections = selections,
                               .filter_text = flag_value(arguments, "filter", NULL),
                               .with_source = !flag_given(arguments, "no-source")};
    for (int side = 0; side < count; side++) {
        MUST_PUSH(&plan.traces.all, readings[side].trace);
        selections[side] = readings[side].selection;
    }
    error = find_divergences(readings, &plan.traces);
    if (error == NULL) {
        report_index(&plan);
        traces_replay(&plan.traces);
        error = report_write(file.stream, &plan);
    }
    if (team->index == 0)
        outfile_close(&file, &error);
    traces_close_models(&plan.traces);
    free(plan.traces.all.items);
    free(plan.traces.divergences);
    free(selections);
    return reading_conclude(error);
}

static int run(const struct arguments *arguments)
{
    struct reading *readings = must_allocate((size_t)arguments->operand_count, sizeof *readings);
    int count = 0;
    int status = EXIT_SUCCESS;
    do {
        status = reading_open(&readings[count], arguments, arguments->operands[count]);
    } while (status == EXIT_SUCCESS && ++count < arguments->operand_count);
    if (status == EXIT_SUCCESS) {
        const char *name = basename(readings[0].trace->path);
        char *fallback = must_format("%.*s.html", (int)stf_name_stem(name), name);
        status = write_report(readings, count, flag_value(arguments, "output", fallback));
        if (status == EXIT_SUCCESS && !flag_given(arguments, "output"))
            command_error("wrote %s", fallback);
        free(fallback);
    }
    while (count > 0)
        reading_close(&readings[--count]);
    free(readings);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "Write the charts of a trace as one HTML file",
    .operands = "TRACE [MORE-TRACES...]",
    .description =
        "The file opens offline and stays under 10 MB; it says where detail was cut. "
        "Select a part of a large trace to get more detail of it. A second trace is "
        "shown beside the first, and traces on different numbers of ranks get a scaling chart.",
    .flags =
        (const struct flag[]){
            {"output", 'o', "FILE", "The file to write; the default for app.stf is app.html"},
            {"no-source", 0, NULL, "Leave out the source lines around each call"},
            SELECTION_FLAGS,
            {"ignore", 0, "PATTERN",
             "As for diverge: pass over these paths when fingerprints are searched"},
            REGION_FLAG,
            PATH_FLAGS,
            PARALLEL_FLAG,
            {0}},
    .min_operands = 1,
    .max_operands = INT_MAX,
    .shows_paths = true,
    .run = run,
};
