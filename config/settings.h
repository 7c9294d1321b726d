/* A configuration together with where each value came from and what was wrong on the way.
 * Nothing here prints. Without memory, a setting is lost and the rest stays valid. */
#ifndef VT_CONFIG_SETTINGS_H
#define VT_CONFIG_SETTINGS_H

#include "config/option.h"
#include "util/compiler.h"

/* Rules from the flags of `veritrace record`, as lines of a file. A variable per option could not
 * keep their order. */
#define VT_RULES_VARIABLE "VERITRACE_RULES"

/* One accepted value, or one rule. */
struct vt_assignment {
    const struct vt_option *option;
    const char *value;  /* as a file would hold it */
    const char *source; /* "run.conf:3", "VT_VERBOSE" or "command line" */
};

struct vt_problem {
    const char *text;
    bool is_fault; /* false if the input is valid but may not do what the user hopes */
};

struct vt_settings {
    struct vt_config config;
    VT_ARRAY(struct vt_assignment) assignments; /* in the order they took effect */
    VT_ARRAY(struct vt_problem) problems;
    const char *file_path; /* or NULL */
    const char *file_text; /* NULL if it could not be read; the first problem then says so */
    bool has_arguments;    /* --itc-args was seen */
    VT_ARRAY(void *) owned;
};

/* Sets the defaults. */
void vt_settings_init(struct vt_settings *settings);
void vt_settings_free(struct vt_settings *settings);

/* The latest assignment to `option`, or NULL. */
const struct vt_assignment *vt_settings_last(const struct vt_settings *settings,
                                             const struct vt_option *option);

/* Gives `option` the value in `fields`, which are copied. A bad value changes nothing but
 * `problems`. */
bool vt_settings_assign(struct vt_settings *settings, const struct vt_option *option,
                        struct vt_fields fields, const char *source);

/* The same for a value in one piece, as a variable or a flag holds it. */
bool vt_settings_assign_text(struct vt_settings *settings, const struct vt_option *option,
                             const char *text, const char *source);

void vt_settings_complain(struct vt_settings *settings, bool is_fault, const char *format, ...)
    VT_PRINTF(3, 4);

/* Frees `memory` along with the settings. Returns it, or NULL if it was freed at once. */
void *vt_settings_own(struct vt_settings *settings, void *memory);

/* The sources, in sources.c. */
void vt_settings_read_file(struct vt_settings *settings, const char *path);
void vt_settings_read_text(struct vt_settings *settings, const char *path, const char *text);
void vt_settings_read_variables(struct vt_settings *settings, char *const *environment);
/* Reads what stands between --itc-args and --itc-args-end. */
void vt_settings_read_arguments(struct vt_settings *settings, char *const *argv);
/* All three, as this process was given them. */
void vt_settings_read_process(struct vt_settings *settings);

enum {
    VT_MISSED_SIZE = 512
};

/* Makes `settings` those of a running process, `own`, on top of a file that it could not read
 * itself. `missed` lists the options in the file for which it is too late. */
void vt_settings_take_over(struct vt_settings *settings, const struct vt_settings *own, int rank,
                           const char *path, const char *text, char missed[VT_MISSED_SIZE]);

/* Writes a configuration file that reproduces `settings`. */
void vt_settings_write(const struct vt_settings *settings, FILE *out);

#endif
