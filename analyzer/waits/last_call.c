#include "analyzer/waits/last_call.h"

#include "util/must.h"

#include <inttypes.h>

static void follow_event(void *context, const struct cursor *cursor, const struct event *event)
{
    struct last_calls *last_calls = context;
    struct last_call *last_call = &last_calls->threads[cursor->thread->index];
    const struct item *item = event->item;
    if (event->kind == STF_POLLS &&
        !function_reads_clock(&last_calls->trace->functions.items[event->keys->item.function])) {
        last_call->where = LAST_CALL_POLLING;
        last_call->call = (struct call){cursor->thread, (uint32_t)event->keys->item.function,
                                        (uint32_t)event->keys->item.site, event->time};
    }
    if (event->kind != STF_LEAVE && event->kind != STF_POP)
        return;
    bool is_mpi = last_calls->trace->functions.items[item->function].is_mpi;
    if (event->end == ITEM_LOST) {
        last_call->where = LAST_CALL_NOWHERE;
    } else if (is_mpi && last_call->where != LAST_CALL_INSIDE) {
        last_call->where = event->end == ITEM_UNFINISHED ? LAST_CALL_INSIDE : LAST_CALL_AFTER;
        last_call->call = (struct call){cursor->thread, item->function, item->site, item->start};
    } else if (!is_mpi && event->end == ITEM_UNFINISHED && last_call->region == 0) {
        last_call->region = item->function;
    }
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static struct rank_set find_absent(const struct trace *trace, const struct operation *latest)
{
    struct vt_map present = {0};
    for (const struct operation *member = latest; member != NULL; member = member->next) {
        if (member->type == latest->type)
            must(vt_map_put_number(&present, member->rank, 1));
    }
    const struct comm *comm = &trace->comms.items[latest->comm];
    rank_list ranks = {0};
    for (size_t i = 0; i < comm->members.count; i++) {
        if (vt_map_find(&present, comm->members.items[i].world_rank) == NULL)
            MUST_PUSH(&ranks, comm->members.items[i].world_rank);
    }
    SORT_ARRAY(&ranks, compare_ranks);
    struct rank_set absent = {0};
    for (size_t i = 0; i < ranks.count; i++)
        rank_set_add(&absent, ranks.items[i]);
    free(ranks.items);
    vt_map_clear(&present);
    return absent;
}

static void consider(struct last_calls *last_calls, const struct operation *operation,
                     const struct rank_set *awaited)
{
    struct last_call *last_call = &last_calls->threads[operation->begin.thread->index];
    /* A call's own operation counts more than a request that it may be waiting for. */
    bool own = operation->outcome == OPERATION_STUCK ||
               (last_call->where == LAST_CALL_INSIDE &&
                operation->begin.function == last_call->call.function &&
                operation->begin.entered == last_call->call.entered);
    int relevance = 1 + (operation->kind != STF_SEND) + 2 * (awaited->count > 0) + 4 * own;
    if (relevance < last_call->relevance ||
        (relevance == last_call->relevance && operation->peer >= last_call->peer))
        return;
    last_call->relevance = relevance;
    last_call->kind = operation->kind;
    last_call->comm = operation->comm;
    last_call->peer = operation->peer;
    last_call->tag = operation->tag;
    last_call->wait = causality_wait_for(operation);
    last_call->awaited = *awaited;
}

static bool is_open(const struct operation *operation)
{
    return operation->outcome > OPERATION_UNDER_WAY;
}

/* Members that are in different operations under one number wait for each other. */
static void follow_collective(struct last_calls *last_calls, const struct collective *collective)
{
    struct rank_set absent = {0};
    struct rank_set agreeing = {0};
    bool known = false;
    for (const struct operation *member = collective->latest; member; member = member->next) {
        if (!is_open(member))
            continue;
        if (!known) {
            absent = find_absent(last_calls->trace, collective->latest);
            rank_set_add(&agreeing, collective->latest->rank);
        }
        known = true;
        struct rank_set awaited = member->type == collective->latest->type ? absent : agreeing;
        if (operation_collective_need(member) == NEEDS_ROOT && collective->root == NULL &&
            member->peer >= 0 && member->type == collective->latest->type) {
            awaited = (struct rank_set){0};
            rank_set_add(&awaited, (uint32_t)member->peer);
        }
        consider(last_calls, member, &awaited);
    }
}

static void follow_retired(void *context, struct operation *operation)
{
    if (operation->collective != NULL) {
        if (operation->collective->latest == operation)
            follow_collective(context, operation->collective);
    } else if (is_open(operation)) {
        struct rank_set awaited = {0};
        if (operation->partner == NULL && operation->peer >= 0)
            rank_set_add(&awaited, (uint32_t)operation->peer);
        consider(context, operation, &awaited);
    }
}

struct replay_visitor last_calls_visitor(struct last_calls *last_calls, const struct trace *trace)
{
    *last_calls = (struct last_calls){
        .trace = trace,
        .threads = must_allocate(trace->threads.count, sizeof *last_calls->threads)};
    return (struct replay_visitor){last_calls, follow_event, NULL, NULL, follow_retired};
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
