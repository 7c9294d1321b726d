/* The settings of a process: one field per option. docs/options.md describes them. */
#ifndef VT_CONFIG_CONFIG_H
#define VT_CONFIG_CONFIG_H

#include "config/rules.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum vt_logfile_format {
    VT_FORMAT_STF,
    VT_FORMAT_SINGLESTF,
    VT_FORMAT_ASCII
};

enum vt_compression {
    VT_COMPRESSION_BEST,
    VT_COMPRESSION_ZSTD,
    VT_COMPRESSION_ZLIB,
    VT_COMPRESSION_NONE
};

/* Texts are NULL while unset, sizes are in bytes and times in seconds. */
struct vt_config {
    /* The trace */
    const char *logfile_name;
    const char *logfile_prefix;
    enum vt_logfile_format logfile_format;
    bool logfile_overwrite;
    int64_t logfile_min_free;
    const char *protofile_name;
    const char *current_dir;
    const char *progname;
    enum vt_compression compression;
    bool compress_raw_data; /* COMPRESS-TRACE too */
    int64_t stf_procs_per_file;
    bool stf_use_hw_structure;
    bool extended_vtf;
    bool environment;
    int64_t verbose;
    int64_t config_rank;

    /* Memory */
    int64_t mem_blocksize;
    int64_t mem_maxblocks;
    int64_t mem_info;
    bool autoflush;
    bool mem_overwrite;
    const char *flush_prefix;
    bool flush_pid;

    /* What is recorded */
    vt_state_rules states;      /* ACTIVITY, STATE and SYMBOL */
    vt_process_rules processes; /* CLUSTER and PROCESS */
    const char *time_windows;   /* for vt_windows_next() */
    bool start_paused;
    bool statistics;
    struct vt_pctrace pctrace;
    bool demangle;
    bool python_lines;
    int64_t detailed_states;
    bool enter_usercode;
    vt_switch_rules counters;
    double os_counter_delay;
    vt_word_lists groups;  /* each list: the name, then names or triplets */
    vt_word_lists plugins; /* each list: one or more libraries */

    /* GPU work and instrumented functions */
    bool cuda;
    const char *cupti_library;
    bool throttle;
    int64_t throttle_calls;
    double throttle_time;
    vt_word_lists libraries; /* each list: libraries, then patterns of functions */
    bool usage;
    bool fingerprints;
    bool sample;
    double sample_period;

    /* Clocks */
    const char *timer;
    int64_t timer_skip;
    double sync_max_duration;
    int64_t sync_max_messages;
    double sync_period;
    bool synced_cluster;
    bool synced_host;
    const char *contact_address;
    bool follow_spawn;

    /* Runs that fail */
    const char *stopfile_name;
    const char *handle_signals; /* for vt_triplets_contain(); "" is none */
    bool altstack;
    double deadlock_timeout;
    double deadlock_warning;

    /* The checker */
    vt_switch_rules checks;
    int64_t check_max_errors;
    int64_t check_max_reports;
    int64_t check_suppression_limit;
    double check_timeout;
    double check_hold;
    int64_t check_max_pending;
    int64_t check_max_requests;
    int64_t check_max_datatypes;
    int64_t check_max_objects;
    int64_t check_leak_report_size;
    bool check_tracing;
    bool check_fail_on_warnings;
    bool check_strict;
    const char *check_json;
    const char *check_junit;
    const char *check_suppressions; /* files, separated by colons */
    bool check_print_suppressions;
};

/* The process-wide settings. The first call loads them from the defaults, the file VT_CONFIG, VT_*
 * variables and the program's --itc-args, later ones winning. Thread-safe; prints nothing; keeps
 * errno; never NULL. */
const struct vt_config *vt_config(void);

/* Whether the process was started with --itc-args. */
bool vt_config_has_arguments(void);

/* Takes --itc-args and all up to --itc-args-end out of the program's arguments. Writes nothing if
 * there is none. */
void vt_config_remove_arguments(int *argc, char **argv);

/* The file VT_CONFIG. `path` is NULL if there is none, and `text` if it cannot be read. */
struct vt_config_file {
    const char *path, *text;
};
struct vt_config_file vt_config_file(void);

/* Once, in a process that has no file: takes another's. Earlier results of vt_config() stay valid
 * and unchanged. Returns the names of the options for which it is too late, or "". */
const char *vt_config_adopt_file(int rank, const char *path, const char *text);

/* Prints what was wrong with the settings, at the first call only. Call it on one rank. */
void vt_config_report(void);

/* Prints each setting that the user gave, with its source. */
void vt_config_log_given(void);

/* Whether the user gave the option `name` ("PCTRACE") a valid value. */
bool vt_config_is_set(const char *name);

/* Whether the user gave the numeric option `name` a value other than its default. */
bool vt_config_is_changed(const char *name);

/* What the last matching CHECK rule says, or `fallback` if none matches. */
bool vt_config_check_enabled(const char *check_name, bool fallback);

/* Writes every option with its value and source, in the syntax of a configuration file.
 * Returns 0, or -1 if `out` has an error. */
int vt_config_write_protocol(FILE *out);

#endif
