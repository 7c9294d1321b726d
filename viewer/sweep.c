#include "viewer/sweep.h"

#include "analyzer/profile/counters.h"

enum {
    DEEPEST = 63, /* what lies below shares the last level */
    MOST_ASIDES = 8,
    MOST_ALARMS = 100,
    RECENT_STATES = 256
};

/* The user words of an item. */
enum {
    PATH,  /* its state, or if it is hidden that of its caller */
    LEVEL, /* as a bit; 0 if it is hidden */
    SPAN   /* 1 + the position of its span, or 0 */
};

/* Polls or overhead, which take a steady share of the time until they end. */
struct aside {
    uint32_t state;
    int64_t until;
    double share;
};

struct sweeper {
    const struct sweep_plan *plan;
    struct cursor *cursor;
    struct selection window;
    struct sketch result;
    struct mixer mixer;
    bool filtered;
    uint32_t base, current;
    int64_t time, bin_end;
    int64_t last_entry;
    int64_t plain_until;        /* before this there is neither an aside nor the end of a bin */
    uint64_t taken, ever_taken; /* levels */
    struct aside asides[MOST_ASIDES];
    size_t aside_count;
    struct vt_map states, curves;
    struct recent {
        uint64_t key;
        uint32_t state;
    } recent[RECENT_STATES];
};

static VT_NOINLINE uint32_t look_up_state(struct sweeper *sweeper, struct state state)
{
    uint32_t number = (uint32_t)vt_map_get_number(&sweeper->states, state_key(state));
    if (number == 0) {
        number = states_find(sweeper->plan->states, state);
        must(vt_map_put_number(&sweeper->states, state_key(state), number));
        MUST_RESERVE(&sweeper->mixer.sums, (size_t)number + 1);
    }
    return number;
}

VT_INLINE uint32_t find_state(struct sweeper *sweeper, struct state state)
{
    uint64_t key = state_key(state);
    struct recent *recent = &sweeper->recent[(state.function + 16 * state.parent) % RECENT_STATES];
    if (VT_UNLIKELY(recent->key != key || recent->state == 0))
        *recent = (struct recent){key, look_up_state(sweeper, state)};
    return recent->state;
}

/* Charges a stretch within one bin. */
static void charge(struct sweeper *sweeper, int64_t until)
{
    int64_t left = until - sweeper->time;
    size_t kept = 0;
    for (size_t i = 0; i < sweeper->aside_count; i++) {
        const struct aside aside = sweeper->asides[i];
        int64_t overlap = MAX(MIN(aside.until, until) - sweeper->time, 0);
        int64_t taken = MIN(time_scale(overlap, aside.share), left);
        mixer_add(&sweeper->mixer, aside.state, taken);
        left -= taken;
        if (aside.until > until)
            sweeper->asides[kept++] = aside;
    }
    sweeper->aside_count = kept;
    mixer_add(&sweeper->mixer, sweeper->current, left);
    sweeper->time = until;
}

static VT_NOINLINE void advance_slowly(struct sweeper *sweeper, int64_t time)
{
    time = MIN(time, sweeper->window.end);
    while (sweeper->time < time) {
        charge(sweeper, MIN(time, sweeper->bin_end));
        if (sweeper->time == sweeper->bin_end) {
            mixer_pour(&sweeper->mixer, &sweeper->result.strip);
            sweeper->bin_end += (int64_t)1 << sweeper->plan->grid.shift;
        }
    }
    sweeper->plain_until =
        sweeper->aside_count > 0 ? 0 : MIN(sweeper->bin_end, sweeper->window.end);
}

VT_INLINE void advance(struct sweeper *sweeper, int64_t time)
{
    if (VT_UNLIKELY(time >= sweeper->plain_until)) {
        advance_slowly(sweeper, time);
    } else if (VT_LIKELY(time > sweeper->time)) {
        mixer_add(&sweeper->mixer, sweeper->current, time - sweeper->time);
        sweeper->time = time;
    }
}

VT_INLINE bool shows(const struct sweeper *sweeper, uint32_t function, int64_t time)
{
    const struct cursor *cursor = sweeper->cursor;
    return !sweeper->filtered || selection_shows_call(&sweeper->window, cursor->trace,
                                                      cursor->thread->rank, function, time);
}

VT_INLINE uint32_t path_below(const struct sweeper *sweeper, size_t position)
{
    return position > 0
               ? (uint32_t)sweeper->cursor->open.items[MIN(position, DEEPEST) - 1].user[PATH]
               : STATE_NONE;
}

/* The lowest level that is free, as a bit. */
VT_INLINE uint64_t free_level(const struct sweeper *sweeper)
{
    uint64_t taken = sweeper->taken & (UINT64_MAX >> 1);
    return ~taken & (taken + 1);
}

/* Returns 1 + the position of the span, or 0. */
static VT_NOINLINE size_t add_span(struct sweeper *sweeper, struct span span, uint64_t level)
{
    struct sketch *result = &sweeper->result;
    if (span.start >= sweeper->window.end)
        return 0;
    result->has_spans &= result->spans.count < sweeper->plan->most_spans;
    if (!result->has_spans)
        return 0;
    span.level = (uint8_t)__builtin_ctzll(level);
    MUST_PUSH(&result->spans, span);
    return result->spans.count;
}

VT_INLINE void open_item(struct sweeper *sweeper, const struct event *event)
{
    struct item *item = event->item;
    item->user[PATH] = path_below(sweeper, event->position);
    item->user[LEVEL] = item->user[SPAN] = 0;
    if (!shows(sweeper, item->function, event->time))
        return;
    uint64_t level = free_level(sweeper);
    sweeper->last_entry = event->time;
    sweeper->taken |= level;
    sweeper->ever_taken |= level;
    sweeper->current = find_state(
        sweeper, (struct state){(uint32_t)item->user[PATH], item->function, item->colour});
    item->user[PATH] = sweeper->current;
    item->user[LEVEL] = (int64_t)level;
    if (sweeper->result.has_spans)
        item->user[SPAN] = (int64_t)add_span(sweeper,
                                             (struct span){event->time, sweeper->window.end, 1, 0,
                                                           sweeper->current, item->function,
                                                           item->site, .form = SPAN_CONTINUES},
                                             level);
}

static void end_span(struct sweeper *sweeper, const struct event *event)
{
    size_t number = (size_t)event->item->user[SPAN];
    if (event->time < sweeper->window.start && number == sweeper->result.spans.count) {
        sweeper->result.spans.count--;
    } else if (event->end != ITEM_LOST || event->time < sweeper->window.end) {
        sweeper->result.spans.items[number - 1].end = event->time;
        sweeper->result.spans.items[number - 1].form = (uint8_t)span_form_of(event->end);
    }
}

static VT_NOINLINE void note_unfinished(struct sweeper *sweeper, const struct event *event)
{
    const struct item *item = event->item;
    if (item->start == sweeper->last_entry && item->user[LEVEL] != 0 &&
        sweeper->result.unfinished.function == 0)
        sweeper->result.unfinished =
            (struct span){item->start,
                          event->time,
                          .function = item->function,
                          .site = item->site,
                          .level = (uint8_t)__builtin_ctzll((uint64_t)item->user[LEVEL]),
                          .form = SPAN_UNFINISHED};
}

VT_INLINE void close_item(struct sweeper *sweeper, const struct event *event)
{
    if (VT_UNLIKELY(event->end == ITEM_UNFINISHED))
        note_unfinished(sweeper, event);
    sweeper->taken &= ~(uint64_t)event->item->user[LEVEL];
    if (event->item->user[SPAN] != 0)
        end_span(sweeper, event);
    size_t top = sweeper->cursor->open.count;
    uint32_t path = top > 0 ? (uint32_t)sweeper->cursor->open.items[top - 1].user[PATH] : 0;
    sweeper->current = path != STATE_NONE ? path : sweeper->base;
}

/* A span that opens no item. */
static void add_loose_span(struct sweeper *sweeper, struct span span)
{
    sweeper->ever_taken |= span.state != STATE_OVERHEAD ? free_level(sweeper) : 0;
    if (span.end < sweeper->window.start)
        return;
    add_span(sweeper, span, free_level(sweeper));
    if (span.busy <= 0 || span.end <= span.start || sweeper->aside_count == MOST_ASIDES)
        return;
    sweeper->asides[sweeper->aside_count++] =
        (struct aside){span.state, span.end, (double)span.busy / (double)(span.end - span.start)};
    sweeper->plain_until = 0;
}

static void add_polls_or_mark(struct sweeper *sweeper, const struct event *event)
{
    struct span span = {event->time,
                        event->time,
                        1,
                        .function = (uint32_t)event->keys->item.function,
                        .site = (uint32_t)event->keys->item.site,
                        .form = SPAN_MARK};
    if (!shows(sweeper, span.function, event->time))
        return;
    struct state state = {path_below(sweeper, sweeper->cursor->open.count), span.function, 0};
    if (event->kind == STF_POLLS) {
        span.form = SPAN_ASIDE;
        span.end += event->values[POLLS_SPAN];
        span.calls = event->values[POLLS_COUNT];
        span.busy = event->values[POLLS_BUSY];
    } else {
        state.colour = (uint32_t)event->keys->at[2];
    }
    span.state = find_state(sweeper, state);
    add_loose_span(sweeper, span);
}

static void add_count(struct sweeper *sweeper, const struct event *event)
{
    uint32_t counter = (uint32_t)event->keys->at[0];
    struct curve *curve = MUST_FIND(&sweeper->result.curves, &sweeper->curves, counter,
                                    (struct curve){.counter = counter});
    curve_add(curve,
              (struct point){event->time, (double)counters_value(sweeper->cursor->trace, event)},
              sweeper->plan->grid.shift);
}

/* Nobody knows what ran until `time`. */
static void skip_to(struct sweeper *sweeper, int64_t time)
{
    uint32_t current = sweeper->current;
    sweeper->current = STATE_NONE;
    advance(sweeper, time);
    sweeper->current = current;
}

static VT_NOINLINE void take_rare(struct sweeper *sweeper, const struct event *event)
{
    bool resumes = event->kind == STF_PAUSE && event->keys->at[0] == 0;
    if (event->kind == EVENT_GAP || (resumes && sweeper->current == sweeper->base)) {
        if (event->time > sweeper->time)
            add_span(sweeper, (struct span){sweeper->time, event->time, .form = SPAN_GAP}, 1);
        skip_to(sweeper, event->time);
    }
    advance(sweeper, event->time);
    if (event->kind == STF_POLLS || event->kind == STF_MARK)
        add_polls_or_mark(sweeper, event);
    else if (event->kind == STF_OVERHEAD)
        add_loose_span(sweeper,
                       (struct span){event->time, event->time + event->values[0], 1,
                                     event->values[0], STATE_OVERHEAD, .form = SPAN_ASIDE});
    else if (event->kind == STF_COUNT)
        add_count(sweeper, event);
    else if (event->kind == STF_REPORT && sweeper->result.alarms.count < MOST_ALARMS)
        MUST_PUSH(&sweeper->result.alarms,
                  (struct alarm){event->time, (uint32_t)event->keys->report.check,
                                 (uint32_t)event->keys->report.severity,
                                 (uint32_t)event->keys->report.text,
                                 event->item ? event->item->site : 0});
}

static void take_events(struct sweeper *sweeper)
{
    for (const struct event *event; (event = cursor_next(sweeper->cursor)) != NULL;) {
        switch (event->kind) {
        case STF_ENTER:
        case STF_PUSH:
            advance(sweeper, event->time);
            open_item(sweeper, event);
            break;
        case STF_LEAVE:
        case STF_POP:
            advance(sweeper, event->time);
            close_item(sweeper, event);
            break;
        case STF_POLLS:
        case STF_MARK:
        case STF_OVERHEAD:
        case STF_COUNT:
        case STF_REPORT:
        case STF_PAUSE:
        case EVENT_GAP:
            take_rare(sweeper, event);
            break;
        default:
            break;
        }
    }
}

struct sketch sweep_run(struct cursor *cursor, const struct sweep_plan *plan)
{
    const struct thread *thread = cursor->thread;
    struct grid grid = plan->grid;
    struct sweeper sweeper = {.plan = plan,
                              .cursor = cursor,
                              .window = {grid.first << grid.shift,
                                         (grid.first + grid.count) << grid.shift,
                                         .filter = plan->filter},
                              .result = {.strip.grid = grid, .has_spans = plan->most_spans > 0},
                              .filtered = filter_restricts(plan->filter, FILTER_FUNCTIONS),
                              .time = grid.first << grid.shift,
                              .bin_end = (grid.first + 1) << grid.shift};
    MUST_RESERVE(&sweeper.mixer.sums, FIRST_FREE_STATE);
    if (thread->role == STF_ROLE_THREAD && !thread_is_openmp_worker(thread) &&
        shows(&sweeper, FUNCTION_USER_CODE, thread->first) &&
        trace_property(cursor->trace, "user-code") == NULL)
        sweeper.current = sweeper.base = STATE_USER_CODE;

    cursor_narrow(cursor, sweeper.window.start, sweeper.window.end);
    skip_to(&sweeper, thread->first);
    take_events(&sweeper);
    advance(&sweeper, thread->last);
    skip_to(&sweeper, sweeper.window.end);

    sweeper.result.levels = 64 - (uint32_t)__builtin_clzll(sweeper.ever_taken | 1);
    mixer_release(&sweeper.mixer);
    vt_map_clear(&sweeper.states);
    vt_map_clear(&sweeper.curves);
    return sweeper.result;
}

void sketch_release(struct sketch *sketch)
{
    strip_release(&sketch->strip);
    for (size_t i = 0; i < sketch->curves.count; i++)
        free(sketch->curves.items[i].points.items);
    free(sketch->curves.items);
    free(sketch->spans.items);
    free(sketch->alarms.items);
}
