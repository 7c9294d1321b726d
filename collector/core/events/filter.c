#include "collector/core/events/filter.h"

#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/events/skipped.h"
#include "collector/core/events/statistics.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/names.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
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

struct vt_filter {
    VT_ARRAY(struct frame) frames;
    size_t unframed;  /* open items that there was no memory for; they are hidden */
    bool recording;   /* at the last record */
    bool in_window;   /* at the last timed record */
    bool taken_back;  /* what came before the filter is not in the trace after all */
    bool has_counted; /* the stream has the record that makes it known to readers */
    uint64_t since;   /* the ticks up to which self time has been shared out, or 0 */
    struct vt_statistics statistics;
    struct vt_decisions decisions;
};

void vt_filter_start(void)
{
    static atomic_bool started;
    if (!started)
        vt_streams_divert();
    started = true;
}

void vt_filter_attach(struct vt_thread *thread)
{
    vt_lock();
    struct vt_filter *filter = thread->filter = calloc(1, sizeof *filter);
    if (filter != NULL) {
        filter->recording = filter->in_window = true;
        filter->statistics.stream = thread->stream.id;
    }
    vt_unlock();
}

static atomic_bool leaves_out_events;

bool vt_filter_leaves_out_events(void)
{
    return leaves_out_events;
}

/* These two tell readers that events are missing on purpose. */
static void note_filtering(const char *cause)
{
    if (VT_UNLIKELY(!leaves_out_events) && !atomic_exchange(&leaves_out_events, true))
        vt_define_property("filtered", cause);
}

static void note_pausing(const char *cause)
{
    static atomic_bool noted;
    note_filtering(cause);
    if (!atomic_exchange(&noted, true))
        vt_define_property("paused", cause);
}

static VT_COLD void switch_recording(struct vt_thread *thread, bool on)
{
    struct vt_filter *filter = thread->filter;
    filter->recording = on;
    if (!on)
        note_pausing(filter->in_window ? vt_trace_pause_cause() : "TIME-WINDOWS");
    const struct stf_live_header *block = thread->stream.encoder.block;
    if (on || block->number > 0 || block->length > 0)
        VT_WRITE(thread, STF_PAUSE, !on);
}

VT_INLINE bool is_recording(struct vt_thread *thread, bool is_timed)
{
    struct vt_filter *filter = thread->filter;
    if (is_timed)
        filter->in_window = vt_trace_is_in_window();
    bool on = filter->in_window && vt_trace_state() == VT_TRACE_RECORDING;
    if (VT_UNLIKELY(on != filter->recording))
        switch_recording(thread, on);
    return on;
}

void vt_filter_follow_state(void)
{
    struct vt_thread *thread = vt_current_thread;
    if (thread == NULL)
        return;
    vt_reserve(thread);
    if (thread->filter != NULL)
        is_recording(thread, true);
}

void vt_filter_take_back(void)
{
    note_pausing(vt_trace_pause_cause());
    struct vt_thread *thread = vt_current_thread;
    if (thread == NULL)
        return;
    vt_reserve(thread);
    struct vt_filter *filter = thread->filter;
    if (filter == NULL || !vt_stream_empty(&thread->stream))
        return;
    filter->taken_back = true;
    filter->recording = filter->has_counted = false;
    for (size_t i = 0; i < filter->frames.count; i++)
        filter->frames.items[i].shown = false;
}

static struct frame *innermost(const struct vt_filter *filter, int64_t lane)
{
    for (size_t i = filter->frames.count; i > 0; i--) {
        if (filter->frames.items[i - 1].lane == lane)
            return &filter->frames.items[i - 1];
    }
    return NULL;
}

/* Gives the time up to `ticks` to the innermost item that is counted. */
static void share_out_time(struct vt_filter *filter, uint64_t ticks)
{
    uint64_t now = ticks == VT_NOW ? vt_clock_ticks() : ticks;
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

/* What begins. A `site` of 0 is found from `caller`, if the item is shown. */
struct opening {
    uint32_t function, site;
    const void *caller;
    int64_t lane;
    uint64_t ticks;
    struct vt_levels levels; /* unless a rule gives others */
};

/* Opens a frame. Returns whether the item is shown. */
static bool begin(struct vt_thread *thread, struct opening *item)
{
    struct vt_filter *filter = thread->filter;
    size_t depth = filter->frames.count;
    if (filter->unframed > 0 || (depth == filter->frames.capacity && !grow_frames(filter))) {
        filter->unframed++;
        return false;
    }
    struct frame *frame = &filter->frames.items[depth];
    struct vt_verdict verdict = vt_names_decide(
        &filter->decisions, item->function, depth > 0 ? frame[-1].tally.function : 0, item->caller);
    bool folded = depth > 0 && frame[-1].folds && verdict.folding != VT_UNFOLD;
    *frame = (struct frame){.lane = item->lane,
                            .wanted = !folded && verdict.shown,
                            .folds = folded || verdict.folding == VT_FOLD,
                            .tally.function = item->function};
    if (!frame->wanted)
        note_filtering("ACTIVITY, STATE or SYMBOL");
    frame->shown = frame->wanted && is_recording(thread, true);
    uint32_t given_site = thread->next_site;
    thread->next_site = 0;
    if (given_site != 0)
        item->site = given_site;
    else if (frame->shown && item->caller != NULL)
        item->site = vt_path(thread, item->caller,
                             verdict.has_levels ? (struct vt_levels){verdict.skip, verdict.depth}
                                                : item->levels);
    frame->counted = frame->wanted && vt_trace_may_keep_statistics();
    if (frame->counted) {
        share_out_time(filter, item->ticks);
        frame->tally.start = filter->since;
    }
    filter->frames.count++;
    return frame->shown;
}

static void count_frame(struct vt_thread *thread, struct frame *frame, uint64_t ticks)
{
    struct vt_filter *filter = thread->filter;
    if (VT_UNLIKELY(!filter->has_counted) && !frame->shown && vt_trace_keeps_statistics())
        vt_write(thread, STF_MOMENT, frame->tally.start, NULL);
    filter->has_counted = true;
    share_out_time(filter, ticks);
    bool recursive = false;
    for (const struct frame *outer = frame; outer > filter->frames.items && !recursive; outer--)
        recursive = outer[-1].counted && outer[-1].tally.function == frame->tally.function;
    vt_statistics_add_call(&filter->statistics, &frame->tally, filter->since, recursive);
    frame->counted = false;
}

void vt_filter_settle(struct vt_thread *thread)
{
    struct vt_filter *filter = thread ? thread->filter : NULL;
    if (filter == NULL)
        return;
    for (size_t i = filter->frames.count; i > 0; i--) {
        if (filter->frames.items[i - 1].counted)
            count_frame(thread, &filter->frames.items[i - 1], VT_NOW);
    }
    filter->since = 0;
}

/* Closes the innermost frame of `lane`. Returns whether its item is shown. */
static bool end(struct vt_thread *thread, int64_t lane, uint64_t ticks)
{
    struct vt_filter *filter = thread->filter;
    if (filter->unframed > 0) {
        filter->unframed--;
        return false;
    }
    struct frame *frame = innermost(filter, lane);
    if (frame == NULL)
        return !filter->taken_back;
    bool shown = frame->shown;
    if (frame->counted)
        count_frame(thread, frame, ticks);
    for (filter->frames.count--; frame < filter->frames.items + filter->frames.count; frame++)
        frame[0] = frame[1];
    return shown;
}

void vt_filter_enter(struct vt_thread *thread, uint32_t function, const void *caller,
                     struct vt_levels levels, uint64_t ticks)
{
    struct opening call = {function, 0, caller, CALLS, ticks, levels};
    if (begin(thread, &call))
        vt_write(thread, STF_ENTER, ticks, (const int64_t[]){function, call.site});
}

void vt_filter_push(struct vt_thread *thread, uint32_t function, const void *caller, uint32_t lane,
                    uint32_t colour)
{
    struct opening range = {function, 0, caller, lane, VT_NOW, vt_event_levels};
    if (begin(thread, &range))
        VT_WRITE(thread, STF_PUSH, function, range.site, lane, colour);
}

bool vt_filter_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller,
                          struct vt_levels levels, uint32_t *site)
{
    struct opening call = {function, 0, caller, CALLS, VT_NOW, levels};
    bool shown = begin(thread, &call);
    *site = call.site;
    return shown;
}

void vt_filter_poll_end(struct vt_thread *thread)
{
    end(thread, CALLS, VT_NOW);
}

/* A record that belongs to the innermost call. */
static void record_part(struct vt_thread *thread, enum stf_kind kind, const int64_t *fields)
{
    struct vt_filter *filter = thread->filter;
    struct frame *call = innermost(filter, CALLS);
    bool wanted = call == NULL || call->wanted;
    if (wanted && vt_trace_may_keep_statistics())
        vt_statistics_add_record(&filter->statistics, call ? &call->tally : NULL, kind, fields);
    vt_skipped_record(thread, kind, fields, wanted && is_recording(thread, false),
                      call == NULL || call->shown);
}

static bool is_innermost_shown(const struct vt_filter *filter)
{
    return filter->frames.count == 0 || filter->frames.items[filter->frames.count - 1].shown;
}

static bool passes(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                   const int64_t *fields)
{
    switch (kind) {
    case STF_ENTER:
    case STF_PUSH:
        return begin(thread, &(struct opening){.function = (uint32_t)fields[0],
                                               .lane = kind == STF_PUSH ? fields[2] : CALLS,
                                               .ticks = ticks});
    case STF_MARK:
        begin(thread,
              &(struct opening){.function = (uint32_t)fields[0], .lane = CALLS, .ticks = ticks});
        return end(thread, CALLS, ticks);
    case STF_LEAVE:
        return end(thread, CALLS, ticks);
    case STF_POP:
        return end(thread, fields[0], ticks);
    case STF_LOCATION:
        return is_innermost_shown(thread->filter) && is_recording(thread, true);
    default:
        return is_recording(thread, true);
    }
}

void vt_filter_record(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                      const int64_t *fields)
{
    if (!(stf_layout_of(kind).traits & STF_TIMED))
        record_part(thread, kind, fields);
    else if (passes(thread, kind, ticks, fields))
        vt_write(thread, kind, ticks, fields);
}
