/* The options as the checker uses them. In MPI_Init every rank takes over rank 0's. */
#ifndef VT_CHECKER_ENGINE_OPTIONS_H
#define VT_CHECKER_ENGINE_OPTIONS_H

#include "checker/engine/text.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CHECKER_STACK_MAX_DEPTH = 48
};

/* Plain data, so that it can be broadcast. A limit of 0 means none. */
struct checker_options {
    uint64_t enabled;   /* becomes checker_enabled */
    uint64_t ruled_out; /* the checks that a CHECK rule switches off */
    uint64_t max_errors, max_reports, suppression_limit;
    uint64_t max_pending, max_requests, max_datatypes, max_objects, leak_report_size;
    double timeout, hold, deadlock_timeout, deadlock_warning; /* in seconds */
    int verbosity;
    int stack_skip, stack_depth;
    bool prints_repeats; /* the limit is the user's, so reports with the same stacks count */
    bool fail_on_warnings;
    bool print_suppressions;
    char json[PATH_MAX], junit[PATH_MAX]; /* absolute paths, or empty */
};

extern struct checker_options checker_options;

/* Fills checker_options and checker_enabled from this process's configuration. */
void checker_options_load(void);

/* Switches on the checks that need Valgrind, unless a rule forbids them. */
void checker_options_use_valgrind(void);

/* Whether this process runs under Valgrind. */
bool checker_under_valgrind(void);

/* What is wrong with the options and the suppression files, a line each. */
extern struct checker_text checker_options_complaints;

/* Prints that, and the CHECK rules that match no check. Call it on one rank. */
void checker_options_complain(void);

#endif
