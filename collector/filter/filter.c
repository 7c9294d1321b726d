#include "collector/filter/filter.h"

#include "collector/control.h"
#include "collector/definitions.h"
#include "collector/filter/ledger.h"
#include "collector/filter/names.h"
#include "collector/filter/stacks.h"
#include "collector/filter/statistics.h"
#include "collector/record.h"
#include "config/config.h"

#include <errno.h>
#include <stdlib.h>

enum {
    DECISION_BITS = 8,
    CALLS = -1 /* the lane of what is no range */
};

/* A call or range that is open. Those from before the filter have none, and were all recorded. */
struct frame {
    int64_t lane;
    bool wanted;  /* by the function filters */
    bool shown;   /* in the trace */
    bool counted; /* in the statistics */
    bool folds;   /* hides what begins inside it */
    struct vt_tally tally;
};

struct decision {
    uint32_t function, outer;
    const void *caller;
    struct vt_state_effect effect;
};

struct vt_filter {
    VT_ARRAY(struct frame) frames;
    size_t unframed; /* open items that there was no memory for; they are hidden */
    bool in_window;  /* at the last timed record */
    uint64_t since;  /* the ticks up to which self time has been shared out */
    struct vt_statistics *statistics;
    struct vt_stack_cache stacks;
    struct decision decisions[1 << DECISION_BITS];
};

void vt_filter_start(void)
{
    static bool started;
    if (__atomic_load_n(&started, __ATOMIC_ACQUIRE))
        return;
    vt_streams_divert();
    __atomic_store_n(&started, true, __ATOMIC_RELEASE);
}

void vt_filter_attach(struct vt_thread *thread)
{
    vt_lock();
    thread->filter = calloc(1, sizeof *thread->filter);
    if (thread->filter != NULL)
        thread->filter->in_window = true;
    vt_unlock();
}

/* Tells readers that events are missing on purpose. */
static void note_hiding(const char *cause)
{
    static bool noted;
    if (!__atomic_load_n(&noted, __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED))
        vt_define_property("filtered", cause);
}

void vt_filter_take_back(void)
{
    note_hiding("PROCESS or CLUSTER");
    struct vt_thread *thread = vt_current_thread;
    if (thread == NULL || thread->filter == NULL || !vt_stream_empty(&thread->stream))
        return;
    for (size_t i = 0; i < thread->filter->frames.count; i++)
        thread->filter->frames.items[i].shown = false;
}

static bool is_recording(struct vt_filter *filter, bool is_timed)
{
    if (vt_trace_state() != VT_TRACE_RECORDING) {
        note_hiding("recording was paused");
        return false;
    }
    if (is_timed)
        filter->in_window = vt_trace_is_in_window();
    if (!filter->in_window)
        note_hiding("TIME-WINDOWS");
    return filter->in_window;
}

static struct frame *innermost(const struct vt_filter *filter, int64_t lane)
{
    for (size_t i = filter->frames.count; i > 0; i--) {
        if (filter->frames.items[i - 1].lane == lane)
            return &filter->frames.items[i - 1];
    }
    return NULL;
}

static struct vt_state_effect effect_of(struct vt_filter *filter, uint32_t function, uint32_t outer,
                                        const void *caller)
{
    uint64_t key = ((uint64_t)function << 44 ^ (uint64_t)outer << 24) + (uintptr_t)caller;
    struct decision *known = &filter->decisions[key * VT_HASH_MULTIPLIER >> (64 - DECISION_BITS)];
    if (known->function != function || known->outer != outer || known->caller != caller)
        *known =
            (struct decision){function, outer, caller, vt_names_effect(function, outer, caller)};
    return known->effect;
}

/* Gives the time up to `now` to the innermost item that is counted. */
static void share_out_time(struct vt_filter *filter, uint64_t now)
{
    uint64_t passed = filter->since != 0 && now > filter->since ? now - filter->since : 0;
    filter->since = filter->since != 0 ? filter->since + passed : now;
    for (size_t i = filter->frames.count; i > 0; i--) {
        if (filter->frames.items[i - 1].counted) {
            filter->frames.items[i - 1].tally.self += passed;
            return;
        }
    }
    vt_statistics_add_user_code(&filter->statistics, passed);
}

static VT_COLD bool grow_frames(struct vt_filter *filter)
{
    int saved_errno = errno;
    bool grown = VT_ARRAY_RESERVE(&filter->frames, filter->frames.count + 1);
    errno = saved_errno;
    return grown;
}

/* Opens a frame. Returns whether the item is shown, and then its stack levels. */
static bool begin(struct vt_filter *filter, uint32_t function, const void *caller, int64_t lane,
                  struct vt_levels *levels)
{
    size_t depth = filter->frames.count;
    if (filter->unframed > 0 || (depth == filter->frames.capacity && !grow_frames(filter))) {
        filter->unframed++;
        return false;
    }
    struct frame *frame = &filter->frames.items[depth];
    struct vt_state_effect effect =
        effect_of(filter, function, depth > 0 ? frame[-1].tally.function : 0, caller);
    bool folded = depth > 0 && frame[-1].folds && effect.folding != VT_UNFOLD;
    *frame = (struct frame){.lane = lane,
                            .wanted = !folded && effect.visibility != VT_HIDDEN,
                            .folds = folded || effect.folding == VT_FOLD,
                            .tally.function = function};
    if (!frame->wanted)
        note_hiding("ACTIVITY, STATE or SYMBOL");
    frame->shown = frame->wanted && is_recording(filter, true);
    frame->counted = frame->wanted && vt_trace_may_keep_statistics();
    if (frame->counted) {
        share_out_time(filter, vt_clock_ticks());
        frame->tally.start = filter->since;
    }
    filter->frames.count++;
    *levels = effect.levels;
    return frame->shown;
}

static void count_frame(struct vt_filter *filter, struct frame *frame)
{
    share_out_time(filter, vt_clock_ticks());
    bool recursive = false;
    for (const struct frame *outer = filter->frames.items; outer < frame && !recursive; outer++)
        recursive = outer->counted && outer->tally.function == frame->tally.function;
    vt_statistics_add_call(&filter->statistics, &frame->tally, filter->since, recursive);
}

/* Closes the innermost frame of `lane`. Returns whether its item is shown. */
static bool end(struct vt_filter *filter, int64_t lane)
{
    if (filter->unframed > 0) {
        filter->unframed--;
        return false;
    }
    struct frame *frame = innermost(filter, lane);
    if (frame == NULL)
        return vt_trace_state() != VT_TRACE_DISABLED;
    bool shown = frame->shown;
    if (frame->counted)
        count_frame(filter, frame);
    for (filter->frames.count--; frame < filter->frames.items + filter->frames.count; frame++)
        frame[0] = frame[1];
    return shown;
}

static bool begin_at(struct vt_thread *thread, uint32_t function, const void *caller, int64_t lane,
                     uint32_t *site)
{
    struct vt_levels levels;
    if (!begin(thread->filter, function, caller, lane, &levels))
        return false;
    *site = vt_stack_site(thread, &thread->filter->stacks, caller, levels);
    return true;
}

void vt_filter_enter(struct vt_thread *thread, uint32_t function, const void *caller,
                     uint64_t ticks)
{
    uint32_t site;
    if (begin_at(thread, function, caller, CALLS, &site))
        vt_write(thread, STF_ENTER, ticks, (const int64_t[]){function, site});
}

void vt_filter_push(struct vt_thread *thread, uint32_t function, const void *caller, uint32_t lane,
                    uint32_t colour)
{
    uint32_t site;
    if (begin_at(thread, function, caller, lane, &site))
        VT_WRITE(thread, STF_PUSH, function, site, lane, colour);
}

bool vt_filter_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller,
                          uint32_t *site)
{
    return begin_at(thread, function, caller, CALLS, site);
}

void vt_filter_poll_end(struct vt_thread *thread)
{
    end(thread->filter, CALLS);
}

/* A record that belongs to the innermost call. */
static void record_part(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields)
{
    struct vt_filter *filter = thread->filter;
    struct frame *call = innermost(filter, CALLS);
    if (vt_trace_may_keep_statistics())
        vt_statistics_add_record(&filter->statistics, call ? &call->tally : NULL, kind, fields);
    bool shown = (call == NULL || call->wanted) && is_recording(filter, false);
    vt_ledger_record(thread, kind, fields, shown, call == NULL || call->shown);
}

static bool passes(struct vt_filter *filter, enum stf_kind kind, const int64_t *fields)
{
    struct vt_levels unused;
    switch (kind) {
    case STF_ENTER:
        return begin(filter, (uint32_t)fields[0], NULL, CALLS, &unused);
    case STF_PUSH:
        return begin(filter, (uint32_t)fields[0], NULL, fields[2], &unused);
    case STF_LEAVE:
        return end(filter, CALLS);
    case STF_POP:
        return end(filter, fields[0]);
    default:
        return is_recording(filter, true);
    }
}

void vt_filter_record(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                      const int64_t *fields)
{
    if (!(stf_layout_of(kind).traits & STF_TIMED))
        record_part(thread, kind, fields);
    else if (passes(thread->filter, kind, fields))
        vt_write(thread, kind, ticks, fields);
}
