#include "analyzer/export/export.h"
#include "autoconfig.h"
#include "stf/names.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/must.h"

#include <limits.h>

static int to_otf2(struct reading *reading, const char *output)
{
    const struct arguments *arguments = reading->arguments;
    long long most_polls = 1000000;
    if (!flag_integer(arguments, "polls", 1, LLONG_MAX, &most_polls))
        return EXIT_USAGE;
    if (flag_given(arguments, "start") || flag_given(arguments, "end") ||
        flag_given(arguments, "ranks")) {
        command_error(
            "--start, --end and --ranks are for --to perfetto; OTF2 gets the whole trace");
        return EXIT_USAGE;
    }
#ifdef HAVE_OTF2
    const char *file = basename(reading->trace->path);
    int stem = (int)stf_name_stem(file);
    char *name = stem > 0 ? must_format("%.*s", stem, file) : must_format("trace");
    char *error = NULL;
    export_otf2(reading->trace, most_polls, output, name, &error);
    free(name);
#else
    char *error = must_format("cannot write %s: this build lacks libotf2", output);
#endif
    return reading_conclude(error);
}

static int to_perfetto(struct reading *reading, const char *output)
{
    long long most_polls = 100;
    if (!flag_integer(reading->arguments, "polls", 1, LLONG_MAX, &most_polls))
        return EXIT_USAGE;
    if (reading_refuses_output(reading, output))
        return EXIT_FAILURE;
    char *error = NULL;
    export_perfetto(reading->trace, most_polls, &reading->selection, output, &error);
    return reading_conclude(error);
}

static int export(struct reading *reading)
{
    const char *output = flag_value(reading->arguments, "output", "");
    bool otf2 = strcmp(flag_value(reading->arguments, "to", ""), "otf2") == 0;
    return otf2 ? to_otf2(reading, output) : to_perfetto(reading, output);
}

static int run(const struct arguments *arguments)
{
    if (flag_given(arguments, "to") && *flag_value(arguments, "output", "") != '\0')
        return reading_run(arguments, export);
    command_error("give --to otf2 -o DIRECTORY, or --to perfetto -o FILE");
    return EXIT_USAGE;
}

static const struct flag flags[] = {
    {"to", 0, "otf2|perfetto", "The format"},
    {"output", 'o', "PATH", "A directory for OTF2, a file for Perfetto"},
    WINDOW_FLAGS,
    DEBUG_FLAG,
    {"polls", 0, "N",
     "Write a run of more than N failed polls as one call; the default is 1000000 for OTF2 and 100 "
     "for Perfetto"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Write a trace in the format of other tools",
    .operands = "--to FORMAT -o PATH TRACE",
    .description =
        "OTF2 is for viewers such as ViTE and Vampir: app.stf becomes PATH/app.otf2. "
        "Perfetto's viewer shows messages as arrows; since it holds everything in memory, "
        "give it a part of a large trace with --start, --end and --ranks.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
};
