/* Manual pages, from the tables of commands, flags and options. */
#include "autoconfig.h"
#include "config/option.h"
#include "tools/commands.h"
#include "util/must.h"

#include <sys/stat.h>

/* Writes running text that roff takes for nothing but text. */
static void put_text(FILE *out, const char *text)
{
    bool line_starts = true;
    for (; *text; text++) {
        if (text[0] == '\n' && text[1] == '\n') {
            fputs("\n.PP", out);
            continue;
        }
        if (*text == '\n' && !line_starts && text[-1] != '\n')
            fputs("\n.br", out);
        if (line_starts && *text == '.')
            fputs("\\&", out);
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                                             : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
        line_starts = *text == '\n';
    }
}

static VT_PRINTF(2, 3) void put_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = must_vformat(format, arguments);
    va_end(arguments);
    put_text(out, text);
    fputc('\n', out);
    free(text);
}

/* Begins an entry of a list; `argument` may be NULL. */
static void put_term(FILE *out, const char *term, const char *argument)
{
    fputs(".TP\n\\fB", out);
    put_text(out, term);
    fputs(argument ? "\\fR \\fI" : "", out);
    put_text(out, argument ? argument : "");
    fputs("\\fR\n", out);
}

static void put_flag(const struct flag *flag, void *out)
{
    char *term = flag->letter ? must_format("-%c, --%s", flag->letter, flag->name)
                              : must_format("--%s", flag->name);
    put_term(out, term, flag->argument);
    put_line(out, "%s", flag->help);
    free(term);
}

static void put_command(FILE *out, const struct command *command, const char *program)
{
    fputs(".SH SYNOPSIS\n.B\n", out);
    put_line(out, "%s", program);
    put_line(out, "[options] %s", command->operands ? command->operands : "");
    fputs(".SH DESCRIPTION\n", out);
    put_line(out, "%s.\n\n%s", command->summary, command->description ? command->description : "");
    fputs(".SH OPTIONS\n", out);
    command_visit_flags(command, put_flag, out);
}

static void put_subcommand(FILE *out, const struct command *command)
{
    char *program = must_format("veritrace %s", command->name);
    put_command(out, command, program);
    free(program);
}

static void put_front(FILE *out, const struct command *command)
{
    put_command(out, command, command->name);
}

static void put_list(FILE *out, const struct command *const *commands, const char *page_prefix)
{
    for (; *commands; commands++) {
        put_term(out, (*commands)->name, NULL);
        put_line(out, "%s. See %s%s(1).", (*commands)->summary, page_prefix, (*commands)->name);
    }
}

static void put_overview(FILE *out, const struct command *unused)
{
    (void)unused;
    fputs(".SH SYNOPSIS\n.B veritrace\n.I COMMAND\n[options] ...\n.SH COMMANDS\n", out);
    put_list(out, all_commands, "veritrace-");
    fputs(".SH PROGRAMS WITH INTEL'S NAMES\n", out);
    put_list(out, all_fronts, "");
}

static void put_options(FILE *out, const struct command *unused)
{
    (void)unused;
    fputs(".SH DESCRIPTION\n", out);
    put_line(out, "The file that VT_CONFIG names holds one option a line; # starts a comment line. "
                  "LOGFILE-NAME x there is VT_LOGFILE_NAME=x in the environment and "
                  "--logfile-name x on the command line, and the later of these wins.");
    for (const struct vt_option_group *group = vt_option_groups; group->title; group++) {
        fprintf(out, ".SS %s\n", group->title);
        for (const struct vt_option *option = group->options; option->name; option++) {
            put_term(out, option->name, option->type->argument);
            put_line(out, "%s Default: %s.", option->help,
                     option->unset ? option->unset : option->fallback);
            if (option->unsupported)
                put_line(out, "Not supported yet: setting it only warns.");
            if (option->no_effect)
                put_line(out, "No effect: %s", option->no_effect);
        }
    }
}

static bool write_page(const char *folder, int section, const char *prefix,
                       const struct command *command,
                       void (*put_body)(FILE *out, const struct command *command))
{
    char *path = must_format("%s/man%d", folder, section);
    mkdir(folder, ACCESSPERMS);
    mkdir(path, ACCESSPERMS);
    free(path);
    path = must_format("%s/man%d/%s%s.%d", folder, section, prefix, command->name, section);
    FILE *out = fopen(path, "we");
    if (out) {
        fprintf(out, ".TH %s%s %d \"\" \"" PACKAGE_STRING "\"\n.nh\n.ad l\n.SH NAME\n", prefix,
                command->name, section);
        put_line(out, "%s%s - %s", prefix, command->name, command->summary);
        put_body(out, command);
        fputs(".SH SEE ALSO\n.BR veritrace (1),\n.BR veritrace.conf (5)\n", out);
    }
    bool written = out && (ferror(out) | fclose(out)) == 0;
    if (!written)
        command_error("cannot write %s: %s", path, strerror(errno));
    free(path);
    return written;
}

static int run(const struct arguments *arguments)
{
    static const struct command overview = {.name = "veritrace", .summary = VERITRACE_SUMMARY};
    static const struct command options = {.name = "veritrace.conf",
                                           .summary = "Options of the collector and the checker"};
    const char *folder = arguments->operands[0];
    bool written = write_page(folder, 1, "", &overview, put_overview) &&
                   write_page(folder, 5, "", &options, put_options);
    for (const struct command *const *command = all_commands; written && *command; command++)
        written = write_page(folder, 1, "veritrace-", *command, put_subcommand);
    for (const struct command *const *front = all_fronts; written && *front; front++)
        written = write_page(folder, 1, "", *front, put_front);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Write the manual pages",
    .operands = "DIRECTORY",
    .description = "They go into man1 and man5 below DIRECTORY. An installation has them already, "
                   "in share/man.",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
