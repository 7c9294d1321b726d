#include "analyzer/export/timeline.h"

#include "util/must.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MOST_OVERLAPPING_RUNS = 64,
    MOST_DETAILS = 256
};

struct poll_run {
    uint32_t function, site;
    int64_t count, busy;
};

struct layout {
    VT_ARRAY(struct row *) rows;
    struct vt_map crossing_lanes;
    struct vt_map open_lanes; /* to their rows */
    size_t first_free;        /* no row before this one is free for a lane */

    bool has_pending;
    struct timeline_event pending;
    VT_ARRAY(struct poll_run) polls;
    int64_t polls_start, polls_end;
};

struct timeline {
    struct trace *trace;
    struct timeline_sink sink;
    int64_t most_polls;
    struct layout *layouts; /* by thread */
};

/* Of two that cross, at least one is a range; its lane leaves the thread's row. */
static void find_crossings(struct cursor *cursor, void *context)
{
    struct vt_map *lanes = &((struct layout *)context)[cursor->thread->index].crossing_lanes;
    for (const struct event *event;
         cursor->thread->role != STF_ROLE_RANGES && (event = cursor_next(cursor)) != NULL;) {
        if (event->kind != STF_LEAVE && event->kind != STF_POP)
            continue;
        for (size_t i = event->position; i < cursor->open.count; i++) {
            const struct item *above = &cursor->open.items[i];
            const struct item *range = event->item->is_range ? event->item : above;
            if (!above->is_range || vt_map_find(lanes, (uint64_t)above->lane) == NULL)
                must(vt_map_put_number(lanes, (uint64_t)range->lane, 1));
        }
    }
}

static void add_row(struct layout *layout, const struct thread *thread)
{
    struct row *row = must_allocate(1, sizeof *row);
    *row = (struct row){.thread = thread, .number = (uint32_t)layout->rows.count};
    MUST_PUSH(&layout->rows, row);
}

struct timeline *timeline_open(struct trace *trace, int64_t most_polls, struct timeline_sink sink)
{
    struct timeline *timeline = must_allocate(1, sizeof *timeline);
    *timeline = (struct timeline){trace, sink, most_polls,
                                  must_allocate(trace->threads.count, sizeof(struct layout))};
    for (size_t i = 0; i < trace->threads.count; i++)
        add_row(&timeline->layouts[i], &trace->threads.items[i]);
    cursors_run(trace, "laying out", find_crossings, timeline->layouts);
    return timeline;
}

static void draw_pending(struct timeline *timeline, struct layout *layout)
{
    if (layout->has_pending)
        timeline->sink.draw(timeline->sink.context, &layout->pending);
    layout->has_pending = false;
}

static struct timeline_event *set_pending(struct timeline *timeline, struct layout *layout,
                                          struct timeline_event drawn)
{
    draw_pending(timeline, layout);
    drawn.details = layout->pending.details;
    drawn.details.count = 0;
    layout->pending = drawn;
    layout->has_pending = true;
    return &layout->pending;
}

static int64_t share(int64_t total, int64_t part, int64_t whole)
{
    return whole > 0 ? (int64_t)((__int128)total * part / whole) : 0;
}

static int64_t calls_of(const struct timeline *timeline, const struct poll_run *run)
{
    return run->count > timeline->most_polls ? 1 : run->count;
}

/* The trace has the number of polls and their time, not each one's place. They are spread evenly,
 * one function after the other. */
static void draw_polls(struct timeline *timeline, struct layout *layout, int64_t limit)
{
    int64_t room = MAX(MIN(layout->polls_end, limit) - layout->polls_start, 0);
    int64_t all_busy = 0;
    int64_t all_calls = 0;
    for (size_t i = 0; i < layout->polls.count; i++) {
        all_busy += layout->polls.items[i].busy;
        all_calls += calls_of(timeline, &layout->polls.items[i]);
    }
    int64_t idle = MAX(room - all_busy, 0);
    int64_t base = layout->polls_start;
    int64_t done = 0;
    for (size_t i = 0; i < layout->polls.count; i++) {
        const struct poll_run *run = &layout->polls.items[i];
        int64_t calls = calls_of(timeline, run);
        int64_t busy = all_busy > room ? share(room, run->busy, all_busy) : run->busy;
        struct timeline_event drawn = {
            .row = layout->rows.items[0], .function = run->function, .site = run->site};
        for (int64_t call = 0; call < calls; call++) {
            int64_t offset = base + share(idle, done++, all_calls - 1);
            drawn.type = TIMELINE_BEGIN;
            drawn.time = offset + share(busy, call, calls);
            struct timeline_event *begin = set_pending(timeline, layout, drawn);
            if (calls < run->count) {
                MUST_PUSH(&begin->details, (struct detail){"calls", .value = run->count});
                MUST_PUSH(&begin->details, (struct detail){"loop_ns", .value = layout->polls_start +
                                                                               room - drawn.time});
            }
            drawn.type = TIMELINE_END;
            drawn.time = offset + share(busy, call + 1, calls);
            set_pending(timeline, layout, drawn);
        }
        base += busy;
        if (calls < run->count)
            trace_note(timeline->trace, NOTE_REMARK,
                       "each run of more than %" PRId64 " failed polls is one call, whose 'calls' "
                       "tells their number; see --polls",
                       timeline->most_polls);
    }
    layout->polls.count = 0;
}

struct row *timeline_flush(struct timeline *timeline, const struct thread *thread, int64_t time)
{
    struct layout *layout = &timeline->layouts[thread->index];
    if (layout->polls.count > 0)
        draw_polls(timeline, layout, time);
    draw_pending(timeline, layout);
    return layout->rows.items[0];
}

static void add_polls(struct timeline *timeline, struct layout *layout, const struct event *event)
{
    const int64_t largest = INT64_MAX / (2 * MOST_OVERLAPPING_RUNS);
    if (layout->polls.count > 0 &&
        (event->time >= layout->polls_end || layout->polls.count == MOST_OVERLAPPING_RUNS))
        draw_polls(timeline, layout, event->time);
    if (layout->polls.count == 0)
        layout->polls_start = layout->polls_end = event->time;
    layout->polls_end = MAX(layout->polls_end, event->time + event->values[POLLS_SPAN]);
    MUST_PUSH(&layout->polls, (struct poll_run){(uint32_t)event->keys->item.function,
                                                (uint32_t)event->keys->item.site,
                                                MIN(MAX(event->values[POLLS_COUNT], 0), largest),
                                                MIN(event->values[POLLS_BUSY], largest)});
}

/* A lane keeps its row for as long as it has a range open. */
static struct row *row_of(struct layout *layout, const struct thread *thread,
                          const struct item *item, bool opens)
{
    bool only_ranges = thread->role == STF_ROLE_RANGES;
    uint64_t lane = (uint64_t)item->lane;
    if (!item->is_range || (!only_ranges && vt_map_find(&layout->crossing_lanes, lane) == NULL))
        return layout->rows.items[0];
    struct row *row = vt_map_get(&layout->open_lanes, lane);
    for (size_t i = MAX(layout->first_free, !only_ranges); row == NULL; layout->first_free = ++i) {
        if (i == layout->rows.count)
            add_row(layout, thread);
        if (layout->rows.items[i]->depth == 0)
            must(vt_map_put(&layout->open_lanes, lane, row = layout->rows.items[i]));
    }
    if (opens) {
        row->depth++;
    } else if (--row->depth == 0) {
        vt_map_remove(&layout->open_lanes, lane);
        layout->first_free = MIN(layout->first_free, row->number);
    }
    return row;
}

static void draw_item(struct timeline *timeline, const struct thread *thread,
                      const struct event *event)
{
    struct layout *layout = &timeline->layouts[thread->index];
    const struct item *item = event->item;
    bool opens = event->kind == STF_ENTER || event->kind == STF_PUSH;
    timeline_flush(timeline, thread, event->time);
    struct timeline_event *drawn =
        set_pending(timeline, layout,
                    (struct timeline_event){.type = opens ? TIMELINE_BEGIN : TIMELINE_END,
                                            .row = row_of(layout, thread, item, opens),
                                            .time = event->time,
                                            .function = item->function,
                                            .site = item->site});
    if (opens && item->colour != 0)
        MUST_PUSH(&drawn->details,
                  (struct detail){"colour", STF_ATTRIBUTE_ADDRESS, .value = item->colour});
    if (!opens && event->end != ITEM_RETURNED)
        MUST_PUSH(&drawn->details,
                  (struct detail){"status", STF_ATTRIBUTE_TEXT,
                                  .text = event->end == ITEM_LOST ? "lost" : "unfinished"});
}

static void add_details(struct timeline *timeline, struct timeline_event *drawn,
                        const struct event *event)
{
    if (drawn->details.count > MOST_DETAILS || event->kind == EVENT_GAP)
        return;
    MUST_RESERVE(&drawn->details, drawn->details.count + STF_MAX_KEYS + STF_MAX_VALUES);
    drawn->details.count += fields_details(timeline->trace, drawn->row->thread, event,
                                           drawn->details.items + drawn->details.count);
    if (event->kind == STF_GPU_LAUNCH || event->kind == STF_GPU_WORK)
        drawn->launch = event->values[0];
}

static void draw_instant(struct timeline *timeline, const struct thread *thread,
                         const struct event *event)
{
    struct timeline_event instant = {.type = TIMELINE_INSTANT,
                                     .row = timeline_flush(timeline, thread, event->time),
                                     .time = event->time,
                                     .kind = event->kind == EVENT_GAP ? "GAP"
                                                                      : stf_kind_name(event->kind)};
    for (unsigned i = 0; event->kind != EVENT_GAP && i < stf_layout_of(event->kind).keys; i++) {
        enum stf_kind refers_to = fields_at(event->kind, i)->refers_to;
        if (refers_to == STF_FUNCTION || refers_to == STF_SITE)
            *(refers_to == STF_SITE ? &instant.site : &instant.function) =
                (uint32_t)event->keys->at[i];
    }
    if (*instant.kind != '\0')
        add_details(timeline, set_pending(timeline, &timeline->layouts[thread->index], instant),
                    event);
}

void timeline_describe(struct timeline *timeline, const struct thread *thread,
                       const struct event *event)
{
    struct layout *layout = &timeline->layouts[thread->index];
    struct timeline_event *drawn = &layout->pending;
    if (layout->has_pending && layout->polls.count == 0 && drawn->type == TIMELINE_BEGIN &&
        drawn->time == event->time && drawn->details.count == 0)
        add_details(timeline, drawn, event);
    else
        draw_instant(timeline, thread, event);
}

bool timeline_feed(struct timeline *timeline, const struct thread *thread,
                   const struct event *event)
{
    struct layout *layout = &timeline->layouts[thread->index];
    switch (event->kind) {
    case STF_ENTER:
    case STF_LEAVE:
    case STF_PUSH:
    case STF_POP:
        draw_item(timeline, thread, event);
        return true;
    case STF_POLLS:
        add_polls(timeline, layout, event);
        return true;
    case STF_ATTRIBUTE:
    case STF_ORIGIN:
    case STF_GPU_WORK:
        if (layout->has_pending)
            add_details(timeline, &layout->pending, event);
        else
            draw_instant(timeline, thread, event);
        return true;
    case STF_SEND:
    case STF_POST:
    case STF_RECV:
    case STF_DONE:
    case STF_PROBE:
    case STF_COLLECTIVE:
    case STF_COLLECTIVE_NUMBER:
    case STF_RMA:
    case STF_RMA_SYNC:
    case STF_IO:
    case STF_IO_SHORT:
    case STF_SKIPPED:
    case STF_MOMENT:
    case STF_COUNT:
    case STF_OVERHEAD:
        return false;
    default:
        draw_instant(timeline, thread, event);
        return true;
    }
}

char *timeline_row_name(const struct row *row)
{
    char *name = fields_thread_name(row->thread);
    if (row->number == 0)
        return name;
    char *longer = must_format(row->thread->role == STF_ROLE_RANGES ? "%s %u" : "%s, ranges %u",
                               name, row->number + (row->thread->role == STF_ROLE_RANGES));
    free(name);
    return longer;
}

void timeline_close(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->trace->threads.count; i++) {
        struct layout *layout = &timeline->layouts[i];
        for (size_t row = 0; row < layout->rows.count; row++)
            free(layout->rows.items[row]);
        free(layout->rows.items);
        free(layout->pending.details.items);
        free(layout->polls.items);
        vt_map_clear(&layout->crossing_lanes);
        vt_map_clear(&layout->open_lanes);
    }
    free(timeline->layouts);
    free(timeline);
}
