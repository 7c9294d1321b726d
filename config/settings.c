#include "config/settings.h"

#include "config/scan.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Room for a value of any type. */
union any_value {
    int64_t number;
    double seconds;
    const char *text;
    struct vt_levels levels;
};

static void *field_of(struct vt_settings *settings, const struct vt_option *option)
{
    return option->offset == VT_NO_FIELD ? NULL : (char *)&settings->config + option->offset;
}

void vt_settings_init(struct vt_settings *settings)
{
    *settings = (struct vt_settings){0};
    for (const struct vt_option *option = NULL; (option = vt_option_next(option));) {
        if (option->fallback && field_of(settings, option))
            option->type->parse(option, option->fallback, field_of(settings, option));
    }
}

void vt_settings_free(struct vt_settings *settings)
{
    for (const struct vt_option *option = NULL; (option = vt_option_next(option));) {
        void **items = field_of(settings, option); /* the first member of every rule list */
        if (items && option->type->parse_rule) {
            free(*items);
            *items = NULL;
        }
    }
    for (size_t i = 0; i < settings->owned.count; i++)
        free(settings->owned.items[i]);
    free((void *)settings->owned.items);
    free(settings->assignments.items);
    free(settings->problems.items);
    *settings = (struct vt_settings){0};
}

void *vt_settings_own(struct vt_settings *settings, void *memory)
{
    if (memory && VT_ARRAY_PUSH(&settings->owned, memory))
        return memory;
    free(memory);
    return NULL;
}

void vt_settings_complain(struct vt_settings *settings, bool is_fault, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ')
            *c = '?';
    }
    struct vt_problem problem = {vt_settings_own(settings, strdup(line)), is_fault};
    if (problem.text)
        (void)VT_ARRAY_PUSH(&settings->problems, problem);
}

const struct vt_assignment *vt_settings_last(const struct vt_settings *settings,
                                             const struct vt_option *option)
{
    for (size_t i = settings->assignments.count; i > 0; i--) {
        if (settings->assignments.items[i - 1].option == option)
            return &settings->assignments.items[i - 1];
    }
    return NULL;
}

/* The fields with spaces between them, quoted where needed if `quote` is set. */
static const char *join(struct vt_settings *settings, struct vt_fields fields, bool quote)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return "";
    for (char *const *field = fields.next; field < fields.end; field++) {
        if (field > fields.next)
            fputc(' ', out);
        if (quote)
            vt_write_field(out, *field);
        else
            fputs(*field, out);
    }
    fclose(out);
    return vt_settings_own(settings, text) ? text : "";
}

/* A lasting copy of `fields`; empty without memory. */
static struct vt_fields copy_fields(struct vt_settings *settings, struct vt_fields fields)
{
    size_t count = (size_t)(fields.end - fields.next);
    char **copy = vt_settings_own(settings, calloc(count + 1, sizeof *copy));
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = vt_settings_own(settings, strdup(fields.next[i]));
        if (!copy[i])
            copy = NULL;
    }
    return (struct vt_fields){copy, copy ? copy + count : NULL};
}

static void note(struct vt_settings *settings, const struct vt_option *option, const char *value,
                 const char *source)
{
    struct vt_assignment assignment = {option, value, vt_settings_own(settings, strdup(source))};
    if (assignment.source)
        (void)VT_ARRAY_PUSH(&settings->assignments, assignment);
}

static void voice_doubt(struct vt_settings *settings, const struct vt_option *option,
                        const char *field, const char *source)
{
    const char *doubt = option->type->doubt ? option->type->doubt(field) : NULL;
    if (doubt)
        vt_settings_complain(settings, false, "%s: %s '%.100s' %s", source, option->name, field,
                             doubt);
}

/* A lone word after another rule is a misspelt end of that rule rather than a rule of its own. */
static bool are_rules(const struct vt_option_type *type, struct vt_fields fields)
{
    do {
        if (fields.next == fields.end || !type->parse_rule(&fields, NULL))
            return false;
    } while (fields.end - fields.next > 1);
    return fields.next == fields.end;
}

static bool assign_rules(struct vt_settings *settings, const struct vt_option *option,
                         struct vt_fields fields, const char *source)
{
    if (!are_rules(option->type, fields))
        return false;
    fields = copy_fields(settings, fields);
    while (fields.next != fields.end) {
        char *const *first = fields.next;
        if (!option->type->parse_rule(&fields, field_of(settings, option)))
            return false;
        note(settings, option, join(settings, (struct vt_fields){first, fields.next}, true),
             source);
        voice_doubt(settings, option, *first, source);
    }
    return true;
}

static bool assign_value(struct vt_settings *settings, const struct vt_option *option,
                         struct vt_fields fields, const char *source)
{
    const struct vt_option_type *type = option->type;
    bool is_alone = fields.next == fields.end;
    if (is_alone ? !type->alone : type->is_text && fields.end - fields.next > 1)
        return false;
    union any_value unused;
    void *field = field_of(settings, option);
    if (!type->parse(option, is_alone ? type->alone : join(settings, fields, false),
                     field ? field : &unused))
        return false;
    note(settings, option, is_alone ? type->alone : join(settings, fields, true), source);
    if (!is_alone)
        voice_doubt(settings, option, *fields.next, source);
    return true;
}

static void reject(struct vt_settings *settings, const struct vt_option *option, const char *given,
                   const char *source)
{
    char found[128] = "but has no value";
    if (*given)
        snprintf(found, sizeof found, "not '%.100s'", given);

    char outcome[128] = "the rule is ignored";
    const struct vt_assignment *earlier = vt_settings_last(settings, option);
    if (!option->type->parse_rule && earlier)
        snprintf(outcome, sizeof outcome, "keeping %.100s", earlier->value);
    else if (!option->type->parse_rule)
        snprintf(outcome, sizeof outcome, "using the default (%s)",
                 option->unset ? option->unset : option->fallback);

    vt_settings_complain(settings, true, "%s: %s expects %s, %s; %s", source, option->name,
                         vt_option_expected(option).text, found, outcome);
}

/* Whether the field of `option` holds its default, as after replaying a protocol file. */
static bool has_default(struct vt_settings *settings, const struct vt_option *option)
{
    struct vt_settings defaults;
    vt_settings_init(&defaults);
    union any_value *own = field_of(settings, option);
    if (!option->fallback || !own)
        return false;
    size_t size = option->type == &vt_type_switch || option->type == &vt_type_statistics
                      ? sizeof(bool)
                      : sizeof(int64_t);
    return memcmp(own, field_of(&defaults, option), size) == 0;
}

bool vt_settings_assign(struct vt_settings *settings, const struct vt_option *option,
                        struct vt_fields fields, const char *source)
{
    bool is_first = vt_settings_last(settings, option) == NULL;
    if (!(option->type->parse_rule ? assign_rules : assign_value)(settings, option, fields,
                                                                  source)) {
        reject(settings, option, join(settings, fields, false), source);
        return false;
    }
    if (option->unsupported && (is_first || option->type->parse) && !has_default(settings, option))
        vt_settings_complain(settings, false, "%s: %s is not supported yet and does nothing",
                             source, option->name);
    return true;
}

bool vt_settings_assign_text(struct vt_settings *settings, const struct vt_option *option,
                             const char *text, const char *source)
{
    char *line = vt_settings_own(settings, strdup(text));
    char **fields = vt_settings_own(settings, calloc(strlen(text) / 2 + 1, sizeof *fields));
    if (!line || !fields)
        return false;
    int count = 1;
    if (option->type->is_text && *text != '"')
        fields[0] = line;
    else
        count = vt_split_fields(line, fields);
    if (count < 0) {
        vt_settings_complain(settings, true, "%s: a quote is not closed; %s is ignored", source,
                             option->name);
        return false;
    }
    return vt_settings_assign(settings, option, (struct vt_fields){fields, fields + count}, source);
}
