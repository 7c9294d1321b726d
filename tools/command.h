/* How a subcommand describes itself. Parsing and --help come from that description. */
#ifndef VT_TOOLS_COMMAND_H
#define VT_TOOLS_COMMAND_H

#include "util/compiler.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    EXIT_USAGE = 2, /* the status after a wrong command line */
    OPERANDS_UNLIMITED = -1
};

struct flag {
    const char *name;     /* without the dashes; NULL ends a table */
    char letter;          /* the short form, if any */
    const char *argument; /* "FILE"; NULL for a switch. With '|' it lists the only valid values. In
                           * brackets it may be left out, and is then "". */
    const char *help;
};

struct flag_use {
    const struct flag *flag;
    const char *value; /* "" for a switch */
};

/* A parsed command line. The strings are those of argv. */
struct arguments {
    const struct command *command;
    char **operands; /* ends with NULL */
    int operand_count;
    struct flag_use *uses; /* in the order given */
    int use_count;
};

struct command {
    const char *name;
    const char *summary;     /* one line, no full stop */
    const char *operands;    /* for the usage line: "TRACE" */
    const char *description; /* optional paragraphs for --help; they are wrapped */
    const struct flag *flags;
    int min_operands;
    int max_operands;
    int (*run)(const struct arguments *arguments); /* returns the exit status */
    bool shows_paths;       /* it tells apart the call paths that lead to one place */
    bool asks_for_stacks;   /* if the job is still running */
    bool checks_all_chunks; /* as it opens a trace, instead of trusting the block indexes */

    /* Optional: flags that no static table can list. `take_flag` sees each flag that is not in
     * `flags`, at words[0], and returns how many words it used: 0 if the flag is unknown, -1 after
     * printing an error. `list_flags` describes them, for help and completion. */
    int (*take_flag)(char **words);
    void (*list_flags)(void (*visit)(const struct flag *flag, void *context), void *context);
    bool operands_end_flags; /* all after the first operand belongs to another program */

    /* Optional: prints the lines of command_error() instead. */
    void (*print_error)(const char *line);
};

/* Parses `argv`, which starts with the command's name, then runs the command or prints its help.
 * `program` is what the user typed to get here: "veritrace functions". Returns the exit status,
 * which is not 0 if standard output could not be written. */
int command_run(const struct command *command, const char *program, char **argv);

/* Visits each flag of `command`, --help included. */
void command_visit_flags(const struct command *command,
                         void (*visit)(const struct flag *flag, void *context), void *context);

/* The value of the last use of the flag `name`, or `fallback`. */
const char *flag_value(const struct arguments *arguments, const char *name, const char *fallback);
bool flag_given(const struct arguments *arguments, const char *name);

/* Stores the flag's value in `*value`, which keeps its content if the flag is absent. False, after
 * printing an error, if the value is not a whole number from `min` to `max`. */
bool flag_integer(const struct arguments *arguments, const char *name, long long min, long long max,
                  long long *value);

/* Prints "veritrace functions: <message>" and a newline to stderr. */
void command_error(const char *format, ...) VT_PRINTF(1, 2);

/* From now on, `take` gets those lines instead. */
void command_divert_errors(void (*take)(const char *line));

/* Prints `text` from `column` on, wrapped for a terminal, with later lines indented by `indent`. */
void command_print_wrapped(FILE *out, const char *text, int column, int indent);

#endif
