#include "analyzer/replay/shares/stepping.h"

#include "analyzer/model/leaves.h"
#include "analyzer/replay/describe.h"
#include "analyzer/replay/keys.h"
#include "analyzer/replay/lookahead.h"
#include "util/must.h"

enum {
    WORD = sizeof(int64_t),
    MOST_BLOCKING = 4 /* operations in one call */
};

#define UNNUMBERED (UINT64_C(1) << 63)

VT_INLINE struct step *add_step(struct batch_state *state, enum step_kind kind,
                                const struct item *item, unsigned detail, size_t words)
{
    enum step_edge edge = kind == STEP_ENTER   ? EDGE_ENTER
                          : kind == STEP_LEAVE ? EDGE_LEAVE
                                               : EDGE_NONE;
    return step_add(&state->steps,
                    &(struct step){state->time, item ? item->function : 0, item ? item->site : 0,
                                   state->thread, kind, edge, detail, words});
}

/* Field by field: to fill a struct and then copy it would stall the processor. */
VT_INLINE struct ending *add_ending(struct batch_state *state, uint64_t number, int32_t thread)
{
    MUST_RESERVE(&state->endings, state->endings.count + 1);
    struct ending *ending = &state->endings.items[state->endings.count++];
    ending->number = number;
    ending->bytes = -1;
    ending->thread = thread;
    ending->depth = state->depth;
    ending->outcome = STF_COMPLETED;
    ending->is_receive = ending->undescribed = ending->is_started = false;
    return ending;
}

/* `kind` is the event's, as a constant where that is known. */
VT_INLINE struct step *add_start(struct batch_state *state, const struct event *event,
                                 enum stf_kind kind, bool is_numbered)
{
    const struct trace *trace = state->cursor.trace;
    size_t offset = state->steps.count;
    struct step *step = add_step(state, STEP_START, event->item, 0,
                                 sizeof(struct batch_start) / WORD + (kind == STF_COLLECTIVE));
    struct batch_start *start = (void *)step->words;
    struct operation *is = memset(start->operation, 0, sizeof start->operation);
    uint64_t number = VT_LIKELY(is_numbered) ? event->operation : UNNUMBERED | ++state->unnumbered;
    is->kind = kind;
    is->outcome = OPERATION_UNDER_WAY;
    is->rank = state->rank;
    is->peer = STF_NONE;
    is->number = number;
    describe(trace, event->keys, event->values, is);
    bool is_message = kind == STF_POST || kind == STF_SEND;
    bool is_blocking = !(is->flags & STF_NONBLOCKING);
    if (is_message)
        is->channel = keys_open_channel(trace, is);
    if (kind == STF_COLLECTIVE)
        *start->persistent = event->keys->collective.persistent;
    start->entered = event->item ? event->item->start : state->time;
    bool is_wildcard = kind == STF_POST && lookahead_is_wildcard(event->keys);
    if (VT_LIKELY(is_numbered))
        MUST_PUSH(&state->pending,
                  (struct pending){number, state->events, offset,
                                   is_wildcard || (is_message && !state->has_no_voids),
                                   is_wildcard});
    if (is_blocking)
        add_ending(state, number, (int32_t)state->thread);
    return step;
}

/* The entry of a blocking operation of the open call, or else a new one. */
VT_INLINE struct ending *find_ending(struct batch_state *state, const struct event *event)
{
    struct operation_ref ref = event_ref(state->cursor.trace, state->cursor.thread, event);
    int32_t thread = ref.thread ? (int32_t)ref.thread->index : -1;
    size_t count = thread >= 0 ? state->endings.count : 0;
    for (size_t i = count; i > 0 && i + MOST_BLOCKING > count; i--) {
        struct ending *ending = &state->endings.items[i - 1];
        if (ending->number == ref.number && ending->thread == thread)
            return ending;
    }
    return add_ending(state, ref.number, thread);
}

static VT_NOINLINE void amend(struct batch_state *state, const struct pending *pending,
                              struct fate fate)
{
    struct operation *is = (void *)(state->steps.items + pending->offset + sizeof(struct step));
    is->voided = fate.voided;
    if (pending->is_wildcard && (fate.peer != STF_ANY || fate.tag != STF_ANY)) {
        is->peer = (int32_t)fate.peer;
        is->tag = fate.tag;
    }
    is->channel = keys_open_channel(state->cursor.trace, is);
}

VT_INLINE void decide(struct batch_state *state, struct pending *pending, struct fate fate)
{
    pending->undecided = false;
    if (VT_UNLIKELY(fate.voided || pending->is_wildcard))
        amend(state, pending, fate);
}

/* Returns whether its start is among the steps. */
VT_INLINE bool decide_by_end(struct batch_state *state, const struct ending *ending)
{
    size_t count = state->pending.count;
    if (ending->thread != (int32_t)state->thread || count == 0)
        return false;
    uint64_t back = state->pending.items[count - 1].number - ending->number;
    struct pending *pending = &state->pending.items[back < count ? count - 1 - back : 0];
    if (pending->number != ending->number)
        return false;
    if (pending->undecided)
        decide(state, pending,
               (struct fate){scout_is_voiding(ending->outcome),
                             ending->is_receive ? ending->peer : STF_ANY,
                             ending->is_receive ? ending->tag : STF_ANY});
    return true;
}

VT_INLINE void note_ending(struct batch_state *state, const struct event *event)
{
    struct ending *ending = find_ending(state, event);
    const union event_keys *keys = event->keys;
    if (event->kind == STF_RECV) {
        ending->is_receive = true;
        ending->undescribed = keys->recv.bytes < 0;
        ending->comm = (uint32_t)keys->recv.comm;
        ending->peer = keys->recv.peer;
        ending->tag = keys->recv.tag;
        ending->bytes = MAX(keys->recv.bytes, 0);
    } else if (event->kind == STF_IO_SHORT) {
        ending->bytes = MAX(keys->done.result, 0);
    } else if (keys->done.result >= 0 && keys->done.result <= STF_FREED) {
        ending->outcome = (uint8_t)keys->done.result;
    }
    ending->is_started = decide_by_end(state, ending);
}

/* Finishes the operations of the innermost call, `item`. `leave` is NULL unless that ends. Returns
 * the last of their steps, or NULL. */
VT_INLINE struct step *settle(struct batch_state *state, const struct item *item,
                              const struct event *leave)
{
    struct step *step = NULL;
    size_t first = state->endings.count;
    while (first > 0 && state->endings.items[first - 1].depth >= state->depth)
        first--;
    int64_t entered = item ? item->start : state->time;
    bool has_overhead = leave != NULL && state->overhead_start >= entered;
    for (size_t i = first; i < state->endings.count; i++) {
        const struct ending *ending = &state->endings.items[i];
        unsigned outcome = ending->outcome;
        if (VT_UNLIKELY(leave != NULL && leave->end != ITEM_RETURNED) && outcome == STF_COMPLETED &&
            !ending->is_receive)
            outcome = leave->end == ITEM_UNFINISHED ? OPERATION_STUCK : OPERATION_ABANDONED;
        if (!ending->is_started && !ending->is_receive && !state->has_no_voids)
            decide_by_end(state, ending);
        bool has_rest = (ending->is_receive && !ending->is_started) || has_overhead;
        step = add_step(
            state, STEP_FINISH, item, outcome,
            (sizeof(struct batch_finish) + has_rest * sizeof(struct batch_finish_rest)) / WORD);
        struct batch_finish *finish = (void *)step->words;
        finish->number = ending->number;
        finish->entered = entered;
        finish->bytes = ending->bytes;
        finish->thread = ending->thread;
        finish->is_receive = ending->is_receive;
        finish->undescribed = ending->undescribed;
        if (VT_UNLIKELY(has_rest))
            *finish->rest = (struct batch_finish_rest){
                ending->peer, ending->tag, ending->comm, state->overhead_start,
                has_overhead ? MIN(state->overhead_end, state->time) - state->overhead_start : 0};
    }
    state->endings.count = first;
    return step;
}

/* Operations that were recorded outside an MPI call do not wait for the region around them. */
static VT_NOINLINE void settle_loose(struct batch_state *state, const struct event *event)
{
    if (state->endings.items[state->endings.count - 1].depth < state->depth)
        return;
    const struct item *item = event->item;
    if (event->kind == STF_ENTER || event->kind == STF_PUSH || event->kind == STF_POP)
        item = item->outer_call > 0 ? &state->cursor.open.items[item->outer_call - 1] : NULL;
    if (item == NULL || !state->is_mpi[item->function])
        settle(state, item, NULL);
}

/* Adds a step whose word is the innermost open item that is, or is not, an MPI call. */
static void add_with_innermost(struct batch_state *state, enum step_kind kind,
                               const struct event *event, bool in_mpi)
{
    struct step *step = add_step(state, kind, event->item,
                                 event->item->is_range ? STEP_RANGE
                                 : kind == STEP_OPEN   ? 0
                                                       : event->end,
                                 1);
    step->words->number = 0;
    for (size_t i = state->cursor.open.count; i > 0; i--) {
        const struct item *item = &state->cursor.open.items[i - 1];
        if ((!item->is_range && state->is_mpi[item->function]) == in_mpi) {
            step->words->code.function = item->function;
            step->words->code.site = item->site;
            return;
        }
    }
}

static void add_record(struct batch_state *state, const struct event *event)
{
    const struct stf_layout layout = stf_layout_of(event->kind);
    struct step *step = add_step(state, STEP_RECORD, event->item, (unsigned)event->kind,
                                 (size_t)layout.keys + layout.values);
    memcpy(mempcpy(step->words, event->keys, layout.keys * sizeof *step->words), event->values,
           layout.values * sizeof *step->words);
}

static VT_NOINLINE void take_other_timed(struct batch_state *state, const struct event *event)
{
    if (event->kind == STF_PUSH || event->kind == STF_POP) {
        add_with_innermost(state, event->kind == STF_PUSH ? STEP_OPEN : STEP_CLOSE, event, false);
    } else if (event->kind == STF_POLLS) {
        struct step *step = add_step(state, STEP_POLLS, NULL, 0, POLLS_SPAN + 1);
        step->function = (uint32_t)event->keys->item.function;
        step->site = (uint32_t)event->keys->item.site;
        memcpy(step->words, event->values, step->count * sizeof *step->words);
    } else if (event->kind == STF_OVERHEAD) {
        add_step(state, STEP_OVERHEAD, NULL, 0, 1)->words->number = event->values[0];
        state->overhead_start = state->time;
        state->overhead_end = state->time + MIN(event->values[0], LATEST_TIME - state->time);
    } else {
        if (event->kind == STF_LOGGED)
            add_record(state, event);
        add_step(state, event->kind == EVENT_GAP ? STEP_GAP : STEP_OTHER, NULL, 0, 0);
    }
}

VT_INLINE void take_timed(struct batch_state *state, const struct event *event)
{
    for (size_t i = 0; i < state->visit_count; i++)
        state->visits[i].visitor->event(state->visits[i].state, event);
    const struct item *item = event->item;
    if (VT_UNLIKELY(state->endings.count > 0 && event->kind != STF_LEAVE))
        settle_loose(state, event);
    state->time = MAX(state->time, MIN(event->time, LATEST_TIME));
    if (event->kind == STF_ENTER) {
        state->depth++;
        if (VT_LIKELY(state->is_mpi[item->function])) {
            state->mpi_depth++;
            add_step(state, STEP_ENTER, item, 0, 0);
        } else {
            add_with_innermost(state, STEP_OPEN, event, false);
        }
    } else if (event->kind == STF_LEAVE) {
        if (state->endings.count > 0)
            settle(state, item, event);
        state->depth--;
        if (VT_UNLIKELY(!state->is_mpi[item->function]))
            add_with_innermost(state, STEP_CLOSE, event, false);
        else if (VT_UNLIKELY(--state->mpi_depth > 0))
            add_with_innermost(state, STEP_LEAVE, event, true);
        else
            add_step(state, STEP_LEAVE, item, event->end, 0);
    } else {
        take_other_timed(state, event);
    }
}

/* Records that follow a flush were written at its end. */
static VT_NOINLINE void take_untimed(struct batch_state *state, const struct event *event)
{
    state->time = MAX(state->time, state->overhead_end);
    enum stf_kind kind = (enum stf_kind)event->kind;
    if (state->ignores_messages && kind >= STF_SEND && kind <= STF_RECV)
        return;
    if (kind == STF_RECV || kind == STF_DONE || kind == STF_IO_SHORT)
        note_ending(state, event);
    else if (kind == STF_SEND || kind == STF_POST || kind == STF_COLLECTIVE || kind == STF_PROBE ||
             kind == STF_RMA || kind == STF_RMA_SYNC || kind == STF_IO)
        add_start(state, event, kind, event->shape->traits & STF_OPERATION);
    else if (kind == STF_COLLECTIVE_NUMBER || kind == STF_SKIPPED)
        add_record(state, event);
}

/* The same, for a record in a leaf with the route of the constant `kind`. Returns its STEP_START,
 * or NULL if it ends an operation. */
VT_INLINE struct step *take_in_leaf(struct batch_state *state, struct item *call,
                                    struct stf_shape *shape, enum stf_kind kind)
{
    struct event event = {(int)kind, .keys = translation_take_kind(&state->cursor, shape, kind),
                          .item = call};
    event.operation = state->cursor.reader.operations;
    if (kind != STF_RECV && kind != STF_DONE)
        return add_start(state, &event, kind, true);
    note_ending(state, &event);
    return NULL;
}

static VT_NOINLINE void take_other_in_leaf(struct batch_state *state, const struct leaf *leaf,
                                           struct stf_shape *shape)
{
    struct item call = {leaf->function, leaf->site, .start = leaf->start};
    struct event event = {shape->kind,
                          leaf->start,
                          translation_take(&state->cursor, shape),
                          state->cursor.reader.values,
                          .shape = shape,
                          .item = &call};
    event.operation = state->cursor.reader.operations;
    take_untimed(state, &event);
}

VT_INLINE void take_leaf(struct batch_state *state, const struct leaf *leaf,
                         const struct leaf_records *records)
{
    struct item call = {leaf->function, leaf->site, .start = leaf->start};
    state->events += 2 + records->count;
    state->time = MIN(leaf->start, LATEST_TIME);
    state->depth++;
    bool has_messages = VT_LIKELY(!state->ignores_messages);
    enum route first = records->count > 0 ? records->shapes[0]->prepared : UNPREPARED;
    bool starts =
        first == QUICK_COLLECTIVE || ((first == QUICK_SEND || first == QUICK_POST) && has_messages);
    if (!starts)
        add_step(state, STEP_ENTER, &call, 0, 0);
    for (size_t i = 0; i < records->count; i++) {
        struct stf_shape *shape = records->shapes[i];
        enum step_edge edge = i == 0 ? EDGE_ENTER : EDGE_NONE;
        if (shape->prepared == QUICK_SEND && has_messages)
            take_in_leaf(state, &call, shape, STF_SEND)->edge = edge;
        else if (shape->prepared == QUICK_POST && has_messages)
            take_in_leaf(state, &call, shape, STF_POST)->edge = edge;
        else if (shape->prepared == QUICK_RECV && has_messages)
            take_in_leaf(state, &call, shape, STF_RECV);
        else if (shape->prepared == QUICK_DONE)
            take_in_leaf(state, &call, shape, STF_DONE);
        else if (shape->prepared == QUICK_COLLECTIVE)
            take_in_leaf(state, &call, shape, STF_COLLECTIVE)->edge = edge;
        else
            take_other_in_leaf(state, leaf, shape);
    }
    state->time = MIN(leaf->end, LATEST_TIME);
    struct step *last = settle(state, &call, NULL);
    if (last != NULL)
        last->edge = EDGE_LEAVE;
    else
        add_step(state, STEP_LEAVE, &call, ITEM_RETURNED, 0);
    state->depth--;
}

/* Outermost MPI calls, with nothing left over from what came before. Returns how many it took. */
static size_t take_leaves(struct batch_state *state, size_t size)
{
    struct cursor *cursor = &state->cursor;
    if (state->mpi_depth > 0 || state->endings.count > 0 || !leaves_may_follow(cursor) ||
        state->overhead_end >= cursor->event.time)
        return 0;
    struct leaf leaves[LEAVES_AT_ONCE];
    size_t count = 0;
    for (struct leaf_records records; count < LEAVES_AT_ONCE && state->steps.count < size &&
                                      leaves_next(cursor, state->is_mpi, &leaves[count], &records);
         count++)
        take_leaf(state, &leaves[count], &records);
    for (size_t i = 0; count > 0 && i < state->visit_count; i++) {
        if (state->visits[i].visitor->leaves != NULL)
            state->visits[i].visitor->leaves(state->visits[i].state, leaves, count);
    }
    return count;
}

bool stepping_read_until(struct batch_state *state, size_t size)
{
    do {
        if (take_leaves(state, size) > 0)
            continue;
        const struct event *event = cursor_next(&state->cursor);
        if (VT_UNLIKELY(event == NULL))
            return false;
        if (event_is_timed(event))
            take_timed(state, event);
        else
            take_untimed(state, event);
        state->events++;
    } while (state->steps.count < size);
    return true;
}

void stepping_decide(struct batch_state *state, struct pending *pending, struct fate fate)
{
    decide(state, pending, fate);
}

void stepping_add_call(struct batch_state *state, const struct leaf *first)
{
    const struct item call = {first->function, first->site, .start = first->start};
    add_step(state, STEP_ENTER, &call, 0, 0);
    add_step(state, STEP_LEAVE, &call, ITEM_RETURNED, 0);
}

void stepping_end(struct batch_state *state)
{
    settle(state, NULL, NULL);
    add_step(state, STEP_END, NULL, 0, 0);
}
