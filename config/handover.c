/* A process that cannot read the configuration file gets its text from CONFIG-RANK, in MPI_Init.
 * By then it is running, so only some options can still change. */
#include "config/scan.h"
#include "config/settings.h"

#include <string.h>

/* The options that nothing depends on before the trace is opened, or whose users look again. */
static const char *const late_options[] = {
    "LOGFILE-*",     "PROTOFILE-NAME", "CURRENT-DIR", "PROGNAME", "COMPRESS*",
    "STF-*",         "EXTENDED-VTF",   "ENVIRONMENT", "VERBOSE",  "AUTOFLUSH",
    "MEM-MAXBLOCKS", "MEM-OVERWRITE",  "MEM-INFO",    "FLUSH-*",  "ACTIVITY",
    "STATE",         "SYMBOL",         "CLUSTER",     "PROCESS",  "TIME-WINDOWS",
    "START-PAUSED",  "STATISTICS",     "PCTRACE*",    "DEMANGLE", "SYNC*",
    "STOPFILE-NAME", "CONFIG-RANK",
};

static bool is_late(const struct vt_option *option, int rank)
{
    /* All ranks of the checker use the options of rank 0. */
    if (vt_pattern_match("CHECK*", option->name) || vt_pattern_match("DEADLOCK-*", option->name))
        return rank != 0 && strcmp(option->name, "CHECK-TRACING") != 0;
    for (size_t i = 0; i < VT_COUNT_OF(late_options); i++) {
        if (vt_pattern_match(late_options[i], option->name))
            return true;
    }
    return option->no_effect != NULL;
}

static void repeat(struct vt_settings *settings, const struct vt_assignment *assignment)
{
    vt_settings_assign_text(settings, assignment->option, assignment->value, assignment->source);
}

/* Whether leaving out an assignment of the file makes a difference. */
static bool is_missed(const struct vt_assignment *assignment, const struct vt_settings *own)
{
    const struct vt_option *option = assignment->option;
    return option->type->parse_rule ||
           !(vt_settings_last(own, option) ||
             (option->fallback && vt_same_word(option->fallback, assignment->value)));
}

static void copy_problems(struct vt_settings *to, const struct vt_settings *from, size_t first)
{
    for (size_t i = first; i < from->problems.count; i++)
        vt_settings_complain(to, from->problems.items[i].is_fault, "%s",
                             from->problems.items[i].text);
}

void vt_settings_take_over(struct vt_settings *settings, const struct vt_settings *own, int rank,
                           const char *path, const char *text, char missed[VT_MISSED_SIZE])
{
    struct vt_settings file;
    vt_settings_init(&file);
    vt_settings_read_text(&file, path, text);
    vt_settings_init(settings);
    settings->has_arguments = own->has_arguments;
    missed[0] = '\0';
    for (size_t i = 0; i < file.assignments.count; i++) {
        const struct vt_assignment *assignment = &file.assignments.items[i];
        size_t used = strlen(missed);
        if (is_late(assignment->option, rank))
            repeat(settings, assignment);
        else if (assignment == vt_settings_last(&file, assignment->option) &&
                 is_missed(assignment, own))
            snprintf(missed + used, VT_MISSED_SIZE - used, "%s%s", used > 0 ? ", " : "",
                     assignment->option->name);
    }
    for (size_t i = 0; i < own->assignments.count; i++)
        repeat(settings, &own->assignments.items[i]);

    settings->problems.count = 0;
    copy_problems(settings, &file, 0);
    copy_problems(settings, own, own->file_path != NULL); /* but not that the file is unreadable */
    vt_settings_free(&file);
}
