#include "tools/command.h"

#include "util/suggest.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELP_WIDTH = 80,
    HELP_COLUMN = 30
};

static const struct flag help_flag = {"help", 'h', NULL, "Print this help."};
static const char *program_name = "veritrace";
static void (*print_error)(const char *line);

void command_error(const char *format, ...)
{
    char message[4096];
    size_t used = (size_t)snprintf(message, sizeof message, "%.100s: ", program_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    if (print_error)
        print_error(message);
    else
        fprintf(stderr, "%s\n", message);
}

void command_print_wrapped(FILE *out, const char *text, int column, int indent)
{
    bool line_is_empty = true;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (!line_is_empty && column + 1 + length > HELP_WIDTH) {
            column = fprintf(out, "\n%*s", indent, "") - 1;
            line_is_empty = true;
        }
        column += fprintf(out, "%s%.*s", line_is_empty ? "" : " ", length, text);
        text += length;
        line_is_empty = *text == '\n';
        if (line_is_empty)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        if (*text)
            text++;
    }
    fputc('\n', out);
}

void command_visit_flags(const struct command *command,
                         void (*visit)(const struct flag *flag, void *context), void *context)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        visit(flag, context);
    if (command->list_flags)
        command->list_flags(visit, context);
    visit(&help_flag, context);
}

static void print_flag(const struct flag *flag, void *out)
{
    int column = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "  ");
    column += fprintf(out, "--%s", flag->name);
    if (flag->argument)
        column += fprintf(out, " %s", flag->argument);
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    command_print_wrapped(out, flag->help, HELP_COLUMN, HELP_COLUMN);
}

static void print_help(const struct command *command)
{
    printf("Usage: %s [options] %s\n\n%s.\n\n", program_name,
           command->operands ? command->operands : "", command->summary);
    if (command->description) {
        command_print_wrapped(stdout, command->description, 0, 0);
        putchar('\n');
    }
    puts("Options:");
    command_visit_flags(command, print_flag, stdout);
}

static bool names_flag(const char *word, const struct flag *flag)
{
    if (word[1] != '-')
        return word[1] == flag->letter && (word[2] == '\0' || flag->argument);
    size_t length = strcspn(word + 2, "=");
    return strlen(flag->name) == length && strncmp(word + 2, flag->name, length) == 0;
}

static const struct flag *find_flag(const struct command *command, const char *word)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (names_flag(word, flag))
            return flag;
    }
    return names_flag(word, &help_flag) ? &help_flag : NULL;
}

struct flag_suggestion {
    struct vt_suggestion search;
    char name[64]; /* a copy, as listed flags last only for their visit */
};

static void offer_flag(const struct flag *flag, void *context)
{
    struct flag_suggestion *suggestion = context;
    vt_suggestion_offer(&suggestion->search, flag->name);
    if (suggestion->search.nearest == flag->name) {
        snprintf(suggestion->name, sizeof suggestion->name, "%s", flag->name);
        suggestion->search.nearest = suggestion->name;
    }
}

static void report_unknown_flag(const struct command *command, const char *word)
{
    char typed[128];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    struct flag_suggestion suggestion = {.search.typed = typed + strspn(typed, "-")};
    command_visit_flags(command, offer_flag, &suggestion);
    if (suggestion.search.nearest)
        command_error("unknown option %s; did you mean --%s?", typed, suggestion.name);
    else
        command_error("unknown option %s; see '%s --help'", typed, program_name);
}

static bool is_choice(const char *choices, const char *value)
{
    while (*choices) {
        size_t length = strcspn(choices, "|");
        if (strlen(value) == length && strncmp(choices, value, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

/* The value in "--name=value" or "-nvalue", or NULL. */
static const char *attached_value(const char *word)
{
    if (word[1] != '-')
        return word[2] ? word + 2 : NULL;
    const char *equals = strchr(word, '=');
    return equals ? equals + 1 : NULL;
}

/* Returns the number of words used, or -1 after printing an error. */
static int take_flag(struct arguments *arguments, char **words)
{
    const struct command *command = arguments->command;
    const struct flag *flag = find_flag(command, words[0]);
    if (!flag) {
        int used = command->take_flag ? command->take_flag(words) : 0;
        if (used == 0)
            report_unknown_flag(command, words[0]);
        return used == 0 ? -1 : used;
    }
    const char *attached = attached_value(words[0]);
    const char *value = "";
    bool flag_follows = words[1] && words[1][0] == '-' && words[1][1] != '\0';
    bool left_out =
        flag->argument && flag->argument[0] == '[' && !attached && (!words[1] || flag_follows);
    if (flag->argument && !left_out) {
        value = attached ? attached : words[1];
        if (!value) {
            command_error("--%s needs a value: %s", flag->name, flag->argument);
            return -1;
        }
        if (strchr(flag->argument, '|') && !is_choice(flag->argument, value)) {
            command_error("--%s takes %s, not '%s'", flag->name, flag->argument, value);
            return -1;
        }
    } else if (attached) {
        command_error("--%s takes no value", flag->name);
        return -1;
    }
    arguments->uses[arguments->use_count++] = (struct flag_use){flag, value};
    return flag->argument && !attached && !left_out ? 2 : 1;
}

static bool parse(struct arguments *arguments, char **words)
{
    bool flags_ended = false;
    while (*words) {
        int used = 1;
        if (flags_ended || words[0][0] != '-' || words[0][1] == '\0') {
            arguments->operands[arguments->operand_count++] = *words;
            flags_ended = flags_ended || arguments->command->operands_end_flags;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else {
            used = take_flag(arguments, words);
        }
        if (used < 0)
            return false;
        words += used;
    }
    return true;
}

static int run_parsed(const struct arguments *arguments)
{
    const struct command *command = arguments->command;
    if (flag_given(arguments, help_flag.name)) {
        print_help(command);
        return EXIT_SUCCESS;
    }
    if (arguments->operand_count < command->min_operands) {
        command_error("expected %s; see '%s --help'", command->operands, program_name);
        return EXIT_USAGE;
    }
    if (command->max_operands != OPERANDS_UNLIMITED &&
        arguments->operand_count > command->max_operands) {
        command_error("unexpected argument '%s'; see '%s --help'",
                      arguments->operands[command->max_operands], program_name);
        return EXIT_USAGE;
    }
    return command->run(arguments);
}

int command_run(const struct command *command, const char *program, char **words)
{
    program_name = program;
    print_error = command->print_error;
    size_t count = 0;
    while (words[count])
        count++;
    struct arguments arguments = {.command = command,
                                  .operands = calloc(count + 1, sizeof(char *)),
                                  .uses = calloc(count + 1, sizeof(struct flag_use))};
    int status = EXIT_FAILURE;
    if (!arguments.operands || !arguments.uses)
        command_error("out of memory");
    else
        status = parse(&arguments, words) ? run_parsed(&arguments) : EXIT_USAGE;
    free(arguments.operands);
    free(arguments.uses);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        command_error("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}

const char *flag_value(const struct arguments *arguments, const char *name, const char *fallback)
{
    for (int i = arguments->use_count - 1; i >= 0; i--) {
        if (strcmp(arguments->uses[i].flag->name, name) == 0)
            return arguments->uses[i].value;
    }
    return fallback;
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return flag_value(arguments, name, NULL) != NULL;
}

bool flag_integer(const struct arguments *arguments, const char *name, long long min, long long max,
                  long long *value)
{
    const char *text = flag_value(arguments, name, NULL);
    if (!text)
        return true;
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0' || number < min || number > max) {
        command_error("--%s takes a whole number from %lld to %lld, not '%s'", name, min, max,
                      text);
        return false;
    }
    *value = number;
    return true;
}
