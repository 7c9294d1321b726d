#include "analyzer/replay/shares/batch.h"

#include "analyzer/replay/shares/stepping.h"
#include "util/must.h"

#include <assert.h>

enum {
    ROOM = 512 /* for the last steps of a batch */
};

static struct pending *oldest_undecided(struct batch_state *state)
{
    while (state->decided < state->pending.count && !state->pending.items[state->decided].undecided)
        state->decided++;
    return state->decided < state->pending.count ? &state->pending.items[state->decided] : NULL;
}

static void decide_by_scout(struct batch_reader *reader, struct pending *pending)
{
    struct batch_state *state = reader->state;
    struct fate fate = {false, STF_ANY, STF_ANY};
    state->has_no_voids =
        !scout_find(reader->scout, &state->cursor, pending->number, pending->is_wildcard, &fate);
    if (fate.voided)
        fate.peer = fate.tag = STF_ANY;
    stepping_decide(state, pending, fate);
}

static bool is_read(const struct batch_reader *reader)
{
    const bool *ranks = reader->source->portion->ranks;
    return ranks == NULL || ranks[reader->thread->rank];
}

static void begin(struct batch_reader *reader, struct stf_scratch *scratch)
{
    const struct share_plan *plan = reader->source->plan;
    struct batch_state *state = reader->state =
        must_allocate(1, sizeof *state + plan->thread_visitor_count * sizeof *state->visits);
    state->rank = reader->thread->rank;
    state->thread = reader->thread->index;
    state->time = MIN(reader->thread->first, LATEST_TIME);
    state->overhead_start = state->overhead_end = INT64_MIN;
    state->is_mpi = reader->source->is_mpi;
    state->ignores_messages = plan->ignores_messages;
    cursor_open(&state->cursor, reader->source->trace, reader->thread, scratch);
    const struct lead_in *lead_in = portion_narrow(reader->source->portion, &state->cursor);
    /* The follower learns from it that the thread uses MPI, and whether it has initialised that. */
    if (lead_in != NULL && lead_in->first_call.function != 0)
        stepping_add_call(state, &lead_in->first_call);
    state->held = state->steps;
    if (plan->ignores_messages && plan->start > 0 && is_read(reader))
        cursor_narrow(&state->cursor, plan->start, INT64_MAX);
    state->cursor.reader.window = reader->window;
    for (size_t i = 0; i < plan->thread_visitor_count; i++) {
        const struct thread_visitor *visitor = &plan->thread_visitors[i];
        void *visitor_state = visitor->begin(visitor->context, &state->cursor);
        if (visitor_state != NULL)
            state->visits[state->visit_count++] = (struct visit){visitor, visitor_state};
    }
    reader->reach = INT64_MIN;
}

/* What is still undecided can be ended only by another thread. */
static void end(struct batch_reader *reader, bool stops)
{
    struct batch_state *state = reader->state;
    const struct process *process = &reader->source->trace->processes.items[reader->thread->rank];
    stepping_end(state);
    for (struct pending *pending;
         process->thread_count > 1 && !stops && (pending = oldest_undecided(state)) != NULL;)
        decide_by_scout(reader, pending);
    for (size_t i = 0; i < state->visit_count; i++)
        state->visits[i].visitor->end(state->visits[i].state);
    reader->batch->steps = state->steps;
    free(state->held.items);
    cursor_close(&state->cursor);
    free(state->pending.items);
    free(state->endings.items);
    free(state);
    reader->state = NULL;
    reader->reach = INT64_MAX;
    reader->is_over = true;
}

/* Hands over the steps before the oldest undecided start. */
static void cut(struct batch_reader *reader)
{
    struct batch_state *state = reader->state;
    const struct pending *oldest = oldest_undecided(state);
    size_t size = oldest ? oldest->offset : state->steps.count;
    reader->reach = oldest ? ((const struct step *)(state->steps.items + size))->time : state->time;
    vt_bytes_add(&state->held, state->steps.items + size, state->steps.count - size);
    state->steps.count = size;
    reader->batch->steps = state->steps;
    size_t kept = 0;
    for (size_t i = state->decided; i < state->pending.count; i++) {
        state->pending.items[kept] = state->pending.items[i];
        state->pending.items[kept++].offset -= size;
    }
    state->pending.count = kept;
    state->decided = 0;
}

static void take_buffer(struct batch_reader *reader)
{
    struct batch_state *state = reader->state;
    state->steps = reader->batch->steps;
    state->steps.count = 0;
    vt_bytes_extend(&state->steps, reader->size + ROOM);
    state->steps.count = 0;
    vt_bytes_add(&state->steps, state->held.items, state->held.count);
    state->held.count = 0;
}

void batch_read(struct batch_reader *reader, struct stf_scratch *scratch, bool stops)
{
    assert(!reader->is_full && !reader->is_over);
    if (reader->state == NULL)
        begin(reader, scratch);
    if (reader->batch == NULL)
        reader->batch = must_allocate(1, sizeof *reader->batch);
    struct batch_state *state = reader->state;
    state->cursor.reader.scratch = scratch;
    stops |= !is_read(reader);
    if (stops)
        cursor_stop(&state->cursor);
    take_buffer(reader);
    reader->earlier_reach = reader->reach;
    reader->is_full = true;
    bool goes_on = stepping_read_until(state, stops ? SIZE_MAX : reader->size);
    for (struct pending *oldest; goes_on && (oldest = oldest_undecided(state)) != NULL &&
                                 oldest->offset < reader->size / 2;) {
        if (state->events - oldest->event >= SCOUT_DISTANCE)
            decide_by_scout(reader, oldest);
        else
            goes_on = stepping_read_until(state, 0);
    }
    if (goes_on)
        cut(reader);
    else
        end(reader, stops);
}

void batch_free(struct batch *batch)
{
    for (struct batch *next; batch != NULL; batch = next) {
        next = batch->next;
        free(batch->steps.items);
        free(batch);
    }
}
