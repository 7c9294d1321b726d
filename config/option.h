/* The option table, from which come the parser, the flags, the help and docs/options.md. */
#ifndef VT_CONFIG_OPTION_H
#define VT_CONFIG_OPTION_H

#include "config/config.h"

struct vt_option;

/* What is left of the fields that follow an option's name. */
struct vt_fields {
    char *const *next;
    char *const *end;
};

/* A type has either `parse` or `parse_rule`. Both may keep pointers into their input. */
struct vt_option_type {
    const char *argument; /* for help: "BYTES" */
    const char *expected; /* for errors: "a size such as 64KB" */
    const char *alone;    /* what the bare name means; NULL if it needs a value */
    bool is_text;         /* the value is one field, and a variable holds it unquoted */

    /* Stores the value in `field`. Stores nothing if `text` is not valid. */
    bool (*parse)(const struct vt_option *option, const char *text, void *field);

    /* Takes one rule off `fields`, of which there is at least one, and appends it to `list` unless
     * that is NULL. */
    bool (*parse_rule)(struct vt_fields *fields, void *list);

    /* Optional: why a valid first field will hardly do what was meant, or NULL. */
    const char *(*doubt)(const char *field);
};

extern const struct vt_option_type vt_type_switch, vt_type_number, vt_type_level, vt_type_bytes,
    vt_type_time, vt_type_file, vt_type_directory, vt_type_name, vt_type_format,
    vt_type_compression, vt_type_levels, vt_type_statistics, vt_type_signals, vt_type_windows;
extern const struct vt_option_type vt_type_switch_rule, vt_type_activity_rule, vt_type_state_rule,
    vt_type_symbol_rule, vt_type_cluster_rule, vt_type_process_rule, vt_type_group, vt_type_plugins,
    vt_type_libraries;

#define VT_NO_FIELD SIZE_MAX

/* An option acts unless it has `no_effect` or `unsupported`. */
struct vt_option {
    const char *name;
    const struct vt_option_type *type;
    size_t offset;        /* in struct vt_config, or VT_NO_FIELD */
    const char *fallback; /* the default, as a user would write it; NULL leaves the field zero */
    const char *help;
    const char *unset;     /* in words, a default that `fallback` does not tell in full */
    const char *no_effect; /* why it is accepted without effect */
    bool unsupported;      /* setting it warns that it does nothing */
    double min;            /* for numbers, sizes and times */
    double max;            /* 0: no limit */
};

struct vt_option_group {
    const char *title;
    const struct vt_option *options; /* a NULL name ends them */
};

extern const struct vt_option_group vt_option_groups[]; /* a NULL title ends them */

/* The option after `option`, the first after NULL, and NULL after the last. */
const struct vt_option *vt_option_next(const struct vt_option *option);

/* Any letter case, '_' for '-', and a leading "VT_" are accepted. NULL if there is none. */
const struct vt_option *vt_option_find(const char *name);

/* The name of the option that the unknown `name` most likely means, or NULL. */
const char *vt_option_suggest(const char *name);

/* Whether `name` is a directive of Intel's that sets nothing here and earns no warning. */
bool vt_option_is_tolerated(const char *name);

enum vt_spelling {
    VT_SPELL_VARIABLE, /* VT_LOGFILE_NAME */
    VT_SPELL_FLAG      /* logfile-name */
};

struct vt_option_name {
    char text[64];
};

struct vt_option_phrase {
    char text[160];
};

/* The values that `option` takes: "a whole number, at least 1". */
struct vt_option_phrase vt_option_expected(const struct vt_option *option);

struct vt_option_name vt_option_spell(const char *name, enum vt_spelling spelling);

#endif
