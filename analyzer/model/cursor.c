#include "analyzer/model/cursor.h"

#include "analyzer/model/definitions.h"
#include "analyzer/model/open_ranges.h"
#include "util/must.h"
#include "util/workers.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    FUNCTION_AND_SITE = 3, /* as bits for the keys of an ENTER */
    MEMORY_SHARE = 8,      /* open blocks may take one part in this many of the memory */
    DEEPEST_NESTING = 1 << 20
};

/* How a field is put into the terms of the trace. Ids have their kind of definition as meaning. */
enum meaning {
    PLAIN = 0,
    PEER = 254,
    DURATION
};

/* The values of shape->prepared: how cursor_next() takes a record. */
enum route {
    UNPREPARED,
    SLOWLY,
    QUICK_UNTIMED,
    QUICK_ENTER,
    QUICK_VARYING_ENTER,
    QUICK_LEAVE
};

static const struct {
    const char *name;
    int meaning;
} field_meanings[] = {
    {"function", STF_FUNCTION},
    {"label", STF_LABEL},
    {"site", STF_SITE},
    {"comm", STF_COMM},
    {"window", STF_WINDOW},
    {"file", STF_FILE},
    {"peer", PEER},
    {"root", PEER},
    {"target", PEER},
    {"busy", DURATION},
    {"span", DURATION},
    {"duration", DURATION},
    {"counter", STF_COUNTER},
    {"check", STF_STRING},
    {"text", STF_STRING},
    {"module", STF_STRING},
    {"member", PEER},
    {"instruction", STF_INSTRUCTION},
};

static uint8_t meanings[256][STF_MAX_KEYS + STF_MAX_VALUES];

static void find_meanings(void)
{
    for (int kind = 0; kind < 256; kind++) {
        const char *name = stf_kind_fields(kind);
        for (size_t field = 0; *name != '\0'; field++) {
            size_t length = strcspn(name, " ");
            for (size_t i = 0; i < VT_COUNT_OF(field_meanings); i++) {
                if (strlen(field_meanings[i].name) == length &&
                    strncmp(field_meanings[i].name, name, length) == 0)
                    meanings[kind][field] = (uint8_t)field_meanings[i].meaning;
            }
            name += length + (name[length] == ' ');
        }
    }
}

static enum route route_for(const struct stf_shape *shape)
{
    bool nests = shape->kind == STF_ENTER || shape->kind == STF_LEAVE || shape->kind == STF_PUSH ||
                 shape->kind == STF_POP;
    if (shape->value_count > 0)
        return SLOWLY;
    if (shape->traits == STF_TIMED && shape->kind == STF_ENTER &&
        shape->differences == FUNCTION_AND_SITE && shape->sizes == 0)
        return QUICK_VARYING_ENTER;
    if (nests && stf_shape_varies(shape))
        return SLOWLY;
    if (shape->traits == STF_TIMED && shape->kind == STF_ENTER)
        return QUICK_ENTER;
    if (shape->traits == STF_TIMED && shape->kind == STF_LEAVE)
        return QUICK_LEAVE;
    return nests || shape->traits & STF_TIMED ? SLOWLY : QUICK_UNTIMED;
}

VT_INLINE int64_t world_rank_of(struct cursor *cursor, uint32_t comm, int64_t peer)
{
    uint32_t rank = cursor->thread->rank;
    if (peer == STF_ANY || peer == STF_NONE)
        return peer;
    if (peer == STF_LOCAL_ROOT)
        return rank;
    struct known_peer *known = &cursor->peers[(((uint64_t)peer + comm) * VT_HASH_MULTIPLIER >> 32) %
                                              VT_COUNT_OF(cursor->peers)];
    if (VT_UNLIKELY(known->comm != comm || known->peer != peer || comm == 0)) {
        int32_t world_rank = trace_world_rank(cursor->trace, comm, rank, peer);
        *known = (struct known_peer){peer == (int32_t)peer ? comm : 0, (int32_t)peer, world_rank};
    }
    return known->world_rank;
}

/* A peer is a rank of the nearest communicator or window before it, which has been translated. */
VT_INLINE uint32_t comm_of_peer(const struct trace *trace, struct stf_shape *shape, unsigned peer)
{
    const int64_t *keys = stf_shape_spare_keys(shape);
    for (unsigned i = peer; i-- > 0;) {
        if (meanings[shape->kind][i] == STF_COMM)
            return (uint32_t)keys[i];
        if (meanings[shape->kind][i] == STF_WINDOW)
            return trace->windows.items[keys[i]].comm;
    }
    return 0;
}

/* `which` has a bit for each key. */
VT_INLINE void translate_keys(struct cursor *cursor, struct stf_shape *shape, unsigned which)
{
    const struct trace *trace = cursor->trace;
    int64_t *out = stf_shape_spare_keys(shape);
    for (; which != 0; which &= which - 1) {
        unsigned i = (unsigned)__builtin_ctz(which);
        int meaning = i < stf_layout_of(shape->kind).keys ? meanings[shape->kind][i] : PLAIN;
        int64_t key = shape->keys[i];
        if (meaning == PEER)
            key = world_rank_of(cursor, comm_of_peer(trace, shape, i), key);
        else if (VT_UNLIKELY(meaning != PLAIN && meaning < PEER))
            key = trace_global_id(cursor->process, meaning, key);
        out[i] = key;
    }
}

static VT_COLD void prepare_shape(struct cursor *cursor, struct stf_shape *shape)
{
    translate_keys(cursor, shape, (1U << shape->key_count) - 1);
    shape->prepared = route_for(shape);
}

static void translate_values(struct cursor *cursor, const struct stf_shape *shape)
{
    const struct stf_layout layout = stf_layout_of(shape->kind);
    double slope = cursor->timebase->segments.items[cursor->segment].slope;
    int64_t *values = cursor->reader.values;
    for (unsigned i = 0; i < layout.values; i++) {
        if (meanings[shape->kind][layout.keys + i] == DURATION)
            values[i] = time_scale(MAX(values[i], 0), slope);
    }
}

static pthread_once_t meanings_found = PTHREAD_ONCE_INIT;

enum stf_kind cursor_field_refers_to(enum stf_kind kind, unsigned field)
{
    pthread_once(&meanings_found, find_meanings);
    int meaning = meanings[kind][field];
    return meaning == PEER || meaning == DURATION ? 0 : meaning;
}

void cursor_open(struct cursor *cursor, struct trace *trace, const struct thread *thread,
                 struct stf_scratch *scratch)
{
    pthread_once(&meanings_found, find_meanings);
    *cursor = (struct cursor){.trace = trace,
                              .thread = thread,
                              .process = &trace->processes.items[thread->rank],
                              .event = {.time = thread->first, .values = cursor->reader.values},
                              .reader = {.archive = trace->archive, .scratch = scratch},
                              .end_block = thread->block_count,
                              .timebase = trace->processes.items[thread->rank].timebase,
                              .state = CURSOR_BETWEEN_BLOCKS};
}

/* The first block whose last event is after `time`, or else the last block. */
static size_t block_beyond(const struct cursor *cursor, int64_t time)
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
    cursor->end_block = block_beyond(cursor, end) + 1;
    if (start <= 0 || !has_only_mpi_calls(cursor->trace))
        return;
    size_t first = MAX(block_beyond(cursor, start - 1), 1) - 1;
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
    cursor->next_block = first;
    cursor->resuming = first > 0 ? &marks->blocks.items[first] : NULL;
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

/* Opens the next item of the bookmark, or returns NULL. */
static struct event *resume(struct cursor *cursor)
{
    const struct bookmark *mark = cursor->resuming;
    struct event *event = &cursor->event;
    if (cursor->open.count == mark->item_count) {
        event->time = mark->time;
        cursor->resuming = NULL;
        return NULL;
    }
    const struct bookmarks *marks = &cursor->trace->bookmarks[cursor->thread->index];
    const struct item *item = &marks->items.items[mark->first_item + cursor->open.count];
    cursor->made_up =
        (union event_keys){.item = {item->function, item->site, item->lane, item->colour}};
    event->kind = item->is_range ? STF_PUSH : STF_ENTER;
    event->time = item->start;
    event->keys = &cursor->made_up;
    MUST_RESERVE(&cursor->open, cursor->open.count + 1);
    return open_item(cursor, item->is_range);
}

/* Goes on where there is no record to read. Returns an event that it made up, or NULL. */
static VT_COLD struct event *leave_block(struct cursor *cursor)
{
    const struct thread *thread = cursor->thread;
    if (cursor->resuming != NULL)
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
        prepare_shape(cursor, shape);
    else
        translate_keys(cursor, shape, shape->differences | shape->sizes);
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
        translate_values(cursor, shape);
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
    const uint8_t *after = NULL;
    struct stf_shape *shape =
        VT_LIKELY(cursor->state == CURSOR_READING) ? stf_reader_peek(reader, &after) : NULL;
    if (VT_UNLIKELY(shape == NULL || shape->prepared < QUICK_UNTIMED))
        return next_slowly(cursor);
    struct event *event = &cursor->event;
    if (shape->prepared == QUICK_UNTIMED) {
        if (stf_shape_varies(shape) &&
            VT_UNLIKELY(!stf_reader_vary(reader, shape, shape->differences, shape->sizes)))
            return next_slowly(cursor);
        translate_keys(cursor, shape, shape->differences | shape->sizes);
        reader->next[STF_SHAPES] = after;
        reader->operations += (shape->traits & STF_OPERATION) != 0;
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
        if (VT_UNLIKELY(!stf_reader_vary(reader, shape, FUNCTION_AND_SITE, 0)))
            return next_slowly(cursor);
        int64_t *keys = stf_shape_spare_keys(shape);
        keys[0] = trace_global_id(cursor->process, STF_FUNCTION, shape->keys[0]);
        keys[1] = trace_global_id(cursor->process, STF_SITE, shape->keys[1]);
    }
    reader->next[STF_SHAPES] = after;
    reader->next[STF_VALUES] = values;
    reader->ticks += elapsed;
    int64_t time = cursor->line.ns + (int64_t)((double)(int64_t)along * cursor->line.slope + 0.5);
    event->time = MAX(event->time, time);
    show_shape(cursor, shape);
    return enters ? open_item(cursor, false) : close_top(cursor, depth - 1, ITEM_RETURNED);
}

struct pass {
    struct trace *trace;
    void (*work)(struct cursor *cursor, void *context);
    void *context;
    struct stf_scratch *scratches; /* by worker */
};

static void run_thread(void *context, size_t task, size_t worker)
{
    const struct pass *pass = context;
    struct trace *trace = pass->trace;
    struct cursor cursor;
    cursor_open(&cursor, trace, &trace->threads.items[trace->own_threads.first + task],
                &pass->scratches[worker]);
    pass->work(&cursor, pass->context);
    cursor_close(&cursor);
}

void cursors_begin_pass(struct trace *trace, const char *pass)
{
    trace->pass = pass;
    trace->blocks_read = 0;
}

void cursors_run(struct trace *trace, const char *pass,
                 void (*work)(struct cursor *cursor, void *context), void *context)
{
    cursors_begin_pass(trace, pass);
    size_t threads = trace->own_threads.end - trace->own_threads.first;
    size_t count = MAX(MIN(vt_workers_cores(trace->team->neighbours), threads), 1);
    struct pass state = {trace, work, context, must_allocate(count, sizeof *state.scratches)};
    struct vt_workers *workers = vt_workers_open(count);
    vt_workers_run(workers, (struct vt_job){run_thread, &state, .count = threads});
    vt_workers_close(workers);
    for (size_t i = 0; i < count; i++)
        stf_scratch_release(&state.scratches[i]);
    free(state.scratches);
    trace_share_notes(trace);
}

/* The time at which a record's activity ends. */
static int64_t end_of_record(struct cursor *cursor, const struct stf_shape *shape, int64_t time)
{
    if (shape->kind != STF_POLLS && shape->kind != STF_OVERHEAD)
        return time;
    translate_values(cursor, shape);
    return time + cursor->reader.values[shape->kind == STF_POLLS ? POLLS_SPAN : 0];
}

static void find_time_range(struct cursor *cursor, void *context)
{
    (void)context;
    struct thread *thread = &cursor->trace->threads.items[cursor->thread->index];
    thread->first = INT64_MAX;
    thread->last = INT64_MIN;
    for (size_t i = 0; i < thread->block_count; i++) {
        /* Two blocks at the end, as the last may hold no timed record. */
        bool near_end = i + 2 >= thread->block_count;
        if (thread->first != INT64_MAX && !near_end)
            continue;
        stf_reader_load(&cursor->reader, &thread->blocks[i]);
        for (const struct stf_shape *shape; (shape = stf_reader_next(&cursor->reader)) != NULL;) {
            if (!(shape->traits & STF_TIMED))
                continue;
            int64_t time = timebase_time(cursor->timebase, &cursor->segment, cursor->reader.ticks);
            thread->first = MIN(thread->first, time);
            time = end_of_record(cursor, shape, time);
            thread->last = MAX(thread->last, time);
            if (!near_end)
                break;
            if (shape->kind == STF_PAUSE)
                thread->ends_paused = shape->keys[0] != 0;
        }
    }
}

void cursors_find_time_ranges(struct trace *trace)
{
    cursors_run(trace, NULL, find_time_range, NULL);
}
