#include "viewer/sweep.h"

#include "analyzer/model/leaves.h"
#include "analyzer/profile/counters.h"

enum {
    DEEPEST = 63, /* what lies below shares the last level */
    MOST_ALARMS = 100,
    RECENT_STATES = 256
};

/* The user words of an item. The first is that of the charge. */
enum {
    LEVEL = 1, /* as a bit */
    SPAN       /* 1 + the position of its span, or 0 */
};

struct nesting {
    uint32_t parent, depth;
};

struct sweeper {
    struct charge charge;
    const struct sweep_plan *plan;
    struct selection window;
    struct sketch result;
    struct mixer mixer;
    int64_t bin_end; /* INT64_MAX after the last bin */
    int64_t last_entry;
    uint64_t taken, ever_taken; /* levels */
    size_t ended_pieces;
    struct vt_map states, curves;
    VT_ARRAY(struct nesting) nestings; /* by state */
    struct recent {
        uint64_t key;
        uint32_t state;
    } recent[RECENT_STATES];
};

static VT_NOINLINE uint32_t look_up_state(struct sweeper *sweeper, struct state state)
{
    if (sweeper->nestings.items[state.parent].depth > DEEPEST)
        state.parent = sweeper->nestings.items[state.parent].parent;
    uint32_t number = (uint32_t)vt_map_get_number(&sweeper->states, state_key(state));
    if (number == 0) {
        number = states_find(sweeper->plan->states, state);
        must(vt_map_put_number(&sweeper->states, state_key(state), number));
        MUST_RESERVE(&sweeper->mixer.sums, (size_t)number + 1);
        MUST_RESERVE(&sweeper->nestings, (size_t)number + 1);
        sweeper->nestings.items[number] =
            (struct nesting){state.parent, sweeper->nestings.items[state.parent].depth + 1};
    }
    return number;
}

VT_INLINE uint32_t find_state(struct charge *charge, uint32_t caller, const struct item *what)
{
    struct sweeper *sweeper = (struct sweeper *)charge;
    struct state state = {caller, what->function, what->colour};
    uint64_t key = state_key(state);
    struct recent *recent = &sweeper->recent[(state.function + 16 * state.parent) % RECENT_STATES];
    if (VT_UNLIKELY(recent->key != key || recent->state == 0))
        *recent = (struct recent){key, look_up_state(sweeper, state)};
    return recent->state;
}

/* A piece ends where the charge has got to since. One that goes on from the last is joined to it.
 */
static void end_pieces(struct sweeper *sweeper)
{
    __typeof__(sweeper->result.pieces) *pieces = &sweeper->result.pieces;
    size_t first = sweeper->ended_pieces;
    if (first == pieces->count || pieces->items[first].start == sweeper->charge.time)
        return;
    for (size_t i = first; i < pieces->count; i++)
        pieces->items[i].end =
            MAX(MIN(sweeper->charge.time, sweeper->window.end), pieces->items[i].start + 1);
    struct piece *last = &pieces->items[pieces->count - 1];
    if (first > 0 && first + 1 == pieces->count && last[-1].state == last->state &&
        last[-1].end == last->start && last[-1].time + last->time == last->end - last[-1].start) {
        last[-1].end = last->end;
        last[-1].time += last->time;
        pieces->count--;
    }
    sweeper->ended_pieces = pieces->count;
}

static VT_NOINLINE void add_piece(struct sweeper *sweeper, uint32_t state, int64_t time)
{
    int64_t now = sweeper->charge.time;
    end_pieces(sweeper);
    if (time != 0 && state != STATE_NONE)
        MUST_PUSH(&sweeper->result.pieces, (struct piece){now, now + 1, time, state});
}

VT_INLINE void add_time(struct charge *charge, uint32_t state, int64_t time, bool of_polls)
{
    struct sweeper *sweeper = (struct sweeper *)charge;
    (void)of_polls;
    if (VT_UNLIKELY(sweeper->result.has_spans) && sweeper->plan->with_pieces)
        add_piece(sweeper, state, time);
    /* A bin cannot give back more than it has, and its state must stay among the used ones. */
    if (VT_UNLIKELY(time < 0))
        time = MAX(time, MIN(1 - sweeper->mixer.sums.items[state], 0));
    mixer_add(&sweeper->mixer, state, time);
}

static const struct charge_accounts accounts = {find_state, add_time};

/* Ends the bins that lie before `time`. Unless `known`, the rest of them stays empty. */
static VT_NOINLINE void end_bins(struct sweeper *sweeper, int64_t time, bool known)
{
    while (sweeper->bin_end <= MIN(time, sweeper->window.end)) {
        if (known)
            charge_advance(&sweeper->charge, &accounts, sweeper->bin_end);
        mixer_pour(&sweeper->mixer, &sweeper->result.strip);
        sweeper->bin_end += (int64_t)1 << sweeper->plan->grid.shift;
    }
    if (sweeper->bin_end > sweeper->window.end)
        sweeper->bin_end = INT64_MAX;
}

VT_INLINE uint32_t take_time(struct sweeper *sweeper, const struct event *event)
{
    if (VT_UNLIKELY(event->time >= sweeper->bin_end))
        end_bins(sweeper, event->time, true);
    return charge_event(&sweeper->charge, &accounts, event);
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
    uint32_t state = take_time(sweeper, event);
    item->user[LEVEL] = item->user[SPAN] = 0;
    if (state == STATE_NONE)
        return;
    uint64_t level = free_level(sweeper);
    sweeper->last_entry = event->time;
    sweeper->taken |= level;
    sweeper->ever_taken |= level;
    item->user[LEVEL] = (int64_t)level;
    if (sweeper->result.has_spans)
        item->user[SPAN] =
            (int64_t)add_span(sweeper,
                              (struct span){event->time, sweeper->window.end, 1, 0, state,
                                            item->function, item->site, .form = SPAN_CONTINUES},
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
    take_time(sweeper, event);
    if (VT_UNLIKELY(event->end == ITEM_UNFINISHED))
        note_unfinished(sweeper, event);
    sweeper->taken &= ~(uint64_t)event->item->user[LEVEL];
    if (event->item->user[SPAN] != 0)
        end_span(sweeper, event);
}

/* Polls, a mark or overhead, which open no item. */
static void add_loose_span(struct sweeper *sweeper, const struct event *event)
{
    struct span span = {event->time, event->time, 1, .state = take_time(sweeper, event),
                        .form = event->kind == STF_MARK ? SPAN_MARK : SPAN_ASIDE};
    if (span.state == STATE_NONE)
        return;
    if (event->kind == STF_OVERHEAD) {
        span.busy = event->values[0];
        span.end += span.busy;
    } else {
        span.function = (uint32_t)event->keys->item.function;
        span.site = (uint32_t)event->keys->item.site;
        sweeper->ever_taken |= free_level(sweeper);
    }
    if (event->kind == STF_POLLS) {
        span.end += event->values[POLLS_SPAN];
        span.calls = event->values[POLLS_COUNT];
        span.busy = event->values[POLLS_BUSY];
    }
    if (span.end >= sweeper->window.start)
        add_span(sweeper, span, free_level(sweeper));
}

static void add_count(struct sweeper *sweeper, const struct event *event)
{
    uint32_t counter = (uint32_t)event->keys->at[0];
    struct curve *curve = MUST_FIND(&sweeper->result.curves, &sweeper->curves, counter,
                                    (struct curve){.counter = counter});
    curve_add(
        curve,
        (struct point){event->time, (double)counters_value(sweeper->charge.cursor->trace, event)},
        sweeper->plan->grid.shift);
}

static void add_alarm(struct sweeper *sweeper, const struct event *event)
{
    if (sweeper->result.alarms.count < MOST_ALARMS)
        MUST_PUSH(&sweeper->result.alarms,
                  (struct alarm){event->time, (uint32_t)event->keys->report.check,
                                 (uint32_t)event->keys->report.severity,
                                 (uint32_t)event->keys->report.text,
                                 event->item ? event->item->site : 0});
}

static void take_gap_or_pause(struct sweeper *sweeper, const struct event *event)
{
    int64_t since = sweeper->charge.time;
    if (charge_ends_gap(&sweeper->charge, event) && event->time > since) {
        add_span(sweeper, (struct span){since, event->time, .form = SPAN_GAP}, 1);
        end_pieces(sweeper);
        end_bins(sweeper, event->time, false);
    }
    take_time(sweeper, event);
}

static void take_event(void *sweeper, const struct event *event)
{
    switch (event->kind) {
    case STF_ENTER:
    case STF_PUSH:
        open_item(sweeper, event);
        break;
    case STF_LEAVE:
    case STF_POP:
        close_item(sweeper, event);
        break;
    case STF_POLLS:
    case STF_MARK:
    case STF_OVERHEAD:
        add_loose_span(sweeper, event);
        break;
    case STF_COUNT:
        add_count(sweeper, event);
        break;
    case STF_REPORT:
        add_alarm(sweeper, event);
        break;
    case STF_PAUSE:
    case EVENT_GAP:
        take_gap_or_pause(sweeper, event);
        break;
    default:
        break;
    }
}

static void take_leaves(void *state, const struct leaf *leaves, size_t count)
{
    struct sweeper *sweeper = state;
    for (const struct leaf *leaf = leaves; leaf < leaves + count; leaf++) {
        if (sweeper->result.has_spans || leaf->end >= sweeper->bin_end ||
            charge_leaf(&sweeper->charge, &accounts, leaf) == STATE_NONE) {
            leaves_show_events(sweeper->charge.cursor, leaf, take_event, sweeper);
            continue;
        }
        sweeper->last_entry = leaf->start;
        sweeper->ever_taken |= free_level(sweeper);
    }
}

struct sketch sweep_run(struct cursor *cursor, const struct sweep_plan *plan)
{
    struct grid grid = plan->grid;
    struct sweeper sweeper = {.plan = plan,
                              .window = {grid.first << grid.shift,
                                         (grid.first + grid.count) << grid.shift,
                                         .filter = plan->filter},
                              .result = {.strip.grid = grid, .has_spans = plan->most_spans > 0},
                              .bin_end = (grid.first + 1) << grid.shift};
    MUST_RESERVE(&sweeper.mixer.sums, FIRST_FREE_STATE);
    MUST_RESERVE(&sweeper.nestings, FIRST_FREE_STATE);
    charge_begin(&sweeper.charge, cursor, &sweeper.window);

    cursor_narrow(cursor, sweeper.window.start, sweeper.window.end);
    leaves_visit(cursor, &(struct thread_visitor){.event = take_event, .leaves = take_leaves},
                 &sweeper);
    int64_t last = MAX(cursor->thread->last, cursor->event.time);
    end_bins(&sweeper, last, true);
    charge_advance(&sweeper.charge, &accounts, last);
    end_pieces(&sweeper);
    end_bins(&sweeper, sweeper.window.end, false);

    sweeper.result.has_user_code = sweeper.charge.base == STATE_USER_CODE;
    sweeper.result.levels = 64 - (uint32_t)__builtin_clzll(sweeper.ever_taken | 1);
    mixer_release(&sweeper.mixer);
    free(sweeper.nestings.items);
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
    free(sketch->pieces.items);
    free(sketch->alarms.items);
}
