#include "collector/core/events/control.h"

#include "collector/core/events/filter.h"
#include "collector/core/events/record.h"
#include "collector/core/streams/names.h"
#include "config/config.h"
#include "util/clock.h"
#include "util/inexact.h"
#include "util/log.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>

static _Atomic enum vt_process_mode mode = VT_PROCESS_ON;
static atomic_bool starts_paused, counting, has_windows;
static double started; /* on the monotonic clock */
static struct vt_place place = {.node = -1};

/* A thread's own choice holds until the next one that is made for all. */
static atomic_uint choices_for_all;
static atomic_bool all_paused;
static VT_THREAD_LOCAL struct {
    bool made, paused;
    unsigned after_choice;
} own_choice;

/* The latest choices of any thread, for records that are written after their time. */
enum {
    REMEMBERED_CHOICES = 1024
};
static struct {
    _Atomic double seconds;
    atomic_bool paused;
} choices[REMEMBERED_CHOICES];
static atomic_size_t choice_count;

static void choose(bool paused)
{
    own_choice.made = true;
    own_choice.paused = paused;
    own_choice.after_choice = choices_for_all;
}

static void announce(bool paused)
{
    VT_HIDE_INEXACT();
    size_t slot = choice_count++ % REMEMBERED_CHOICES;
    choices[slot].seconds = vt_clock_seconds();
    choices[slot].paused = paused;
    if (paused)
        vt_filter_start();
    vt_filter_follow_state();
}

void vt_trace_pause(void)
{
    choose(true);
    announce(true);
}

void vt_trace_resume(void)
{
    choose(false);
    announce(false);
}

void vt_trace_set_all_paused(bool paused)
{
    all_paused = paused;
    choices_for_all++;
    announce(paused);
}

static bool is_paused(void)
{
    if (own_choice.made && own_choice.after_choice == choices_for_all)
        return own_choice.paused;
    if (choices_for_all > 0)
        return all_paused;
    return mode == VT_PROCESS_OFF || starts_paused;
}

enum vt_trace_state vt_trace_state(void)
{
    if (mode == VT_PROCESS_NO || mode == VT_PROCESS_DISCARD)
        return VT_TRACE_DISABLED;
    return is_paused() ? VT_TRACE_PAUSED : VT_TRACE_RECORDING;
}

/* Anything that says when or where to record asks for events too. */
static bool wants_only_statistics(const struct vt_config *config)
{
    return config->statistics && config->processes.count == 0 && !config->start_paused &&
           config->time_windows == NULL;
}

const char *vt_trace_pause_cause(void)
{
    if (wants_only_statistics(vt_config()))
        return "STATISTICS";
    return mode == VT_PROCESS_ON ? "recording was paused" : "PROCESS or CLUSTER";
}

bool vt_trace_shows(uint32_t function)
{
    return vt_names_judge(function, 0, NULL).shown;
}

bool vt_trace_is_in_window(void)
{
    static VT_THREAD_LOCAL struct {
        bool inside;
        double until; /* the next edge of any window */
    } known;
    if (VT_LIKELY(!has_windows))
        return true;
    VT_HIDE_INEXACT();
    double now = vt_clock_seconds() - started;
    if (VT_LIKELY(now < known.until))
        return known.inside;
    int saved_errno = errno;
    known.inside = false;
    known.until = INFINITY;
    double from;
    double to;
    for (const char *text = vt_config()->time_windows; vt_windows_next(&text, &from, &to);) {
        known.inside |= now >= from && now < to;
        if (now < to)
            known.until = fmin(known.until, now < from ? from : to);
    }
    errno = saved_errno;
    return known.inside;
}

bool vt_trace_records_now(void)
{
    return vt_trace_state() == VT_TRACE_RECORDING && vt_trace_is_in_window();
}

static bool was_paused(double seconds)
{
    size_t count = choice_count;
    for (size_t back = 1; back <= count; back++) {
        size_t slot = (count - back) % REMEMBERED_CHOICES;
        if (choices[slot].seconds <= seconds || back == REMEMBERED_CHOICES)
            return choices[slot].paused;
    }
    return mode == VT_PROCESS_OFF || starts_paused;
}

bool vt_trace_recorded_at(double seconds)
{
    bool inside = !has_windows;
    double from;
    double to;
    for (const char *text = vt_config()->time_windows;
         !inside && vt_windows_next(&text, &from, &to);)
        inside = seconds - started >= from && seconds - started < to;
    return inside && !was_paused(seconds);
}

bool vt_trace_keeps_statistics(void)
{
    return mode == VT_PROCESS_DISCARD || (vt_config()->statistics && mode != VT_PROCESS_NO);
}

bool vt_trace_may_keep_statistics(void)
{
    return counting;
}

static bool may_exclude_processes(const vt_process_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].mode != VT_PROCESS_ON)
            return true;
    }
    return false;
}

/* A plain `on`, such as that of ACTIVITY SYSTEM, is not worth the filter's cost on every record. */
static bool may_change_records(const vt_state_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct vt_state_effect *effect = &rules->items[i].effect;
        if (effect->visibility != VT_SHOWN || effect->folding != VT_FOLDING_UNCHANGED)
            return true;
    }
    return false;
}

static void apply_settings(void)
{
    const struct vt_config *config = vt_config();
    vt_names_reconsider();
    starts_paused = config->start_paused;
    has_windows = config->time_windows != NULL;
    if (wants_only_statistics(config))
        mode = VT_PROCESS_DISCARD;
    else if (place.rank_count > 0)
        mode = vt_process_rules_decide(&config->processes, place);
    bool unsure = place.rank_count == 0 && may_exclude_processes(&config->processes);
    counting = unsure || vt_trace_keeps_statistics();
    vt_call_levels = vt_event_levels = config->pctrace.levels;
    if (config->pctrace.is_automatic)
        vt_event_levels.depth = 1;
    if (counting || may_change_records(&config->states) || has_windows || starts_paused ||
        mode != VT_PROCESS_ON)
        vt_filter_start();
}

void vt_trace_start_control(void)
{
    started = vt_clock_seconds();
    apply_settings();
}

static bool needs_node(void)
{
    const vt_process_rules *rules = &vt_config()->processes;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].by_node)
            return true;
    }
    return false;
}

void vt_trace_set_node(int node, int node_count)
{
    place.node = node;
    place.node_count = node_count;
}

void vt_trace_place(int rank, int rank_count)
{
    place.rank = rank;
    place.rank_count = rank_count;
    if (rank_count == 1)
        vt_trace_set_node(0, 1);
    if (rank == 0 && place.node < 0 && needs_node())
        vt_log_warn("CLUSTER is ignored: only MPI_Init can number the nodes; use PROCESS");
    if (rank == 0 && wants_only_statistics(vt_config()) && vt_config()->verbose >= 1)
        vt_log_info("STATISTICS keeps a profile and no events; add PROCESS ON to have both");
    apply_settings();
    bool by_settings = choices_for_all == 0 && !own_choice.made;
    enum vt_trace_state state = vt_trace_state();
    if (state == VT_TRACE_DISABLED || (state == VT_TRACE_PAUSED && by_settings))
        vt_filter_take_back();
}
