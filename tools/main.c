/* `veritrace`: hands the command line to a subcommand, or to the front that it was called as. */
#include "tools/commands.h"
#include "tools/parallel.h"
#include "util/suggest.h"

#include <stdlib.h>
#include <string.h>

#define COMMAND_ADDRESS(name) &name##_command,
const struct command *const all_commands[] = {COMMANDS(COMMAND_ADDRESS) NULL};
const struct command *const all_fronts[] = {FRONTS(COMMAND_ADDRESS) NULL};

static void print_usage(FILE *out)
{
    fputs("Usage: veritrace COMMAND [options] ...\n\n" VERITRACE_SUMMARY ".\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = all_commands; *command; command++)
        fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'veritrace COMMAND --help' describes a command.\n", out);
}

static int run(const char *name, char **words)
{
    struct vt_suggestion suggestion = {.typed = name};
    for (const struct command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            static char program[64];
            snprintf(program, sizeof program, "veritrace %s", name);
            parallel_join_early(*command, words);
            return parallel_leave(command_run(*command, program, words));
        }
        vt_suggestion_offer(&suggestion, (*command)->name);
    }
    if (suggestion.nearest)
        command_error("unknown command '%s'; did you mean '%s'?", name, suggestion.nearest);
    else
        command_error("unknown command '%s'; see 'veritrace --help'", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    for (const struct command *const *front = all_fronts; *front && argc > 0; front++) {
        if (strcmp((*front)->name, basename(argv[0])) != 0)
            continue;
        if (argc == 2 && strcmp(argv[1], "--version") == 0)
            return command_run(&version_command, (*front)->name, argv + 1);
        return command_run(*front, (*front)->name, argv);
    }
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "help") == 0 && argc > 2)
        return run(argv[2], (char *[]){argv[2], "--help", NULL});
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        name = "version";
    return run(name, argv + 1);
}
