#include "collector/sources/papi/papi.h"

#include "collector/core/events/counters.h"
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
    long long looked_away_at[MOST_EVENTS], unseen[MOST_EVENTS];
};

static const struct vt_papi_library *papi;
static struct group groups[MOST_COMPONENTS];
static int group_count;
static VT_ARRAY(struct fault) faults;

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
    if ((is_pattern && !is_surely_papis(name)) || vt_system_counter_exists(name))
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

void vt_papi_start(void)
{
    const vt_switch_rules *rules = &vt_config()->counters;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].on && !is_switched_off_later(rules, i))
            follow_rule(rules->items[i].pattern);
    }
    for (int g = 0; g < group_count; g++)
        papi->destroy(&groups[g].trial);
    if (group_count > 0)
        pthread_atfork(NULL, NULL, stop_in_child);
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

void vt_papi_report(void)
{
    for (size_t i = 0; i < faults.count; i++) {
        if (!faults.items[i].may_be_the_programs)
            vt_log_warn("cannot count %s: %s", faults.items[i].name, faults.items[i].reason);
    }
}

void vt_papi_report_unknown(void)
{
    for (size_t i = 0; i < faults.count; i++) {
        struct fault *fault = &faults.items[i];
        if (fault->may_be_the_programs && !vt_counter_rule_has_matched(fault->name))
            vt_log_warn(
                "COUNTER %s: this rank defined no such counter, and PAPI cannot count it: %s",
                fault->name, fault->reason);
    }
}

bool vt_papi_is_counting(void)
{
    return group_count > 0;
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

void vt_papi_sample(struct vt_thread *thread)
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

void vt_papi_end_thread(void)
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

void vt_papi_look_away(void)
{
    int saved_errno = errno;
    for (int g = 0; own != NULL && g < group_count; g++)
        read_group(g, own[g].looked_away_at);
    errno = saved_errno;
}

void vt_papi_look_back(void)
{
    int saved_errno = errno;
    for (int g = 0; own != NULL && g < group_count; g++) {
        long long values[MOST_EVENTS];
        int count = read_group(g, values) ? groups[g].count : 0;
        for (int i = 0; i < count; i++)
            own[g].unseen[i] += groups[g].is_sum[i] ? values[i] - own[g].looked_away_at[i] : 0;
    }
    errno = saved_errno;
}
