/* Completion for bash, from the tables of commands, flags and options. */
#include "tools/commands.h"

#include <stdlib.h>
#include <string.h>

/* Where it offers nothing, bash completes file names. `=` is a word of its own in COMP_WORDS. */
static const char completer[] =
    "_veritrace() {\n"
    "    local command=${1##*/} word=$2 flag=$3 flags='' values='' offers=''\n"
    "    [[ $command != veritrace ]] || command=\"veritrace ${COMP_WORDS[1]}\"\n"
    "    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    _veritrace_describe \"$command\" \"$flag\"\n"
    "    if [[ $command == 'veritrace help' || ($command == 'veritrace '* && $COMP_CWORD == 1) ]]\n"
    "    then\n"
    "        offers=$_veritrace_commands\n"
    "    elif [[ $word == -* ]]; then\n"
    "        offers=$flags\n"
    "    else\n"
    "        offers=${values//|/ }\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"${word#=}\")\n"
    "}\n";

static void print_name(const struct flag *flag, void *context)
{
    (void)context;
    printf(" --%s", flag->name);
}

static void print_values(const struct flag *flag, void *context)
{
    (void)context;
    if (!flag->argument || !strchr(flag->argument, '|') || strpbrk(flag->argument, " '["))
        return;
    printf("        --%s", flag->name);
    if (flag->letter)
        printf(" | -%c", flag->letter);
    printf(") values='%s' ;;\n", flag->argument);
}

static void print_cases(const struct command *const *commands, const char *prefix)
{
    for (; *commands; commands++) {
        printf("    '%s%s')\n        flags='", prefix, (*commands)->name);
        command_visit_flags(*commands, print_name, NULL);
        puts("'\n        case $2 in");
        command_visit_flags(*commands, print_values, NULL);
        puts("        esac\n        ;;");
    }
}

static void print_names(const struct command *const *commands)
{
    for (; *commands; commands++)
        printf(" %s", (*commands)->name);
}

static int run(const struct arguments *arguments)
{
    (void)arguments;
    fputs("# shellcheck shell=bash\n# Written by `veritrace completion`.\n\n"
          "_veritrace_commands='help",
          stdout);
    print_names(all_commands);
    puts("'\n\n_veritrace_describe() {\n    case $1 in");
    print_cases(all_commands, "veritrace ");
    print_cases(all_fronts, "");
    printf("    esac\n}\n\n%s\ncomplete -o default -F _veritrace veritrace", completer);
    print_names(all_fronts);
    putchar('\n');
    return EXIT_SUCCESS;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print a script that makes bash complete these commands",
    .description = "Use it with: source <(veritrace completion)\n\n"
                   "An installation has it in share/bash-completion, where the bash-completion "
                   "package looks.",
    .run = run,
};
