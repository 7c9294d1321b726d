#include "tools/option_flags.h"

#include "config/scan.h"

#include <stdlib.h>
#include <string.h>

#define SOURCE "command line"

static struct vt_settings taken;

/* How many assignments `text` makes for `option`; 0 if it is not valid. */
static size_t try_value(const struct vt_option *option, const char *text)
{
    struct vt_settings trial = {0};
    vt_settings_assign_text(&trial, option, text, SOURCE);
    size_t count = trial.assignments.count;
    vt_settings_free(&trial);
    return count;
}

/* Whether `word`, after a flag that may stand alone, is its value rather than the program. */
static bool is_value(const struct vt_option *option, const char *word)
{
    return word && (word[strspn(word, "0123456789:")] == '\0' || try_value(option, word) > 0);
}

static bool is_rule_word(const char *word)
{
    static const char *const keywords[] = {"fold", "unfold", "discard"};
    bool on = false;
    struct vt_levels levels;
    for (size_t i = 0; i < VT_COUNT_OF(keywords); i++) {
        if (vt_same_word(word, keywords[i]))
            return true;
    }
    /* true(1), false(1) and yes(1) are programs */
    return (vt_scan_switch(word, &on) && strchr("oOnN", *word)) || vt_scan_levels(word, &levels);
}

/* Lets a rule run on into the following words, as in `--symbol MPI_Send off`. Returns their number.
 */
static int extend_rule(const struct vt_option *option, char **words, char **value)
{
    int count = 0;
    for (; words[count] && is_rule_word(words[count]); count++) {
        char *longer = NULL;
        if (asprintf(&longer, "%s %s", *value, words[count]) < 0 ||
            !vt_settings_own(&taken, longer) || try_value(option, longer) == 0)
            break;
        *value = longer;
    }
    return count;
}

int option_flags_take(char **words)
{
    struct vt_option_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(words[0], "="), words[0]);
    const struct vt_option *option = name.text[1] == '-' ? vt_option_find(name.text + 2) : NULL;
    if (!option)
        return 0;

    char *value = strchr(words[0], '=');
    int used = 1;
    if (value) {
        value++;
    } else if (option->type->alone && !is_value(option, words[1])) {
        value = "";
    } else if (words[1] && strncmp(words[1], "--", 2) != 0) {
        value = words[used++];
        if (option->type->parse_rule)
            used += extend_rule(option, words + used, &value);
    } else {
        command_error("%s needs a value: %s", name.text, vt_option_expected(option).text);
        return -1;
    }
    if (!vt_settings_assign_text(&taken, option, value, SOURCE)) {
        command_error("%s takes %s, not '%s'", name.text, vt_option_expected(option).text, value);
        return -1;
    }
    return used;
}

void option_flags_list(void (*visit)(const struct flag *flag, void *context), void *context)
{
    for (const struct vt_option *option = NULL; (option = vt_option_next(option));) {
        char help[512];
        snprintf(help, sizeof help, "%s%s%s Default: %s.", option->help,
                 option->unsupported ? " Not supported yet." : "",
                 option->no_effect ? " Accepted without effect." : "",
                 option->unset ? option->unset : option->fallback);
        struct vt_option_name name = vt_option_spell(option->name, VT_SPELL_FLAG);
        visit(&(struct flag){name.text, 0, option->type->argument, help}, context);
    }
}

void option_flags_apply(struct vt_settings *settings)
{
    for (size_t i = 0; i < taken.assignments.count; i++) {
        const struct vt_assignment *given = &taken.assignments.items[i];
        vt_settings_assign_text(settings, given->option, given->value, SOURCE);
    }
}

static bool export_rule(const struct vt_assignment *rule)
{
    const char *earlier = getenv(VT_RULES_VARIABLE);
    char *lines = NULL;
    if (asprintf(&lines, "%s%s%s %s", earlier ? earlier : "", earlier ? "\n" : "",
                 rule->option->name, rule->value) < 0)
        return false;
    int status = setenv(VT_RULES_VARIABLE, lines, 1);
    free(lines);
    return status == 0;
}

bool option_flags_export(void)
{
    for (size_t i = 0; i < taken.assignments.count; i++) {
        const struct vt_assignment *given = &taken.assignments.items[i];
        struct vt_option_name name = vt_option_spell(given->option->name, VT_SPELL_VARIABLE);
        if (given->option->type->parse_rule ? !export_rule(given)
                                            : setenv(name.text, given->value, 1) != 0)
            return false;
    }
    return true;
}
