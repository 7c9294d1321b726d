#include "tools/command.h"

#include "util/must.h"
#include "util/suggest.h"

#include <getopt.h>

enum {
    HELP_WIDTH = 80,
    HELP_COLUMN = 30,
    OPERAND = 1,          /* what getopt_long() returns for one */
    FIRST_LONG_FLAG = 256 /* and for the first flag, unless it has a letter */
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

void command_divert_errors(void (*take)(const char *line))
{
    print_error = take;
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

/* A command's flags as getopt_long() wants them. */
struct syntax {
    VT_ARRAY(const struct flag *) flags;
    VT_ARRAY(struct option) options;
    VT_ARRAY(char) letters;
};

static void add_flag(struct syntax *syntax, const struct flag *flag)
{
    int colons = flag->argument == NULL ? no_argument : required_argument;
    if (flag->argument != NULL && flag->argument[0] == '[')
        colons = optional_argument;
    int code = flag->letter ? flag->letter : FIRST_LONG_FLAG + (int)syntax->flags.count;
    MUST_PUSH(&syntax->flags, flag);
    MUST_PUSH(&syntax->options, (struct option){flag->name, colons, NULL, code});
    for (int i = 0; flag->letter && i <= colons; i++)
        MUST_PUSH(&syntax->letters, i == 0 ? flag->letter : ':');
}

/* Abbreviations are refused: each new flag, or an option's flag, would change what they mean. */
static const struct flag *find_flag(const struct syntax *syntax, int code, const char *word)
{
    for (size_t i = 0; i < syntax->flags.count; i++) {
        const struct flag *flag = syntax->flags.items[i];
        if (syntax->options.items[i].val == code &&
            (word[1] != '-' || strcspn(word + 2, "=") == strlen(flag->name)))
            return flag;
    }
    return NULL;
}

/* Takes the flag for which getopt_long() has returned `code`, and which began at argv[at]. */
static bool take_flag(struct arguments *arguments, const struct syntax *syntax, int code,
                      char **argv, int at)
{
    const struct command *command = arguments->command;
    const struct flag *flag =
        find_flag(syntax, code == '?' || code == ':' ? optopt : code, argv[at]);
    if (flag == NULL) {
        int used = command->take_flag ? command->take_flag(argv + at) : 0;
        if (used == 0)
            report_unknown_flag(command, argv[at]);
        optind = at + used;
        return used > 0;
    }
    const char *value = optarg ? optarg : "", *next = argv[optind];
    if (flag->argument && optarg == NULL && next && (next[0] != '-' || next[1] == '\0'))
        value = argv[optind++];
    if (code == '?') {
        command_error("--%s takes no value", flag->name);
    } else if (code == ':') {
        command_error("--%s needs a value: %s", flag->name, flag->argument);
    } else if (flag->argument && strchr(flag->argument, '|') && !is_choice(flag->argument, value)) {
        command_error("--%s takes %s, not '%s'", flag->name, flag->argument, value);
    } else {
        arguments->uses[arguments->use_count++] = (struct flag_use){flag, value};
        return true;
    }
    return false;
}

static bool parse(struct arguments *arguments, int argc, char **argv)
{
    const struct command *command = arguments->command;
    struct syntax syntax = {0};
    MUST_PUSH(&syntax.letters, command->operands_end_flags ? '+' : '-');
    MUST_PUSH(&syntax.letters, ':');
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        add_flag(&syntax, flag);
    add_flag(&syntax, &help_flag);
    MUST_PUSH(&syntax.letters, '\0');
    MUST_PUSH(&syntax.options, (struct option){0});

    bool valid = true;
    optind = 0; /* starts afresh, as one command may run another */
    for (int at = 1; valid; at = optind) {
        int code = getopt_long(argc, argv, syntax.letters.items, syntax.options.items, NULL);
        if (code == -1)
            break;
        if (code == OPERAND)
            arguments->operands[arguments->operand_count++] = optarg;
        else
            valid = take_flag(arguments, &syntax, code, argv, at);
    }
    while (valid && optind < argc)
        arguments->operands[arguments->operand_count++] = argv[optind++];
    free((void *)syntax.flags.items);
    free(syntax.options.items);
    free(syntax.letters.items);
    return valid;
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

int command_run(const struct command *command, const char *program, char **argv)
{
    program_name = program;
    if (command->print_error != NULL)
        command_divert_errors(command->print_error);
    size_t count = 0, letters = 0;
    while (argv[count])
        letters += strlen(argv[count++]);
    struct arguments arguments = {.command = command,
                                  .operands = must_allocate(count, sizeof(char *)),
                                  .uses = must_allocate(letters, sizeof(struct flag_use))};
    int status = parse(&arguments, (int)count, argv) ? run_parsed(&arguments) : EXIT_USAGE;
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
