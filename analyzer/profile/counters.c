#include "analyzer/profile/counters.h"

#include "analyzer/model/cursor.h"
#include "util/must.h"

#include <math.h>

/* One counter in one thread. */
struct series {
    struct counter_row row;
    bool has_previous;
    long double previous;
};

struct share {
    long double self, total;
    long double at_entry; /* the series' total when the outermost call began */
};

/* One function in one thread. */
struct account {
    uint32_t function;
    size_t depth;                  /* of its recursion */
    VT_ARRAY(struct share) shares; /* by series; its count is not kept */
};

struct tally {
    const struct selection *selection;
    struct cursor *cursor;
    VT_ARRAY(struct series) series;
    VT_ARRAY(struct account) accounts; /* the first is User_Code's */
    struct vt_map series_positions, account_positions;
};

struct pass {
    const struct selection *selection;
    bool by_function;
    counter_rows *by_thread;
};

/* The user word of an item: 1 + the position of its account, or 0 if its caller gets its share. */
enum {
    ACCOUNT
};

long double counters_value(const struct trace *trace, const struct event *event)
{
    if (trace->counters.items[event->keys->at[0]].type != STF_COUNTER_DOUBLE)
        return event->values[0];
    double value;
    memcpy(&value, &event->values[0], sizeof value);
    return value;
}

static struct share *share_of(struct account *account, size_t series)
{
    MUST_RESERVE(&account->shares, series + 1);
    return &account->shares.items[series];
}

static struct account *account_of(struct tally *tally, uint32_t function)
{
    return MUST_FIND(&tally->accounts, &tally->account_positions, function,
                     (struct account){.function = function});
}

static void charge(struct tally *tally, size_t series, long double growth)
{
    const struct item *open = tally->cursor->open.items;
    size_t top = tally->cursor->open.count;
    while (top > 0 && open[top - 1].user[ACCOUNT] == 0)
        top--;
    size_t position = top > 0 ? (size_t)open[top - 1].user[ACCOUNT] - 1 : 0;
    struct share *share = share_of(&tally->accounts.items[position], series);
    share->self += growth;
    share->total += top == 0 ? growth : 0;
}

static void merge_samples(struct counter_row *row, const struct counter_row *more)
{
    if (row->samples == 0 || more->last_time >= row->last_time) {
        row->last = more->last;
        row->last_time = more->last_time;
    }
    row->least = row->samples == 0 ? more->least : fminl(row->least, more->least);
    row->most = row->samples == 0 ? more->most : fmaxl(row->most, more->most);
    row->samples += more->samples;
    row->sum += more->sum;
}

/* A counter that falls has been reset, as when a new thread takes over the stream. */
static void add_sample(struct tally *tally, const struct event *event, bool by_function)
{
    const struct trace *trace = tally->cursor->trace;
    uint32_t id = (uint32_t)event->keys->at[0];
    struct series *series =
        MUST_FIND(&tally->series, &tally->series_positions, id, (struct series){.row.counter = id});
    long double value = counters_value(trace, event);
    bool grows = trace->counters.items[id].display == STF_COUNTER_RATE && series->has_previous;
    long double growth = grows && value > series->previous ? value - series->previous : 0;
    series->previous = value;
    series->has_previous = true;
    if (!selection_has_time(tally->selection, event->time))
        return;
    merge_samples(&series->row, &(struct counter_row){.samples = 1,
                                                      .last_time = event->time,
                                                      .least = value,
                                                      .most = value,
                                                      .sum = value,
                                                      .last = value});
    series->row.total += growth;
    if (by_function && growth > 0)
        charge(tally, (size_t)(series - tally->series.items), growth);
}

/* An MPI call without a sample at its start is a poll: what came before it is not its doing. */
static void open_item(struct tally *tally, const struct event *event, bool was_sampled)
{
    const struct cursor *cursor = tally->cursor;
    struct item *item = event->item;
    item->user[ACCOUNT] = 0;
    if ((!was_sampled && cursor->trace->functions.items[item->function].is_mpi) ||
        item->function == FUNCTION_USER_CODE ||
        !selection_shows_call(tally->selection, cursor->trace, cursor->thread->rank, item->function,
                              event->time))
        return;
    struct account *account = account_of(tally, item->function);
    item->user[ACCOUNT] = account - tally->accounts.items + 1;
    for (size_t i = 0; account->depth == 0 && i < tally->series.count; i++)
        share_of(account, i)->at_entry = tally->series.items[i].row.total;
    account->depth++;
}

static void close_item(struct tally *tally, const struct item *item)
{
    if (item->user[ACCOUNT] == 0 || tally->accounts.items == NULL)
        return;
    struct account *account = &tally->accounts.items[item->user[ACCOUNT] - 1];
    account->depth--;
    for (size_t i = 0; account->depth == 0 && i < tally->series.count; i++) {
        struct share *share = share_of(account, i);
        share->total += tally->series.items[i].row.total - share->at_entry;
    }
}

static void read_events(struct tally *tally, bool by_function)
{
    bool was_sampled = false;
    for (const struct event *event; (event = cursor_next(tally->cursor)) != NULL;) {
        int kind = event->kind;
        if (kind == STF_COUNT)
            add_sample(tally, event, by_function);
        else if (by_function && (kind == STF_ENTER || kind == STF_PUSH))
            open_item(tally, event, was_sampled);
        else if (by_function && (kind == STF_LEAVE || kind == STF_POP))
            close_item(tally, event->item);
        for (size_t i = 0; kind == EVENT_GAP && i < tally->series.count; i++)
            tally->series.items[i].has_previous = false;
        was_sampled = kind == STF_COUNT || (was_sampled && kind == STF_OVERHEAD);
    }
}

static void list_shares(const struct tally *tally, struct account *account, counter_rows *rows)
{
    for (size_t i = 0; i < tally->series.count; i++) {
        const struct share *share = share_of(account, i);
        const struct counter_row *series = &tally->series.items[i].row;
        if (series->samples > 0 &&
            tally->cursor->trace->counters.items[series->counter].display == STF_COUNTER_RATE)
            MUST_PUSH(rows, (struct counter_row){.counter = series->counter,
                                                 .function = account->function,
                                                 .self = share->self,
                                                 .total = share->total});
    }
}

static void count_thread(struct cursor *cursor, void *context)
{
    const struct pass *pass = context;
    if (!selection_has_rank(pass->selection, cursor->thread->rank))
        return;
    struct tally tally = {.selection = pass->selection, .cursor = cursor};
    account_of(&tally, FUNCTION_USER_CODE);
    /* The sample before the interval, which growth is measured from, may be in any block. */
    cursor_narrow(cursor, 0, pass->selection->end);
    read_events(&tally, pass->by_function);

    counter_rows *rows = &pass->by_thread[cursor->thread->index];
    for (size_t i = 0; !pass->by_function && i < tally.series.count; i++) {
        if (tally.series.items[i].row.samples > 0)
            MUST_PUSH(rows, tally.series.items[i].row);
    }
    for (size_t i = 0; i < tally.accounts.count; i++) {
        if (pass->by_function)
            list_shares(&tally, &tally.accounts.items[i], rows);
        free(tally.accounts.items[i].shares.items);
    }
    free(tally.accounts.items);
    free(tally.series.items);
    vt_map_clear(&tally.series_positions);
    vt_map_clear(&tally.account_positions);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct trace *trace = context;
    const struct counter_row *a = left;
    const struct counter_row *b = right;
    if (selection_party_key(a->party) != selection_party_key(b->party))
        return COMPARE(selection_party_key(a->party), selection_party_key(b->party));
    int by_name =
        strcmp(trace->counters.items[a->counter].name, trace->counters.items[b->counter].name);
    if (a->counter != b->counter)
        return by_name != 0 ? by_name : COMPARE(a->counter, b->counter);
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->function, b->function);
}

static void merge_rows(counter_rows *rows, struct vt_map *positions, const counter_rows *more,
                       struct party party)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct counter_row *own = &more->items[i];
        struct counter_row fresh = {
            .party = party, .counter = own->counter, .function = own->function};
        uint64_t key = vt_hash_add(vt_hash_add(0, (uint64_t)selection_party_key(party)),
                                   (uint64_t)own->counter << 32 | own->function);
        struct counter_row *row = MUST_FIND(rows, positions, key, fresh);
        merge_samples(row, own);
        row->self += own->self;
        row->total += own->total;
    }
}

counter_rows counters_compute(struct trace *trace, const struct selection *selection,
                              enum process_grouping processes, bool by_function)
{
    struct pass pass = {selection, by_function,
                        must_allocate(trace->threads.count, sizeof *pass.by_thread)};
    if (trace->counters.count > 1)
        cursors_run(trace, "counting", count_thread, &pass);
    counter_rows rows = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        merge_rows(&rows, &positions, &pass.by_thread[i],
                   selection_party(trace, processes, (int32_t)thread->rank, thread->number));
        free(pass.by_thread[i].items);
    }
    free(pass.by_thread);
    vt_map_clear(&positions);
    if (rows.count > 0)
        qsort_r(rows.items, rows.count, sizeof *rows.items, compare_rows, trace);
    return rows;
}
