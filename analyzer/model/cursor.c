#include "analyzer/model/cursor.h"

#include "analyzer/model/definitions.h"
#include "analyzer/model/open_ranges.h"
#include "analyzer/model/translation.h"
#include "util/must.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    MEMORY_SHARE = 8 /* open blocks may take one part in this many of the memory */
};

void cursor_open(struct cursor *cursor, struct trace *trace, const struct thread *thread,
                 struct stf_scratch *scratch)
{
    translation_begin();
    *cursor = (struct cursor){.trace = trace,
                              .thread = thread,
                              .process = &trace->processes.items[thread->rank],
                              .event = {.time = thread->first, .values = cursor->reader.values},
                              .reader = {.archive = trace->archive, .scratch = scratch},
                              .end_block = thread->block_count,
                              .timebase = trace->processes.items[thread->rank].timebase,
                              .state = CURSOR_BETWEEN_BLOCKS};
}

size_t cursor_block_beyond(const struct cursor *cursor, int64_t time)
{
    const struct thread *thread = cursor->thread;
    size_t block = 0;
    size_t segment = 0;
    while (block + 1 < thread->block_count &&
           timebase_time(cursor->timebase, &segment, thread->blocks[block].header.end) <= time)
        block++;
    return block;
}

static bool has_only_mpi_calls(const struct trace *trace)
{
    for (size_t i = FUNCTION_USER_CODE + 1; i < trace->functions.count; i++) {
        if (!trace->functions.items[i].is_mpi)
            return false;
    }
    return true;
}

static bool block_starts_a_call(const struct cursor *cursor, size_t block)
{
    struct stf_reader reader = {.archive = cursor->reader.archive,
                                .scratch = cursor->reader.scratch};
    stf_reader_load(&reader, &cursor->thread->blocks[block]);
    const struct stf_shape *shape;
    while ((shape = stf_reader_next(&reader)) != NULL && shape->kind != STF_ENTER)
        continue;
    bool found = shape != NULL;
    stf_reader_release(&reader);
    return found;
}

/* A trace does not say what is open where a block begins. But MPI calls end before the next one
 * starts, callbacks apart, so nothing is open there that matters after a block with a call. */
static void narrow_by_headers(struct cursor *cursor, int64_t start, int64_t end)
{
    if (cursor->thread->block_count < 2 || cursor->marking != NULL || !cursor->process->whole ||
        cursor->process->paused)
        return;
    cursor->end_block = cursor_block_beyond(cursor, end) + 1;
    if (start <= 0 || !has_only_mpi_calls(cursor->trace))
        return;
    size_t first = MAX(cursor_block_beyond(cursor, start - 1), 1) - 1;
    while (first > 0 && !block_starts_a_call(cursor, first))
        first--;
    cursor_start_at_block(cursor, first);
}

void cursor_narrow(struct cursor *cursor, int64_t start, int64_t end)
{
    if (cursor->trace->bookmarks == NULL) {
        narrow_by_headers(cursor, start, end);
        return;
    }
    const struct bookmarks *marks = &cursor->trace->bookmarks[cursor->thread->index];
    size_t beyond = bookmarks_before(marks, end);
    if (beyond < marks->blocks.count)
        cursor->end_block = MAX(beyond, 1);
    /* One block early, for polls and overhead that reach into the interval. */
    size_t first = MAX(bookmarks_before(marks, start), 2) - 2;
    while (first > 0 && !marks->blocks.items[first].usable)
        first--;
    if (first == 0)
        return;
    const struct bookmark *mark = &marks->blocks.items[first];
    const struct item *open = mark->item_count > 0 ? marks->items.items + mark->first_item : NULL;
    cursor_seek(cursor, (struct cursor_place){first, 0, mark->time, open, mark->item_count});
}

struct cursor_place cursor_tell(struct cursor *cursor)
{
    open_ranges_compact(cursor);
    return (struct cursor_place){cursor->next_block - 1, stf_reader_position(&cursor->reader),
                                 cursor->event.time, cursor->open.items, cursor->open.count};
}

void cursor_seek(struct cursor *cursor, struct cursor_place place)
{
    cursor->next_block = place.block;
    cursor->is_resuming = true;
    cursor->resumed = place;
}

void cursor_start_at_block(struct cursor *cursor, size_t block)
{
    cursor->next_block = block;
    cursor->after_gap = block > 0;
}

size_t cursor_window(const struct trace *trace)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) /
                      (trace->team->neighbours + 1);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        memory = MIN(memory, limit.rlim_cur);
    size_t threads = MAX(trace->own_threads.end - trace->own_threads.first, 1);
    return MAX(memory / MEMORY_SHARE / STF_HALVES / threads, STF_SMALLEST_WINDOW);
}

void cursor_stop(struct cursor *cursor)
{
    cursor->end_block = 0;
    cursor->state = CURSOR_BETWEEN_BLOCKS;
}

void cursor_close(struct cursor *cursor)
{
    stf_reader_release(&cursor->reader);
    vt_map_clear(&cursor->lanes);
    free(cursor->open.items);
    cursor->open = (__typeof__(cursor->open)){0};
}

VT_INLINE struct event *open_item(struct cursor *cursor, bool is_range)
{
    struct event *event = &cursor->event;
    event->position = cursor->open.count++;
    struct item *item = event->item = &cursor->open.items[event->position];
    item->function = (uint32_t)event->keys->item.function;
    item->site = (uint32_t)event->keys->item.site;
    item->is_range = is_range;
    item->depth = (uint32_t)(event->position - cursor->holes);
    item->lane = is_range ? event->keys->item.lane : 0;
    item->colour = is_range ? (uint32_t)event->keys->item.colour : 0;
    item->start = event->time;
    item->outer_call = (uint32_t)cursor->call;
    if (!is_range)
        cursor->call = cursor->open.count;
    return event;
}

/* Moves an item that others have crossed to the top. */
static void lift_item(struct cursor *cursor, size_t position)
{
    struct item *items = cursor->open.items;
    struct item lifted = items[position];
    size_t top = cursor->open.count - 1;
    cursor->call = lifted.outer_call;
    for (size_t i = position; i < top; i++) {
        items[i] = items[i + 1];
        items[i].outer_call = cursor->call;
        if (!items[i].is_range)
            cursor->call = i + 1;
    }
    items[top] = lifted;
    items[top].outer_call = cursor->call;
}

/* `position` is where the top item stood before it was lifted. */
VT_INLINE struct event *close_top(struct cursor *cursor, size_t position, enum item_end end)
{
    struct event *event = &cursor->event;
    event->item = &cursor->open.items[--cursor->open.count];
    event->position = position;
    event->end = end;
    cursor->call = event->item->outer_call;
    return event;
}

VT_INLINE struct event *close_item(struct cursor *cursor, size_t position, enum item_end end)
{
    if (VT_UNLIKELY(position + 1 < cursor->open.count))
        lift_item(cursor, position);
    return close_top(cursor, position, end);
}

/* 1 + the position of the lane's innermost range, or 0. */
static size_t find_range(struct cursor *cursor, int64_t lane)
{
    if (cursor->thread->role == STF_ROLE_RANGES && cursor->call == 0)
        return open_ranges_lift(cursor, lane) ? cursor->open.count : 0;
    open_ranges_compact(cursor);
    size_t found = cursor->open.count;
    while (found > 0 &&
           !(cursor->open.items[found - 1].is_range && cursor->open.items[found - 1].lane == lane))
        found--;
    return found;
}

static struct event *make_up_end(struct cursor *cursor, enum item_end end)
{
    open_ranges_compact(cursor);
    struct event *event = close_item(cursor, cursor->open.count - 1, end);
    event->kind = event->item->is_range ? STF_POP : STF_LEAVE;
    event->shape = NULL;
    event->keys = (const union event_keys *)&event->item->lane;
    if (end == ITEM_UNFINISHED)
        event->time = MAX(event->time, cursor->trace->processes.items[cursor->thread->rank].last);
    return event;
}

static void report_block(struct trace *trace)
{
    if (trace->report_progress == NULL || trace->pass == NULL)
        return;
    pthread_mutex_lock(&trace->lock);
    trace->report_progress(trace->pass,
                           (double)++trace->blocks_read / (double)trace->archive->blocks.count);
    pthread_mutex_unlock(&trace->lock);
}

static void load_block(struct cursor *cursor)
{
    if (cursor->marking != NULL) {
        open_ranges_compact(cursor);
        bookmarks_add(cursor->marking, cursor->event.time, cursor->open.items, cursor->open.count);
    }
    stf_reader_load(&cursor->reader, &cursor->thread->blocks[cursor->next_block++]);
    cursor->state = CURSOR_READING;
    report_block(cursor->trace);
}

static struct event *cross_gap(struct cursor *cursor)
{
    if (cursor->open.count > 0)
        return make_up_end(cursor, ITEM_LOST);
    load_block(cursor);
    cursor->after_gap = true;
    struct event *event = &cursor->event;
    event->kind = EVENT_GAP;
    event->shape = NULL;
    event->item = NULL;
    event->operation = cursor->reader.operations;
    event->time =
        MAX(event->time, timebase_time(cursor->timebase, &cursor->segment, cursor->reader.ticks));
    return event;
}

/* Whether the thread's last event is the last one that its process recorded on it. */
static bool ends_whole(const struct cursor *cursor)
{
    const struct thread *thread = cursor->thread;
    return cursor->reader.status == STF_OK && cursor->next_block == thread->block_count &&
           *cursor->trace->processes.items[thread->rank].loss == '\0' &&
           thread->blocks[thread->block_count - 1].header.id.number + 1 >= thread->blocks_written;
}

/* Opens the next item of the place where it resumes, or returns NULL. */
static struct event *resume(struct cursor *cursor)
{
    const struct cursor_place *place = &cursor->resumed;
    struct event *event = &cursor->event;
    if (cursor->open.count == place->open_count) {
        event->time = place->time;
        cursor->is_resuming = false;
        if (place->position == 0 || cursor->next_block >= cursor->end_block)
            return NULL;
        load_block(cursor);
        while (stf_reader_position(&cursor->reader) < place->position &&
               stf_reader_next(&cursor->reader) != NULL)
            continue;
        return NULL;
    }
    const struct item *item = &place->open[cursor->open.count];
    cursor->made_up =
        (union event_keys){.item = {item->function, item->site, item->lane, item->colour}};
    event->kind = item->is_range ? STF_PUSH : STF_ENTER;
    event->time = item->start;
    event->keys = &cursor->made_up;
    MUST_RESERVE(&cursor->open, cursor->open.count + 1);
    open_item(cursor, item->is_range)->item->depth = item->depth;
    return event;
}

/* Goes on where there is no record to read. Returns an event that it made up, or NULL. */
static VT_COLD struct event *leave_block(struct cursor *cursor)
{
    const struct thread *thread = cursor->thread;
    if (cursor->is_resuming)
        return resume(cursor);
    if (cursor->state == CURSOR_READING) {
        if (cursor->reader.status != STF_OK)
            integrity_note_block(cursor->trace, &cursor->reader);
        cursor->state = CURSOR_BETWEEN_BLOCKS;
    }
    if (cursor->next_block >= cursor->end_block) {
        if (cursor->open.count > 0)
            return make_up_end(cursor, ends_whole(cursor) ? ITEM_UNFINISHED : ITEM_LOST);
        cursor->state = CURSOR_AT_END;
        return NULL;
    }
    const struct stf_block *next = &thread->blocks[cursor->next_block];
    uint32_t expected = cursor->next_block > 0 ? next[-1].header.id.number + 1 : 0;
    if (next->header.id.number != expected || cursor->reader.status != STF_OK)
        return cross_gap(cursor);
    load_block(cursor);
    return NULL;
}

static VT_COLD void refuse_nesting(struct cursor *cursor)
{
    trace_note(
        cursor->trace, NOTE_DAMAGE,
        "%s: rank %u has more than %d calls and ranges open, which is the limit; the rest of "
        "that thread is left out",
        cursor->trace->path, cursor->thread->rank, DEEPEST_NESTING);
    cursor->state = CURSOR_BETWEEN_BLOCKS;
    cursor->next_block = cursor->thread->block_count;
}

VT_INLINE void show_shape(struct cursor *cursor, struct stf_shape *shape)
{
    struct event *event = &cursor->event;
    event->kind = shape->kind;
    event->shape = shape;
    event->keys = (const union event_keys *)stf_shape_spare_keys(shape);
    event->operation = cursor->reader.operations;
}

/* Within these ticks the quick route needs neither another segment nor a check for overflow. */
static void follow_segment(struct cursor *cursor)
{
    const struct time_segment *at = &cursor->timebase->segments.items[cursor->segment];
    bool last = cursor->segment + 1 == cursor->timebase->segments.count;
    cursor->line = *at;
    cursor->line_ticks = (uint64_t)(0x1p59 / MAX(at->slope, 1));
    if (!last)
        cursor->line_ticks = MIN(cursor->line_ticks, (uint64_t)at[1].ticks - (uint64_t)at->ticks);
    double to_cut = ((double)cursor->trace->cut - (double)at->ns) / at->slope;
    if (to_cut < (double)cursor->line_ticks)
        cursor->line_ticks = (uint64_t)MAX(to_cut, 0);
}

static void shorten_at_cut(struct cursor *cursor, enum stf_kind kind)
{
    int64_t *values = cursor->reader.values;
    int64_t *span = &values[kind == STF_POLLS ? POLLS_SPAN : 0];
    if ((kind != STF_POLLS && kind != STF_OVERHEAD) || !cursor->trace->is_running ||
        *span <= cursor->trace->cut - cursor->event.time)
        return;
    double share = (double)(cursor->trace->cut - cursor->event.time) / (double)*span;
    *span = cursor->trace->cut - cursor->event.time;
    if (kind == STF_POLLS) {
        values[POLLS_BUSY] = time_scale(values[POLLS_BUSY], share);
        values[POLLS_COUNT] = MAX(time_scale(values[POLLS_COUNT], share), 1);
    }
}

/* NULL if the record is skipped. */
VT_INLINE struct event *take_record(struct cursor *cursor, struct stf_shape *shape)
{
    struct event *event = &cursor->event;
    if (VT_UNLIKELY(!shape->prepared))
        translation_prepare(cursor, shape);
    else if (stf_shape_varies(shape))
        translation_of_keys(cursor, shape, shape->differences | shape->sizes);
    if (shape->traits & STF_TIMED) {
        int64_t time = timebase_time(cursor->timebase, &cursor->segment, cursor->reader.ticks);
        if (VT_UNLIKELY(time > cursor->trace->cut)) {
            cursor->state = CURSOR_BETWEEN_BLOCKS;
            cursor->next_block = cursor->thread->block_count;
            return NULL;
        }
        event->time = MAX(event->time, time);
        if (VT_UNLIKELY(cursor->line_ticks == 0 ||
                        cursor->line.ticks !=
                            cursor->timebase->segments.items[cursor->segment].ticks))
            follow_segment(cursor);
    }
    show_shape(cursor, shape);

    if (shape->kind == STF_LEAVE || shape->kind == STF_POP) {
        size_t found =
            shape->kind == STF_LEAVE ? cursor->call : find_range(cursor, event->keys->at[0]);
        if (VT_LIKELY(found > 0))
            return close_item(cursor, found - 1, ITEM_RETURNED);
        cursor->stray_ends += !cursor->after_gap;
        return NULL;
    }
    if (shape->kind == STF_ENTER || shape->kind == STF_PUSH) {
        if (VT_LIKELY(cursor->open.count - cursor->holes < DEEPEST_NESTING)) {
            MUST_RESERVE(&cursor->open, cursor->open.count + 1);
            return open_item(cursor, shape->kind == STF_PUSH);
        }
        refuse_nesting(cursor);
        return NULL;
    }
    if (VT_UNLIKELY(shape->value_count > 0)) {
        translation_of_values(cursor, shape);
        shorten_at_cut(cursor, shape->kind);
    }
    event->item = cursor->call > 0 ? &cursor->open.items[cursor->call - 1] : NULL;
    return event;
}

static VT_NOINLINE struct event *next_slowly(struct cursor *cursor)
{
    struct event *event = NULL;
    do {
        struct stf_shape *shape =
            VT_LIKELY(cursor->state == CURSOR_READING) ? stf_reader_next(&cursor->reader) : NULL;
        event = VT_LIKELY(shape != NULL) ? take_record(cursor, shape) : leave_block(cursor);
    } while (VT_UNLIKELY(event == NULL) && cursor->state != CURSOR_AT_END);
    return event;
}

/* Does what next_slowly() would do, for the records that make up most of a trace. It changes
 * nothing until it knows that it can finish. */
struct event *cursor_next(struct cursor *cursor)
{
    struct stf_reader *reader = &cursor->reader;
    const uint8_t *after = reader->next[STF_SHAPES];
    struct stf_shape *shape =
        VT_LIKELY(cursor->state == CURSOR_READING) ? stf_reader_peek(reader, &after) : NULL;
    if (VT_UNLIKELY(shape == NULL || shape->prepared < QUICK_ENTER ||
                    !stf_reader_can_vary(reader, shape)))
        return next_slowly(cursor);
    struct event *event = &cursor->event;
    if (shape->prepared >= QUICK_UNTIMED) {
        translation_take(cursor, shape);
        reader->next[STF_SHAPES] = after;
        show_shape(cursor, shape);
        event->item = cursor->call > 0 ? &cursor->open.items[cursor->call - 1] : NULL;
        return event;
    }

    uint64_t elapsed;
    const uint8_t *values = stf_get_unsigned(reader->next[STF_VALUES], &elapsed);
    uint64_t along = reader->ticks + elapsed - (uint64_t)cursor->line.ticks;
    size_t depth = cursor->open.count;
    bool enters = shape->prepared != QUICK_LEAVE;
    bool plain = enters ? depth < cursor->open.capacity : depth > 0 && cursor->call == depth;
    if (VT_UNLIKELY(!plain || values > reader->end[STF_VALUES] || along >= cursor->line_ticks))
        return next_slowly(cursor);
    if (shape->prepared == QUICK_VARYING_ENTER) {
        stf_reader_vary(reader, shape, stf_layout_of(STF_ENTER).differences, 0);
        int64_t *keys = stf_shape_spare_keys(shape);
        keys[0] = trace_global_id(cursor->process, STF_FUNCTION, shape->keys[0]);
        keys[1] = trace_global_id(cursor->process, STF_SITE, shape->keys[1]);
    }
    reader->next[STF_SHAPES] = after;
    reader->next[STF_VALUES] = values;
    reader->ticks += elapsed;
    event->time = MAX(event->time, translation_of_ticks(cursor, along));
    show_shape(cursor, shape);
    return enters ? open_item(cursor, false) : close_top(cursor, depth - 1, ITEM_RETURNED);
}
