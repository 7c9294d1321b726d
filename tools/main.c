/* `veritrace`: hands the command line to a subcommand. */
#include "tools/commands.h"
#include "util/suggest.h"

#include <stdlib.h>
#include <string.h>

#define COMMAND_ADDRESS(name) &name##_command,
static const struct command *const commands[] = {COMMANDS(COMMAND_ADDRESS) NULL};

static void print_usage(FILE *out)
{
    fputs("Usage: veritrace COMMAND [options] ...\n\n"
          "Trace MPI programs, check them for errors, and analyze their traces.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'veritrace COMMAND --help' describes a command.\n", out);
}

static int run(const char *name, char **words)
{
    struct vt_suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            static char program[64];
            snprintf(program, sizeof program, "veritrace %s", name);
            return command_run(*command, program, words);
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
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "help") == 0 && argc > 2)
        return run(argv[2], (char *[]){"--help", NULL});
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        name = "version";
    return run(name, argv + 2);
}
