/* The three places that settings come from: a file, the environment and the command line. */
#include "config/scan.h"
#include "config/settings.h"
#include "util/process_state.h"
#include "util/text_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COMMAND_LINE "command line"

/* Finds the option `name`, or complains. The value is never shown: it may be a secret. */
static const struct vt_option *find_directive(struct vt_settings *settings, const char *name,
                                              const char *source)
{
    const struct vt_option *option = vt_option_find(name);
    if (option || vt_option_is_tolerated(name))
        return option;
    const char *nearest = vt_option_suggest(name);
    if (nearest)
        vt_settings_complain(settings, true, "%s: unknown option '%s' is ignored; did you mean %s?",
                             source, name, nearest);
    else
        vt_settings_complain(settings, true, "%s: unknown option '%.80s' is ignored", source, name);
    return NULL;
}

/* "NAME=value" and "NAME = value" read like "NAME value". */
static void drop_equals_sign(char *line)
{
    line += strspn(line, " \t");
    line += strcspn(line, " \t=");
    line += strspn(line, " \t");
    if (*line == '=')
        *line = ' ';
}

/* "VERBOSE 2#why" has a comment, while a file name may hold a '#'. */
static int drop_attached_comment(char **fields, int count)
{
    for (int i = 1; i < count; i++) {
        char *mark = strchr(fields[i], '#');
        if (mark) {
            *mark = '\0';
            return i + 1;
        }
    }
    return count;
}

static void read_line(struct vt_settings *settings, char *line, const char *source)
{
    char **fields = calloc(strlen(line) / 2 + 1, sizeof *fields);
    if (!fields)
        return;
    drop_equals_sign(line);
    int count = vt_split_fields(line, fields);
    const struct vt_option *option = count > 0 ? find_directive(settings, fields[0], source) : NULL;
    if (count < 0)
        vt_settings_complain(settings, true, "%s: a quote is not closed; the line is ignored",
                             source);
    if (option) {
        if (option->type->parse && !option->type->is_text)
            count = drop_attached_comment(fields, count);
        vt_settings_assign(settings, option, (struct vt_fields){fields + 1, fields + count},
                           source);
    }
    free((void *)fields);
}

/* `path` is NULL for lines that came from flags. */
static void read_lines(struct vt_settings *settings, char *text, const char *path)
{
    char *line;
    for (int number = 1; (line = vt_text_next_line(&text)) != NULL; number++) {
        char source[PATH_MAX + 16] = COMMAND_LINE;
        if (path)
            snprintf(source, sizeof source, "%s:%d", path, number);
        read_line(settings, line, source);
    }
}

void vt_settings_read_text(struct vt_settings *settings, const char *path, const char *text)
{
    settings->file_text = vt_settings_own(settings, strdup(text));
    char *lines = strdup(text);
    if (lines)
        read_lines(settings, lines, path);
    free(lines);
}

void vt_settings_read_file(struct vt_settings *settings, const char *path)
{
    settings->file_path = vt_settings_own(settings, strdup(path));
    const char *why = NULL;
    char *text = vt_text_file_read(path, &why);
    if (!text)
        vt_settings_complain(settings, true, "cannot read the configuration file %s: %s", path,
                             why);
    else
        vt_settings_read_text(settings, path, text);
    free(text);
}

/* The value of the variable `name`, or NULL if it is absent or empty. */
static const char *variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    }
    return NULL;
}

/* Other software shares the prefix, so only a name close to an option's earns a warning. */
static void warn_if_misspelt(struct vt_settings *settings, const char *entry)
{
    static const char *const others[] = {"VT_CONFIG",   "VT_ROOT",     "VT_LIB_DIR",
                                         "VT_SLIB_DIR", "VT_ADD_LIBS", "VT_THREAD_LEVEL"};
    struct vt_option_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(entry, "="), entry);
    for (size_t i = 0; i < VT_COUNT_OF(others); i++) {
        if (strcmp(name.text, others[i]) == 0)
            return;
    }
    const char *nearest = vt_option_is_tolerated(name.text) ? NULL : vt_option_suggest(name.text);
    if (!nearest)
        return;
    struct vt_option_name meant = vt_option_spell(nearest, VT_SPELL_VARIABLE);
    if (strcmp(meant.text, name.text) != 0)
        vt_settings_complain(settings, false,
                             "the variable %s is not an option and is ignored; did you mean %s?",
                             name.text, meant.text);
}

void vt_settings_read_variables(struct vt_settings *settings, char *const *environment)
{
    for (const struct vt_option *option = NULL; (option = vt_option_next(option));) {
        struct vt_option_name name = vt_option_spell(option->name, VT_SPELL_VARIABLE);
        const char *value = variable(environment, name.text);
        if (value)
            vt_settings_assign_text(settings, option, value, name.text);
    }
    for (char *const *entry = environment; *entry; entry++) {
        if (strncmp(*entry, "VT_", 3) == 0)
            warn_if_misspelt(settings, *entry);
    }
    const char *rules = variable(environment, VT_RULES_VARIABLE);
    char *lines = rules ? strdup(rules) : NULL;
    if (lines)
        read_lines(settings, lines, NULL);
    free(lines);
}

/* `words` are a flag and the arguments that follow it. */
static void read_flag(struct vt_settings *settings, struct vt_fields words)
{
    const char *flag = *words.next + strspn(*words.next, "-");
    const char *attached = strchr(flag, '=');
    struct vt_option_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(flag, "="), flag);
    const struct vt_option *option = find_directive(settings, name.text, COMMAND_LINE);
    if (!option)
        return;
    words.next++;
    if (attached || words.end - words.next == 1)
        vt_settings_assign_text(settings, option, attached ? attached + 1 : *words.next,
                                COMMAND_LINE);
    else
        vt_settings_assign(settings, option, words, COMMAND_LINE);
}

void vt_settings_read_arguments(struct vt_settings *settings, char *const *argv)
{
    bool inside = false;
    while (*argv) {
        char *const *end = argv + 1;
        if (strcmp(*argv, "--itc-args") == 0) {
            inside = settings->has_arguments = true;
        } else if (strcmp(*argv, "--itc-args-end") == 0) {
            inside = false;
        } else if (inside) {
            while (*end && strncmp(*end, "--", 2) != 0)
                end++;
            read_flag(settings, (struct vt_fields){argv, end});
        }
        argv = end;
    }
}

void vt_config_remove_arguments(int *argc, char **argv)
{
    int kept = 0;
    bool inside = false;
    for (int i = 0; i < *argc; i++) {
        inside |= argv[i] != NULL && strcmp(argv[i], "--itc-args") == 0;
        if (inside)
            inside = argv[i] == NULL || strcmp(argv[i], "--itc-args-end") != 0;
        else if (kept++ != i)
            argv[kept - 1] = argv[i];
    }
    if (kept < *argc) {
        argv[kept] = NULL;
        *argc = kept;
    }
}

static void read_own_arguments(struct vt_settings *settings)
{
    size_t size = 0;
    char *text = vt_file_read(VT_PROC_SELF("cmdline"), &size);
    char **argv = text ? calloc(size + 1, sizeof *argv) : NULL;
    if (argv) {
        for (size_t at = 0, count = 0; at < size; at += strlen(text + at) + 1)
            argv[count++] = text + at;
        vt_settings_read_arguments(settings, argv);
    }
    free((void *)argv);
    free(text);
}

void vt_settings_read_process(struct vt_settings *settings)
{
    if (environ) {
        const char *path = variable(environ, "VT_CONFIG");
        if (path)
            vt_settings_read_file(settings, path);
        vt_settings_read_variables(settings, environ);
    }
    read_own_arguments(settings);
}
