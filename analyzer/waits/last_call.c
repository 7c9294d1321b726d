#include "analyzer/waits/last_call.h"

#include "analyzer/model/leaves.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    NOTICEABLE_WAIT_NS = 500000000
};

/* An operation that never ended. */
struct open_operation {
    uint32_t thread, function;
    int64_t entered, started;
    uint64_t number;
    bool is_stuck;
    struct last_call facts; /* from `kind` on */
};

struct watch {
    const struct cursor *cursor;
    struct last_call *last_call;
};

static void *begin_thread(void *context, struct cursor *cursor)
{
    const struct last_calls *last_calls = context;
    struct watch *watch = must_allocate(1, sizeof *watch);
    *watch = (struct watch){cursor, &last_calls->threads[cursor->thread->index]};
    return watch;
}

static void follow_event(void *state, const struct event *event)
{
    const struct watch *watch = state;
    struct last_call *last_call = watch->last_call;
    const struct item *item = event->item;
    if (event->kind == STF_POLLS &&
        !function_reads_clock(&watch->cursor->trace->functions.items[event->keys->item.function])) {
        if (last_call->where != LAST_CALL_POLLING)
            last_call->since = event->time;
        last_call->where = LAST_CALL_POLLING;
        last_call->call = (struct call){NULL, (uint32_t)event->keys->item.function,
                                        (uint32_t)event->keys->item.site, event->time};
    }
    if (event->kind != STF_LEAVE && event->kind != STF_POP)
        return;
    bool is_mpi = watch->cursor->trace->functions.items[item->function].is_mpi;
    if (event->end == ITEM_LOST) {
        last_call->where = LAST_CALL_NOWHERE;
    } else if (is_mpi && last_call->where != LAST_CALL_INSIDE) {
        bool goes_on_polling = last_call->where == LAST_CALL_POLLING &&
                               event->end == ITEM_UNFINISHED &&
                               item->function == last_call->call.function;
        if (!goes_on_polling)
            last_call->since = item->start;
        last_call->where = event->end == ITEM_UNFINISHED ? LAST_CALL_INSIDE : LAST_CALL_AFTER;
        last_call->call = (struct call){NULL, item->function, item->site, item->start};
    } else if (!is_mpi && event->end == ITEM_UNFINISHED && last_call->region == 0) {
        last_call->region = item->function;
    }
}

/* Only the last MPI call among them leaves its mark. */
static void follow_leaves(void *state, const struct leaf *leaves, size_t count)
{
    const struct cursor *cursor = ((const struct watch *)state)->cursor;
    while (count > 1 && !cursor->trace->functions.items[leaves[count - 1].function].is_mpi)
        count--;
    leaves_show_events(cursor, &leaves[count - 1], follow_event, state);
}

struct thread_visitor last_calls_begin(struct last_calls *last_calls, const struct trace *trace)
{
    *last_calls = (struct last_calls){
        .trace = trace,
        .threads = must_allocate(trace->threads.count, sizeof *last_calls->threads)};
    return (struct thread_visitor){last_calls, begin_thread, follow_event, follow_leaves, free};
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static struct rank_set find_absent(const struct trace *trace, const struct collective *collective)
{
    const struct operation *latest = collective->latest;
    struct vt_map present = {0};
    for (const struct operation *member = latest; member != NULL; member = member->next) {
        if (member->type == latest->type)
            must(vt_map_put_number(&present, member->rank, 1));
    }
    const struct comm *comm = &trace->comms.items[latest->comm];
    rank_list ranks = {0};
    for (size_t i = 0; i < comm->members.count; i++) {
        uint32_t rank = comm->members.items[i].world_rank;
        if (collective->is_uniform ? trace->processes.items[rank].thread_count == 0
                                   : vt_map_find(&present, rank) == NULL)
            MUST_PUSH(&ranks, rank);
    }
    SORT_ARRAY(&ranks, compare_ranks);
    struct rank_set absent = {0};
    for (size_t i = 0; i < ranks.count; i++)
        rank_set_add(&absent, ranks.items[i]);
    free(ranks.items);
    vt_map_clear(&present);
    return absent;
}

/* Members that are in different operations under one number wait for each other. */
static struct rank_set find_awaited(struct open_operations *open, const struct trace *trace,
                                    const struct operation *member)
{
    struct collective *collective = member->collective;
    struct rank_set awaited = {0};
    if (member->type != collective->latest->type) {
        rank_set_add(&awaited, collective->latest->rank);
    } else if (operation_collective_need(member) == NEEDS_ROOT && collective->root == NULL &&
               member->peer >= 0) {
        rank_set_add(&awaited, (uint32_t)member->peer);
    } else {
        if (collective->user_number++ == 0)
            open->absent = find_absent(trace, collective);
        awaited = open->absent;
    }
    return awaited;
}

void last_calls_note(struct open_operations *open, const struct trace *trace,
                     const struct operation *operation)
{
    if (operation->outcome <= OPERATION_UNDER_WAY)
        return;
    struct last_call facts = {.kind = operation->kind,
                              .comm = operation->comm,
                              .peer = operation->peer,
                              .tag = operation->tag,
                              .wait = causality_wait_for(operation)};
    if (operation->collective != NULL)
        facts.awaited = find_awaited(open, trace, operation);
    else if (operation->partner == NULL && operation->peer >= 0)
        rank_set_add(&facts.awaited, (uint32_t)operation->peer);
    MUST_PUSH(&open->all, (struct open_operation){
                              operation->begin.thread->index, operation->begin.function,
                              operation->begin.entered, operation->started, operation->number,
                              operation->outcome == OPERATION_STUCK, facts});
}

void last_calls_move(struct open_operations *to, struct open_operations *from)
{
    for (size_t i = 0; i < from->all.count; i++)
        MUST_PUSH(&to->all, from->all.items[i]);
    free(from->all.items);
}

static int compare_open(const void *left, const void *right)
{
    const struct open_operation *a = left;
    const struct open_operation *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->started, b->started), COMPARE(a->number, b->number));
}

static void consider(struct last_call *last_call, const struct open_operation *operation)
{
    /* A call's own operation counts more than a request that it may be waiting for. */
    bool own = operation->is_stuck || (last_call->where == LAST_CALL_INSIDE &&
                                       operation->function == last_call->call.function &&
                                       operation->entered == last_call->call.entered);
    struct last_call facts = operation->facts;
    facts.relevance = 1 + (facts.kind != STF_SEND) + 2 * (facts.awaited.count > 0) + 4 * own;
    if (facts.relevance < last_call->relevance ||
        (facts.relevance == last_call->relevance && facts.peer >= last_call->peer))
        return;
    facts.where = last_call->where;
    facts.call = last_call->call;
    facts.since = last_call->since;
    facts.region = last_call->region;
    *last_call = facts;
}

void last_calls_end(struct last_calls *last_calls, struct open_operations *open)
{
    const struct trace *trace = last_calls->trace;
    VT_ARRAY(struct last_call)
    all = {last_calls->threads, trace->own_threads.end - trace->own_threads.first, 0};
    memmove(all.items, all.items + trace->own_threads.first, all.count * sizeof *all.items);
    VT_TEAM_GATHER_ALL(trace->team, &all);
    last_calls->threads = all.items;
    for (size_t i = 0; i < all.count; i++)
        all.items[i].call.thread = &trace->threads.items[i];
    VT_TEAM_GATHER_ALL(trace->team, &open->all);
    SORT_ARRAY(&open->all, compare_open);
    for (size_t i = 0; i < open->all.count; i++)
        consider(&all.items[open->all.items[i].thread], &open->all.items[i]);
    free(open->all.items);
}

/* An open request says something only about a call that completes requests. */
bool last_call_is_held_up(const struct trace *trace, const struct last_call *last_call)
{
    bool completes =
        trace->functions.items[last_call->call.function].flags & STF_COMPLETES_REQUESTS;
    return last_call->where >= LAST_CALL_POLLING && last_call->kind != 0 &&
           (last_call->relevance > 4 || completes);
}

int32_t last_call_cause(const struct trace *trace, const struct last_call *last_call)
{
    if (last_call->awaited.count == 0 || !last_call_is_held_up(trace, last_call))
        return -1;
    return (int32_t)last_call->awaited.first[0];
}

static void describe_peer(FILE *out, const struct trace *trace, const struct last_call *last_call)
{
    bool is_message =
        last_call->kind == STF_SEND || last_call->kind == STF_POST || last_call->kind == STF_PROBE;
    if (last_call->awaited.count > 0)
        fprintf(out, ", waiting for %s", rank_set_text(&last_call->awaited).text);
    else if (is_message && last_call->peer == STF_ANY)
        fputs(", waiting for any rank", out);
    else if (is_message && last_call->peer >= 0)
        fprintf(out, ", %s rank %d", last_call->kind == STF_SEND ? "sending to" : "receiving from",
                last_call->peer);
    fputs(" (", out);
    if (is_message && last_call->tag == STF_ANY)
        fputs("any tag, ", out);
    else if (is_message)
        fprintf(out, "tag %" PRId64 ", ", last_call->tag);
    fprintf(out, "%s)", trace->comms.items[last_call->comm].name);
}

char *last_call_describe(const struct trace *trace, const struct last_call *last_call,
                         bool with_peer)
{
    static const char *const places[] = {"", "outside MPI, after", "polling with", "in"};
    struct must_text text;
    must_text_begin(&text);
    FILE *out = text.out;
    const char *location = trace->sites.items[last_call->call.site].short_location;
    if (last_call->where == LAST_CALL_NOWHERE)
        fputs("in no known call", out);
    else
        fprintf(out, "%s %s%s%s", places[last_call->where],
                trace->functions.items[last_call->call.function].name, *location ? " at " : "",
                location);
    if (last_call->region != 0)
        fprintf(out, ", within %s", trace->functions.items[last_call->region].name);
    if (with_peer && last_call_is_held_up(trace, last_call))
        describe_peer(out, trace, last_call);
    return must_text_end(&text);
}

/* What the last calls of a rank's threads, and those of other ranks, say about it. */
struct standing {
    bool is_awaited, awaits, is_in_mpi, is_busy;
};

/* Returns whether `last_call` may have waited for ranks that it does not name. */
static bool mark_awaited(const struct trace *trace, const struct last_call *last_call,
                         struct standing *ranks)
{
    const struct rank_set *awaited = &last_call->awaited;
    if (!last_call_is_held_up(trace, last_call))
        return !trace->filtered;
    for (uint32_t i = 0; i < awaited->range_count; i++) {
        for (uint32_t rank = awaited->first[i]; rank <= awaited->last[i]; rank++)
            ranks[rank].is_awaited = true;
    }
    return awaited->count == 0 || awaited->hidden > 0;
}

struct holders last_calls_find_holders(const struct last_calls *last_calls)
{
    const struct trace *trace = last_calls->trace;
    struct standing *ranks = must_allocate(trace->processes.count, sizeof *ranks);
    struct holders holders = {0};
    bool may_await_any = false;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct last_call *last_call = &last_calls->threads[i];
        struct standing *rank = &ranks[trace->threads.items[i].rank];
        int64_t time = trace->duration - last_call->since;
        bool is_inside = last_call->where == LAST_CALL_INSIDE;
        bool polls =
            last_call->where == LAST_CALL_POLLING && last_call_is_held_up(trace, last_call);
        rank->is_in_mpi |= is_inside;
        rank->is_busy |= last_call->where != LAST_CALL_NOWHERE && time < NOTICEABLE_WAIT_NS;
        rank->awaits |= last_call_cause(trace, last_call) >= 0;
        if ((polls || is_inside) && time >= NOTICEABLE_WAIT_NS) {
            may_await_any |= mark_awaited(trace, last_call, ranks);
            holders.longest_wait = MAX(holders.longest_wait, time);
        }
    }
    /* A rank in MPI may wait for somebody whom the trace does not name, so those outside go first.
     */
    for (int in_mpi = 0; in_mpi <= 1 && holders.ranks.count == 0; in_mpi++) {
        for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
            const struct standing *is = &ranks[rank];
            bool may_be_awaited =
                may_await_any && !in_mpi && !trace->processes.items[rank].finalized;
            if (is->is_in_mpi == in_mpi && !is->awaits && !is->is_busy &&
                (is->is_awaited || may_be_awaited))
                rank_set_add(&holders.ranks, rank);
        }
    }
    free(ranks);
    return holders;
}

/* The first rank that `rank` waited for, or -1. */
static int64_t successor(const struct last_calls *last_calls, uint32_t rank)
{
    const struct trace *trace = last_calls->trace;
    const struct process *process = &trace->processes.items[rank];
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct last_call *last_call = &last_calls->threads[process->threads[i].index];
        if (last_call_cause(trace, last_call) >= 0)
            return last_call_cause(trace, last_call);
    }
    return -1;
}

rank_list last_calls_find_circle(const struct last_calls *last_calls)
{
    size_t ranks = last_calls->trace->processes.count;
    size_t *walks = must_allocate(ranks, sizeof *walks);
    rank_list circle = {0};
    for (size_t start = 0; start < ranks && circle.count == 0; start++) {
        int64_t rank = (int64_t)start;
        for (; rank >= 0 && walks[rank] == 0; rank = successor(last_calls, (uint32_t)rank))
            walks[rank] = start + 1;
        for (; rank >= 0 && walks[rank] == start + 1;
             rank = successor(last_calls, (uint32_t)rank)) {
            walks[rank] = SIZE_MAX;
            MUST_PUSH(&circle, (uint32_t)rank);
        }
    }
    free(walks);
    return circle;
}
