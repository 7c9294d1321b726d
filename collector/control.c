#include "collector/control.h"

#include "collector/filter/filter.h"
#include "collector/filter/names.h"
#include "config/config.h"
#include "util/clock.h"

#include <stdatomic.h>

static _Atomic enum vt_process_mode mode = VT_PROCESS_ON;
static atomic_bool counting;

/* A thread's own choice holds until the next one that is made for all. */
static atomic_uint choices_for_all;
static atomic_bool all_paused;
static VT_THREAD_LOCAL struct {
    bool made, paused;
    unsigned after_choice;
} own_choice;

struct window {
    double from, to; /* on the monotonic clock */
};

static VT_ARRAY(struct window) windows;

static void choose(bool paused)
{
    own_choice.made = true;
    own_choice.paused = paused;
    own_choice.after_choice = choices_for_all;
}

void vt_trace_pause(void)
{
    choose(true);
    vt_filter_start();
}

void vt_trace_resume(void)
{
    choose(false);
}

void vt_trace_set_all_paused(bool paused)
{
    all_paused = paused;
    choices_for_all++;
    if (paused)
        vt_filter_start();
}

static bool is_paused(void)
{
    if (own_choice.made && own_choice.after_choice == choices_for_all)
        return own_choice.paused;
    if (choices_for_all > 0)
        return all_paused;
    return mode == VT_PROCESS_OFF || vt_config()->start_paused;
}

enum vt_trace_state vt_trace_state(void)
{
    if (mode == VT_PROCESS_NO || mode == VT_PROCESS_DISCARD)
        return VT_TRACE_DISABLED;
    return is_paused() ? VT_TRACE_PAUSED : VT_TRACE_RECORDING;
}

bool vt_trace_shows(uint32_t function)
{
    return vt_names_effect(function, 0, NULL).visibility != VT_HIDDEN;
}

bool vt_trace_is_in_window(void)
{
    if (windows.count == 0)
        return true;
    double now = vt_clock_seconds();
    for (size_t i = 0; i < windows.count; i++) {
        if (now >= windows.items[i].from && now < windows.items[i].to)
            return true;
    }
    return false;
}

bool vt_trace_keeps_statistics(void)
{
    return mode == VT_PROCESS_DISCARD || (vt_config()->statistics && mode != VT_PROCESS_NO);
}

bool vt_trace_may_keep_statistics(void)
{
    return counting;
}

void vt_trace_place(struct vt_place place)
{
    mode = vt_process_rules_decide(&vt_config()->processes, place);
    counting = vt_trace_keeps_statistics();
    if (mode == VT_PROCESS_ON)
        return;
    vt_filter_start();
    if (vt_trace_state() != VT_TRACE_RECORDING)
        vt_filter_take_back();
}

static bool may_exclude_processes(const vt_process_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].mode != VT_PROCESS_ON)
            return true;
    }
    return false;
}

void vt_trace_start_control(void)
{
    const struct vt_config *config = vt_config();
    double now = vt_clock_seconds();
    struct window window;
    for (const char *text = config->time_windows;
         text != NULL && vt_windows_next(&text, &window.from, &window.to);)
        (void)VT_ARRAY_PUSH(&windows, (struct window){now + window.from, now + window.to});

    bool unwinds = config->pctrace.depth > 0 && config->pctrace.skip + config->pctrace.depth > 1;
    counting = config->statistics || may_exclude_processes(&config->processes);
    if (unwinds || counting || config->states.count > 0 || windows.count > 0 ||
        config->start_paused)
        vt_filter_start();
}
