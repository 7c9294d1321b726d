#include "checker/engine/options.h"

#include "checker/engine/checks.h"
#include "collector/core/files/name_pattern.h"
#include "config/config.h"
#include "util/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define RUNNING_ON_VALGRIND 0
#endif

struct checker_options checker_options;

struct checker_text checker_options_complaints;

bool checker_under_valgrind(void)
{
    return RUNNING_ON_VALGRIND;
}

static void enable(enum checker_preset preset)
{
    for (int check = 0; check < CHECKER_CHECK_COUNT; check++) {
        enum checker_preset its = checker_checks[check].preset;
        if ((its == preset || (its == CHECKER_VALGRIND_OR_STRICT && preset != CHECKER_ALWAYS)) &&
            vt_config_check_enabled(checker_checks[check].name,
                                    preset != CHECKER_STRICT || vt_config()->check_strict))
            checker_options.enabled |= CHECKER_BIT(check);
        if (!vt_config_check_enabled(checker_checks[check].name, true))
            checker_options.ruled_out |= CHECKER_BIT(check);
    }
    checker_enabled = checker_options.enabled;
}

void checker_options_use_valgrind(void)
{
    enable(CHECKER_VALGRIND);
}

/* The program may change its directory before the file is written. */
static void set_output(char path[PATH_MAX], const char *pattern)
{
    char *name = pattern ? vt_name_expand(pattern) : NULL;
    if (!name)
        return;
    char folder[PATH_MAX];
    const char *base = vt_config()->current_dir;
    struct checker_text full = {0};
    if (*name != '/' && (!base || *base != '/') && getcwd(folder, sizeof folder))
        checker_text_printf(&full, "%s/", folder);
    if (*name != '/' && base)
        checker_text_printf(&full, "%s/", base);
    checker_text_printf(&full, "%s", name);
    if (full.size < PATH_MAX)
        memcpy(path, checker_text_string(&full), full.size + 1);
    else
        checker_text_printf(&checker_options_complaints,
                            "the path of %s is too long; it is not written\n", name);
    checker_text_free(&full);
    free(name);
}

void checker_options_load(void)
{
    const struct vt_config *config = vt_config();
    struct checker_options *options = &checker_options;
    options->max_errors = (uint64_t)config->check_max_errors;
    options->max_reports = (uint64_t)config->check_max_reports;
    options->suppression_limit = (uint64_t)config->check_suppression_limit;
    options->prints_repeats = vt_config_is_changed("CHECK-SUPPRESSION-LIMIT");
    options->max_pending = (uint64_t)config->check_max_pending;
    options->max_requests = (uint64_t)config->check_max_requests;
    options->max_datatypes = (uint64_t)config->check_max_datatypes;
    options->max_objects = (uint64_t)config->check_max_objects;
    options->leak_report_size = (uint64_t)config->check_leak_report_size;
    options->timeout = config->check_timeout;
    options->hold = config->check_hold;
    options->deadlock_timeout = vt_config_is_set("DEADLOCK-TIMEOUT") ? config->deadlock_timeout : 0;
    options->deadlock_warning = config->deadlock_warning;
    options->verbosity = config->verbose < INT_MAX ? (int)config->verbose : INT_MAX;
    options->fail_on_warnings = config->check_fail_on_warnings;
    options->print_suppressions = config->check_print_suppressions;
    options->stack_skip = config->pctrace.levels.skip;
    options->stack_depth = MIN(config->pctrace.levels.depth, CHECKER_STACK_MAX_DEPTH);
    set_output(options->json, config->check_json);
    set_output(options->junit, config->check_junit);

    enable(CHECKER_ALWAYS);
    enable(CHECKER_STRICT);
}

void checker_options_complain(void)
{
    const vt_switch_rules *rules = &vt_config()->checks;
    for (size_t i = 0; i < rules->count; i++) {
        if (checker_checks_matching(rules->items[i].pattern) == 0)
            vt_log_warn("CHECK %s matches no check; * stops at a colon, ** does not",
                        rules->items[i].pattern);
    }
    for (char *rest = checker_options_complaints.data; rest && *rest;)
        vt_log_warn("%s", strsep(&rest, "\n"));
    checker_text_free(&checker_options_complaints);
}
