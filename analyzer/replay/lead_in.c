#include "analyzer/replay/lead_in.h"

#include "analyzer/model/leaves.h"
#include "analyzer/replay/describe.h"
#include "analyzer/replay/keys.h"
#include "util/must.h"

enum {
    KNOWN_OPERATIONS = 1 << 14, /* a request that outlasts so many is taken never to end */
    MOST_CHANGES = 1 << 16,
    MOST_CHANNELS = 1 << 20,
    MOST_CHANNELS_OF_A_RANK = 1 << 12, /* at least */
    EVENTS_BETWEEN_ENDS = 24
};

/* What counts once the lead-in has grown past it. */
struct change {
    struct vt_map *counts;
    uint64_t key;
    uint64_t entry; /* to set, or 0 to count one */
};

struct skim {
    struct cursor *cursor;
    struct lead_in result;
    VT_ARRAY(struct item) open;
    VT_ARRAY(struct change) changes;
    struct leaf first_call;
    size_t most_channels;
    uint64_t events; /* since the result's end */
    bool stops;

    uint32_t mpi_depth;
    uint32_t polled;    /* the function of the polls that the next wait may begin with, or 0 */
    int64_t busy_until; /* with polls or overhead */
    size_t requests;
    struct vt_map epochs;
    uint8_t kinds[KNOWN_OPERATIONS]; /* by number: of an operation whose end is due, or 0 */
};

int64_t lead_in_limit(struct cursor *cursor, int64_t time)
{
    cursor_start_at_block(cursor, MAX(cursor_block_beyond(cursor, time), 1) - 1);
    int64_t since = INT64_MAX;
    bool sends = false;
    bool receives = false;
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        bool is_mpi =
            event->item != NULL && cursor->trace->functions.items[event->item->function].is_mpi;
        if (event->kind == STF_POLLS || (event->kind == STF_ENTER && is_mpi))
            since = MIN(since, event->time);
        if (event->time >= time && since >= time)
            break;
        sends |= event->kind == STF_SEND || event->kind == STF_DONE;
        receives |= event->kind == STF_RECV;
        if (event->kind != STF_LEAVE || !is_mpi)
            continue;
        if (event->time >= time)
            return sends && receives ? since : time;
        since = INT64_MAX;
        sends = receives = false;
    }
    return time;
}

VT_INLINE void count_message(struct skim *skim, enum stf_kind kind, int64_t comm, int64_t peer,
                             int64_t tag)
{
    const struct operation end = {kind, .rank = skim->cursor->thread->rank, .comm = (uint32_t)comm,
                                  .peer = (int32_t)peer, .tag = tag};
    uint64_t channel = keys_open_channel(skim->cursor->trace, &end);
    if (VT_LIKELY(channel != 0))
        MUST_PUSH(&skim->changes,
                  (struct change){&skim->result.messages[kind == STF_POST], channel, 0});
}

/* A receive is counted at its end, which tells whom a wildcard has heard from. */
VT_INLINE void note_start(struct skim *skim, enum stf_kind kind, int64_t flags)
{
    uint8_t *known = &skim->kinds[skim->cursor->reader.operations % KNOWN_OPERATIONS];
    bool is_due = kind == STF_POST || flags & STF_NONBLOCKING;
    skim->stops |= *known != 0 || flags & STF_PARTITIONED;
    *known = is_due ? (uint8_t)kind : 0;
    skim->requests += is_due;
}

/* Returns the operation's kind, or 0 for one that ends with its call. */
VT_INLINE enum stf_kind note_end(struct skim *skim, const union event_keys *keys)
{
    uint64_t back = (uint64_t)keys->done.operation - 1;
    uint8_t *known = &skim->kinds[(skim->cursor->reader.operations - back) % KNOWN_OPERATIONS];
    enum stf_kind kind = *known;
    skim->stops |= keys->done.owner != 0 || back >= KNOWN_OPERATIONS;
    skim->requests -= kind != 0;
    skim->polled = 0;
    *known = 0;
    return kind;
}

static void note_epoch(struct skim *skim, const struct operation *sync)
{
    static const int8_t openers[] = {
        [STF_WIN_POST] = STF_WIN_POST,   [STF_WIN_WAIT] = STF_WIN_POST,
        [STF_WIN_START] = STF_WIN_START, [STF_WIN_COMPLETE] = STF_WIN_START,
        [STF_WIN_LOCK] = STF_WIN_LOCK,   [STF_WIN_LOCK_SHARED] = STF_WIN_LOCK,
        [STF_WIN_UNLOCK] = STF_WIN_LOCK};
    if (sync->type < STF_WIN_POST || sync->type > STF_WIN_UNLOCK)
        return;
    uint64_t opener = (uint64_t)openers[sync->type];
    uint64_t key = vt_hash_add((uint64_t)sync->object << 8 | opener,
                               opener == STF_WIN_LOCK ? (uint64_t)sync->peer : 0);
    if (sync->type == STF_WIN_WAIT || sync->type == STF_WIN_COMPLETE ||
        sync->type == STF_WIN_UNLOCK)
        vt_map_remove(&skim->epochs, key);
    else
        must(vt_map_put_number(&skim->epochs, key, 1));
}

static VT_NOINLINE void note_other_start(struct skim *skim, enum stf_kind kind,
                                         const union event_keys *keys)
{
    struct operation operation = {.kind = kind};
    describe_other(skim->cursor->trace, keys, skim->cursor->reader.values, &operation);
    skim->result.may_communicate = true;
    if (kind == STF_RMA_SYNC)
        note_epoch(skim, &operation);
    else
        note_start(skim, kind, operation.flags);
    uint64_t sequence =
        keys_sequence_of(&operation, kind == STF_COLLECTIVE ? keys->collective.persistent : 0);
    if (sequence != 0)
        MUST_PUSH(&skim->changes, (struct change){&skim->result.collectives, sequence, 0});
}

VT_INLINE void note_untimed(struct skim *skim, int kind, const union event_keys *keys)
{
    if (kind == STF_SEND) {
        note_start(skim, STF_SEND, keys->send.flags);
        count_message(skim, STF_SEND, keys->send.comm, keys->send.peer, keys->send.tag);
    } else if (kind == STF_POST) {
        note_start(skim, STF_POST, keys->post.flags);
    } else if (kind == STF_RECV) {
        skim->stops |= note_end(skim, keys) != STF_POST;
        count_message(skim, STF_POST, keys->recv.comm, keys->recv.peer, keys->recv.tag);
    } else if (kind == STF_DONE) {
        int64_t outcome = keys->done.result;
        skim->stops |= note_end(skim, keys) == STF_POST
                           ? outcome != STF_CANCELLED
                           : outcome != STF_COMPLETED && outcome != STF_FREED;
    } else if (kind == STF_IO_SHORT) {
        note_end(skim, keys);
    } else if (kind == STF_COLLECTIVE || kind == STF_RMA || kind == STF_RMA_SYNC ||
               kind == STF_IO) {
        note_other_start(skim, (enum stf_kind)kind, keys);
    } else if (kind == STF_COLLECTIVE_NUMBER) {
        MUST_PUSH(&skim->changes,
                  (struct change){&skim->result.collectives,
                                  keys_sequence((uint32_t)keys->collective.comm, 0, 0),
                                  (uint64_t)MAX(skim->cursor->reader.values[0], 0) + 1});
    }
}

static void extend(struct skim *skim)
{
    struct lead_in *result = &skim->result;
    for (size_t i = 0; i < skim->changes.count; i++) {
        const struct change *change = &skim->changes.items[i];
        struct vt_map_entry *entry = vt_map_find(change->counts, change->key);
        if (VT_LIKELY(entry != NULL && change->entry == 0))
            entry->number++;
        else
            must(vt_map_put_number(
                change->counts, change->key,
                change->entry != 0 ? change->entry : 1 + (change->counts == &result->collectives)));
    }
    skim->changes.count = skim->events = 0;
    result->first_call = skim->first_call;
    result->end = cursor_tell(skim->cursor);
    MUST_RESERVE(&skim->open, result->end.open_count);
    for (size_t i = 0; i < result->end.open_count; i++)
        skim->open.items[i] = result->end.open[i];
    result->end.open = skim->open.items;
    skim->stops = result->messages[0].count + result->messages[1].count > skim->most_channels;
}

/* A call, region or range has ended. */
VT_INLINE void note_return(struct skim *skim, const struct leaf *call)
{
    const struct function *functions = skim->cursor->trace->functions.items;
    const struct function *function = &functions[call->function];
    if (function->is_mpi) {
        if (VT_UNLIKELY(skim->first_call.function == 0 || function->flags & STF_INITIALISES) &&
            !(functions[skim->first_call.function].flags & STF_INITIALISES))
            skim->first_call = *call;
        skim->stops |= (function->flags & STF_FINALISES) != 0;
        skim->polled = call->function == skim->polled ? skim->polled : 0;
    }
    skim->stops |= skim->changes.count > MOST_CHANGES;
    /* The more is open, the longer it takes to copy. */
    if (skim->events >= EVENTS_BETWEEN_ENDS + skim->cursor->open.count && !skim->stops &&
        skim->requests == 0 && skim->mpi_depth == 0 && skim->polled == 0 &&
        skim->epochs.count == 0 && call->end > skim->busy_until)
        extend(skim);
}

static void note_event(struct skim *skim, const struct event *event)
{
    const struct function *functions = skim->cursor->trace->functions.items;
    const struct item *item = event->item;
    skim->events++;
    skim->result.is_damaged |= event->kind == EVENT_GAP;
    if (event->shape == NULL || event->kind == STF_LOGGED) {
        skim->stops = true;
    } else if (event->kind == STF_ENTER) {
        skim->mpi_depth += functions[item->function].is_mpi;
    } else if (event->kind == STF_LEAVE || event->kind == STF_POP) {
        skim->mpi_depth -= event->kind == STF_LEAVE && functions[item->function].is_mpi;
        note_return(skim, &(struct leaf){item->start, event->time, item->function, item->site});
    } else if (event->kind == STF_POLLS || event->kind == STF_OVERHEAD) {
        bool polls = event->kind == STF_POLLS;
        skim->busy_until =
            MAX(skim->busy_until, event->time + event->values[polls ? POLLS_SPAN : 0]);
        if (polls && !function_reads_clock(&functions[event->keys->item.function]))
            skim->polled = (uint32_t)event->keys->item.function;
    } else {
        note_untimed(skim, event->kind, event->keys);
    }
}

/* False if there is nothing more before `limit`. */
VT_INLINE bool read_on(struct skim *skim, int64_t limit)
{
    struct cursor *cursor = skim->cursor;
    struct leaf leaf;
    struct leaf_records records;
    if (leaves_may_follow(cursor) && leaves_next(cursor, NULL, &leaf, &records)) {
        if (leaf.end >= limit)
            return false;
        for (size_t i = 0; i < records.count; i++)
            note_untimed(skim, records.shapes[i]->kind,
                         translation_take(cursor, records.shapes[i]));
        skim->events += 2 + records.count;
        note_return(skim, &leaf);
        return true;
    }
    const struct event *event = cursor_next(cursor);
    if (event == NULL || event->time >= limit)
        return false;
    note_event(skim, event);
    return true;
}

/* The sends in blocks that it has not come to may have their receives in other lead-ins. */
static bool is_sound_until(struct cursor *cursor, int64_t limit)
{
    size_t last = cursor_block_beyond(cursor, limit);
    for (size_t i = cursor->next_block; i <= last && cursor->reader.status == STF_OK; i++)
        stf_reader_load(&cursor->reader, &cursor->thread->blocks[i]);
    return cursor->reader.status == STF_OK;
}

struct lead_in lead_in_find(struct cursor *cursor, int64_t limit)
{
    struct skim *skim = must_allocate(1, sizeof *skim);
    skim->cursor = cursor;
    skim->most_channels =
        MAX(MOST_CHANNELS / cursor->trace->processes.count, MOST_CHANNELS_OF_A_RANK);
    while (!skim->stops && read_on(skim, limit))
        continue;
    struct lead_in result = skim->result;
    result.may_communicate |= skim->stops || cursor->reader.operations > 0;
    result.is_damaged |= !is_sound_until(cursor, limit);
    vt_map_clear(&skim->epochs);
    free(skim->changes.items);
    free(skim);
    return result;
}

void lead_in_forget_counts(struct lead_in *lead_in)
{
    vt_map_clear(&lead_in->messages[0]);
    vt_map_clear(&lead_in->messages[1]);
    vt_map_clear(&lead_in->collectives);
}

void lead_in_release(struct lead_in *lead_in)
{
    lead_in_forget_counts(lead_in);
    free((struct item *)lead_in->end.open);
    *lead_in = (struct lead_in){0};
}
