#include "collector/sources/papi/papi.h"

#include "collector/core/callpath/sites.h"
#include "collector/core/events/counters.h"
#include "collector/core/source.h"
#include "collector/sources/os_counters/os_counters.h"
#include "collector/sources/papi/library.h"
#include "config/config.h"
#include "util/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#define CLASS "PERF_DATA"

enum {
    MOST_EVENTS = 32,
    MOST_COMPONENTS = 8
};

/* The events of one component. */
struct group {
    int component, count;
    char *names[MOST_EVENTS];
    int ids[MOST_EVENTS];
    bool is_sum[MOST_EVENTS]; /* an integer that accumulates */
    int trial;                /* the set in which they are tried at the start */
};

struct fault {
    char *name, *reason;
    bool may_be_the_programs;
};

struct counting {
    int set;
    long long left_out_since[MOST_EVENTS], unseen[MOST_EVENTS];
};

static const struct vt_papi_library *papi;
static struct group groups[MOST_COMPONENTS];
static int group_count;
static VT_ARRAY(struct fault) faults;
static int own_rank;

static VT_THREAD_LOCAL struct counting *own; /* one for each group */

static bool is_surely_papis(const char *name)
{
    return strncasecmp(name, "PAPI_", strlen("PAPI_")) == 0 || strstr(name, "::") != NULL;
}

static void add_fault(const char *name, const char *reason, bool may_be_the_programs)
{
    struct fault fault = {strdup(name), strdup(reason), may_be_the_programs};
    if (fault.name == NULL || fault.reason == NULL || !VT_ARRAY_PUSH(&faults, fault)) {
        free(fault.name);
        free(fault.reason);
    }
}

static bool has_seen(const char *name)
{
    for (int g = 0; g < group_count; g++) {
        for (int i = 0; i < groups[g].count; i++) {
            if (strcasecmp(groups[g].names[i], name) == 0)
                return true;
        }
    }
    for (size_t i = 0; i < faults.count; i++) {
        if (strcasecmp(faults.items[i].name, name) == 0)
            return true;
    }
    return false;
}

static const char *join_group(const char *name, const struct vt_papi_event *event)
{
    struct group *group = groups;
    while (group < groups + group_count && group->component != event->component)
        group++;
    if (group == groups + MOST_COMPONENTS || group->count == MOST_EVENTS)
        return "too many events";
    if (group->count == 0)
        *group = (struct group){.component = event->component, .trial = VT_PAPI_NO_SET};
    char *copy = strdup(name);
    const char *reason = copy ? papi->add(&group->trial, name) : strerror(ENOMEM);
    if (reason != NULL) {
        free(copy);
        if (group->count == 0)
            papi->destroy(&group->trial);
        return reason;
    }
    group->names[group->count] = copy;
    group->is_sum[group->count] = event->accumulates && !event->is_double;
    group->ids[group->count] = vt_counter_define(&(struct vt_counter){
        .class_name = CLASS,
        .name = name,
        .unit = event->unit,
        .format = event->is_double ? VT_COUNTER_DOUBLE : VT_COUNTER_INT64,
        .display = event->accumulates ? STF_COUNTER_RATE : STF_COUNTER_ABSOLUTE,
        .validity = event->accumulates ? STF_VALID_BEFORE : STF_VALID_SAMPLE});
    group_count += group->count++ == 0;
    return NULL;
}

static void add_event(const char *name)
{
    if (has_seen(name))
        return;
    struct vt_papi_event event;
    const char *reason = papi->describe(name, &event);
    if (reason != NULL)
        add_fault(name, reason, !is_surely_papis(name));
    else if (vt_counter_is_wanted(CLASS, name, false) && (reason = join_group(name, &event)))
        add_fault(name, reason, false);
}

static const char *preset_pattern;
static bool preset_found;

static void add_matching_preset(const char *name)
{
    if (!vt_pattern_match(preset_pattern, name))
        return;
    preset_found = true;
    add_event(name);
}

static void add_presets(const char *pattern)
{
    preset_pattern = pattern;
    preset_found = false;
    papi->each_preset(add_matching_preset);
    if (!preset_found && !has_seen(pattern))
        add_fault(pattern, "this machine has no such preset", false);
}

static bool is_switched_off_later(const vt_switch_rules *rules, size_t index)
{
    for (size_t i = index + 1; i < rules->count; i++) {
        if (!rules->items[i].on &&
            vt_pattern_match(rules->items[i].pattern, rules->items[index].pattern))
            return true;
    }
    return false;
}

static void follow_rule(const char *name)
{
    static const char *load_problem;
    if (strncasecmp(name, CLASS ":", strlen(CLASS ":")) == 0)
        name += strlen(CLASS ":");
    bool is_pattern = strpbrk(name, "*?[") != NULL;
    if ((is_pattern && !is_surely_papis(name)) || vt_os_counter_exists(name))
        return;
    if (papi == NULL && load_problem == NULL)
        load_problem = vt_papi_load(&papi);
    if (load_problem != NULL && !has_seen(name))
        add_fault(name, load_problem, !is_surely_papis(name));
    else if (load_problem == NULL && is_pattern && strstr(name, "::") == NULL)
        add_presets(name);
    else if (load_problem == NULL)
        add_event(name);
}

/* The kernel's counters, and the pages that they are read from, stay with the parent. */
static void stop_in_child(void)
{
    group_count = 0;
}

uint64_t vt_papi_faults(void)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < faults.count; i++) {
        if (!faults.items[i].may_be_the_programs)
            hash = vt_hash_text(vt_hash_text(hash, faults.items[i].name), faults.items[i].reason);
    }
    return hash;
}

static void start(const struct vt_process *process)
{
    own_rank = process->rank;
    for (size_t i = 0; process->reports_counter_faults && i < faults.count; i++) {
        if (!faults.items[i].may_be_the_programs)
            vt_log_warn("cannot count %s: %s", faults.items[i].name, faults.items[i].reason);
    }
}

/* A name that PAPI does not know may be that of a counter which the program defines. */
static void stop(enum stf_ending how)
{
    for (size_t i = 0; how == STF_END_FINALIZED && own_rank == 0 && i < faults.count; i++) {
        struct fault *fault = &faults.items[i];
        if (fault->may_be_the_programs && !vt_counter_rule_has_matched(fault->name))
            vt_log_warn(
                "COUNTER %s: this rank defined no such counter, and PAPI cannot count it: %s",
                fault->name, fault->reason);
    }
}

static void start_group(const struct group *group, int *set)
{
    static bool warned;
    const char *reason = NULL;
    *set = VT_PAPI_NO_SET;
    for (int i = 0; i < group->count && reason == NULL; i++)
        reason = papi->add(set, group->names[i]);
    if (reason == NULL && (reason = papi->start(*set)) == NULL)
        return;
    papi->destroy(set);
    if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        vt_log_warn("a thread cannot count %s%s: %s", group->names[0],
                    group->count > 1 ? " and the other events of its component" : "", reason);
}

/* PAPI's tables of event names are not safe to use from two threads at once. */
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;

static bool start_thread(void)
{
    own = calloc((size_t)group_count, sizeof *own);
    if (own == NULL)
        return false;
    pthread_mutex_lock(&setup_lock);
    for (int g = 0; g < group_count; g++)
        start_group(&groups[g], &own[g].set);
    pthread_mutex_unlock(&setup_lock);
    return true;
}

static bool read_group(int g, long long *values)
{
    return own[g].set != VT_PAPI_NO_SET && papi->read(own[g].set, values);
}

static void sample(struct vt_thread *thread)
{
    if (group_count == 0 || (own == NULL && !start_thread()))
        return;
    for (int g = 0; g < group_count; g++) {
        long long values[MOST_EVENTS];
        if (!read_group(g, values))
            continue;
        for (int i = 0; i < groups[g].count; i++)
            values[i] -= own[g].unseen[i];
        vt_counters_record(thread, groups[g].count, groups[g].ids, values);
    }
}

static void end_thread(void)
{
    if (own == NULL || group_count == 0)
        return;
    pthread_mutex_lock(&setup_lock);
    for (int g = 0; g < group_count; g++)
        papi->destroy(&own[g].set);
    papi->end_thread();
    pthread_mutex_unlock(&setup_lock);
    free(own);
    own = NULL;
}

static void leave_out(bool begins)
{
    int saved_errno = errno;
    for (int g = 0; own != NULL && g < group_count; g++) {
        long long values[MOST_EVENTS];
        bool is_read = read_group(g, begins ? own[g].left_out_since : values);
        for (int i = 0; !begins && is_read && i < groups[g].count; i++)
            own[g].unseen[i] += groups[g].is_sum[i] ? values[i] - own[g].left_out_since[i] : 0;
    }
    errno = saved_errno;
}

/* What goes wrong is kept until the rank is known. */
static void prepare(void)
{
    const vt_switch_rules *rules = &vt_config()->counters;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].on && !is_switched_off_later(rules, i))
            follow_rule(rules->items[i].pattern);
    }
    for (int g = 0; g < group_count; g++)
        papi->destroy(&groups[g].trial);
    if (group_count == 0)
        return;
    static const struct vt_thread_counters counters = {sample, end_thread};
    vt_counters_add_to_threads(&counters);
    vt_sites_around_lookup = leave_out;
    pthread_atfork(NULL, NULL, stop_in_child);
}

const struct vt_source vt_papi_source = {.prepare = prepare, .start = start, .stop = stop};
