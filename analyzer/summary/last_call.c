#include "analyzer/summary/last_call.h"

#include "util/must.h"

#include <inttypes.h>

static void follow_event(void *context, const struct cursor *cursor, const struct event *event)
{
    struct standings *standings = context;
    struct standing *standing = &standings->threads[cursor->thread->index];
    const struct item *item = event->item;
    if (event->kind == STF_POLLS &&
        !function_reads_clock(&standings->trace->functions.items[event->keys->item.function])) {
        standing->where = STOOD_POLLING;
        standing->call = (struct call){cursor->thread, (uint32_t)event->keys->item.function,
                                       (uint32_t)event->keys->item.site, event->time};
    }
    if (event->kind != STF_LEAVE && event->kind != STF_POP)
        return;
    bool is_mpi = standings->trace->functions.items[item->function].is_mpi;
    if (event->end == ITEM_LOST) {
        standing->where = STOOD_NOWHERE;
    } else if (is_mpi && standing->where != STOOD_INSIDE) {
        standing->where = event->end == ITEM_UNFINISHED ? STOOD_INSIDE : STOOD_AFTER;
        standing->call = (struct call){cursor->thread, item->function, item->site, item->start};
    } else if (!is_mpi && event->end == ITEM_UNFINISHED && standing->region == 0) {
        standing->region = item->function;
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

static void consider(struct standings *standings, const struct operation *operation,
                     const struct rank_set *awaited)
{
    struct standing *standing = &standings->threads[operation->begin.thread->index];
    /* A call's own operation counts more than a request that it may be waiting for. */
    bool own =
        operation->outcome == OPERATION_STUCK ||
        (standing->where == STOOD_INSIDE && operation->begin.function == standing->call.function &&
         operation->begin.entered == standing->call.entered);
    int relevance = 1 + (operation->kind != STF_SEND) + 2 * (awaited->count > 0) + 4 * own;
    if (relevance < standing->relevance ||
        (relevance == standing->relevance && operation->peer >= standing->peer))
        return;
    standing->relevance = relevance;
    standing->kind = operation->kind;
    standing->comm = operation->comm;
    standing->peer = operation->peer;
    standing->tag = operation->tag;
    standing->awaited = *awaited;
}

static bool is_open(const struct operation *operation)
{
    return operation->outcome > OPERATION_UNDER_WAY;
}

/* Members that are in different operations under one number wait for each other. */
static void follow_collective(struct standings *standings, const struct collective *collective)
{
    struct rank_set absent = {0};
    struct rank_set agreeing = {0};
    bool known = false;
    for (const struct operation *member = collective->latest; member; member = member->next) {
        if (!is_open(member))
            continue;
        if (!known) {
            absent = find_absent(standings->trace, collective->latest);
            rank_set_add(&agreeing, collective->latest->rank);
        }
        known = true;
        consider(standings, member, member->type == collective->latest->type ? &absent : &agreeing);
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

struct replay_visitor standings_visitor(struct standings *standings, const struct trace *trace)
{
    *standings = (struct standings){
        .trace = trace, .threads = must_allocate(trace->threads.count, sizeof *standings->threads)};
    return (struct replay_visitor){standings, follow_event, NULL, NULL, follow_retired};
}

/* An open request says something only about a call that completes requests. */
static bool is_held_up(const struct trace *trace, const struct standing *standing)
{
    const char *name = trace->functions.items[standing->call.function].name;
    bool completes = strncmp(name, "MPI_Wait", 8) == 0 || strncmp(name, "MPI_Test", 8) == 0;
    return standing->where >= STOOD_POLLING && standing->kind != 0 &&
           (standing->relevance > 4 || completes);
}

static void describe_peer(FILE *out, const struct trace *trace, const struct standing *standing)
{
    bool is_message =
        standing->kind == STF_SEND || standing->kind == STF_POST || standing->kind == STF_PROBE;
    if (standing->awaited.count > 0)
        fprintf(out, ", waiting for %s", rank_set_text(&standing->awaited).text);
    else if (is_message && standing->peer == STF_ANY)
        fputs(", waiting for any rank", out);
    else if (is_message && standing->peer >= 0)
        fprintf(out, ", %s rank %d", standing->kind == STF_SEND ? "sending to" : "receiving from",
                standing->peer);
    fputs(" (", out);
    if (is_message && standing->tag == STF_ANY)
        fputs("any tag, ", out);
    else if (is_message)
        fprintf(out, "tag %" PRId64 ", ", standing->tag);
    fprintf(out, "%s)", trace->comms.items[standing->comm].name);
}

char *standing_describe(const struct trace *trace, const struct standing *standing, bool with_peer)
{
    static const char *const places[] = {"", "outside MPI, after", "polling with", "in"};
    struct must_text text;
    must_text_begin(&text);
    FILE *out = text.out;
    const char *location = trace->sites.items[standing->call.site].short_location;
    if (standing->where == STOOD_NOWHERE)
        fputs("in no known call", out);
    else
        fprintf(out, "%s %s%s%s", places[standing->where],
                trace->functions.items[standing->call.function].name, *location ? " at " : "",
                location);
    if (standing->region != 0)
        fprintf(out, ", within %s", trace->functions.items[standing->region].name);
    if (with_peer && is_held_up(trace, standing))
        describe_peer(out, trace, standing);
    return must_text_end(&text);
}

/* The first rank that `rank` waited for, or -1. */
static int64_t successor(const struct standings *standings, uint32_t rank)
{
    const struct trace *trace = standings->trace;
    const struct process *process = &trace->processes.items[rank];
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct standing *standing = &standings->threads[process->threads[i].index];
        if (standing->awaited.count > 0 && is_held_up(trace, standing))
            return standing->awaited.first[0];
    }
    return -1;
}

rank_list standings_find_circle(const struct standings *standings)
{
    size_t ranks = standings->trace->processes.count;
    size_t *walks = must_allocate(ranks, sizeof *walks);
    rank_list circle = {0};
    for (size_t start = 0; start < ranks && circle.count == 0; start++) {
        int64_t rank = (int64_t)start;
        for (; rank >= 0 && walks[rank] == 0; rank = successor(standings, (uint32_t)rank))
            walks[rank] = start + 1;
        for (; rank >= 0 && walks[rank] == start + 1; rank = successor(standings, (uint32_t)rank)) {
            walks[rank] = SIZE_MAX;
            MUST_PUSH(&circle, (uint32_t)rank);
        }
    }
    free(walks);
    return circle;
}
