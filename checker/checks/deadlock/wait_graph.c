#include "checker/checks/deadlock/wait_graph.h"

#include "checker/engine/options.h"

#include <limits.h>
#include <stdlib.h>

/* The graph's first node, which is never stuck. */
enum {
    FREE_NODE = 0
};

static struct checker_graph_rank member_of(struct checker_wait_graph *waits, int rank)
{
    uint64_t number = vt_map_get_number(&waits->numbers, (uint64_t)rank);
    if (number > 0)
        return waits->members.items[number - 1];
    struct checker_graph_rank member = {
        rank, rank < 0 ? NULL : waits->snapshot_of(waits->context, rank), FREE_NODE, 0};
    if (member.snapshot)
        member.node = checker_graph_add(&waits->graph, CHECKER_ONE_OF, 0);
    if (rank >= 0)
        waits->graph.failed |=
            !VT_ARRAY_PUSH(&waits->members, member) ||
            !vt_map_put_number(&waits->numbers, (uint64_t)rank, waits->members.count);
    return member;
}

/* The node that `waiter` depends on for a message from `source`, which may be on its way. */
static uint32_t sender_node(struct checker_wait_graph *waits,
                            const struct checker_graph_rank *waiter, int source)
{
    struct checker_graph_rank sender = member_of(waits, source);
    if (!sender.snapshot)
        return FREE_NODE;
    const struct checker_fact *out =
        checker_snapshot_find(sender.snapshot, CHECKER_FACT_TRAFFIC, waiter->rank, 0);
    const struct checker_fact *in =
        checker_snapshot_find(waiter->snapshot, CHECKER_FACT_TRAFFIC, source, 0);
    return (out ? out->identity : 0) == (in ? in->number : 0) ? sender.node : FREE_NODE;
}

static uint32_t receiver_node(struct checker_wait_graph *waits,
                              const struct checker_graph_rank *waiter,
                              const struct checker_fact *need)
{
    struct checker_graph_rank receiver = member_of(waits, need->rank);
    return receiver.snapshot && checker_snapshot_find(receiver.snapshot, CHECKER_FACT_STRAY,
                                                      waiter->rank, need->number)
               ? receiver.node
               : FREE_NODE;
}

static const struct checker_fact *members_end(const struct checker_snapshot *snapshot,
                                              const struct checker_fact *need)
{
    const struct checker_fact *end = need + 1;
    while (end < snapshot->facts.items + snapshot->facts.count && end->kind == CHECKER_FACT_MEMBERS)
        end++;
    return end;
}

static uint32_t absentee_node(struct checker_wait_graph *waits, const struct checker_fact *need,
                              int rank)
{
    struct checker_graph_rank member = member_of(waits, rank);
    const struct checker_fact *counter =
        member.snapshot
            ? checker_snapshot_find(member.snapshot, CHECKER_FACT_COUNTER, 0, need->identity)
            : NULL;
    return counter && counter->number < need->number ? member.node : FREE_NODE;
}

static uint32_t window_node(struct checker_wait_graph *waits, const struct checker_fact *need)
{
    struct checker_graph_rank peer = member_of(waits, need->rank);
    if (!peer.snapshot)
        return FREE_NODE;
    const struct checker_fact *counter =
        checker_snapshot_find(peer.snapshot, CHECKER_FACT_COUNTER, 0, need->identity);
    bool is_owed = need->kind == CHECKER_NEED_UNLOCK ? counter != NULL
                                                     : !counter || counter->number < need->number;
    return is_owed ? peer.node : FREE_NODE;
}

/* The node that waits for all who have not entered the meeting. */
static uint32_t meeting_node(struct checker_wait_graph *waits,
                             const struct checker_graph_rank *waiter,
                             const struct checker_fact *need)
{
    /* Every job has an MPI_COMM_WORLD of the same identity. */
    uint64_t key = vt_hash_add(vt_hash_add(need->identity, need->number), (uint64_t)need[1].rank);
    uint64_t known = vt_map_get_number(&waits->meetings, key);
    if (known > 0)
        return (uint32_t)known - 1;
    uint32_t node = checker_graph_add(&waits->graph, CHECKER_ALL_OF, 0);
    vt_map_put_number(&waits->meetings, key, node + 1);
    const struct checker_fact *end = members_end(waiter->snapshot, need);
    for (const struct checker_fact *run = need + 1; run < end; run++) {
        for (int i = 0; i < run->tag; i++)
            checker_graph_link(&waits->graph, node, absentee_node(waits, need, run->rank + i));
    }
    return node;
}

static void draw_meeting(struct checker_wait_graph *waits, const struct checker_graph_rank *waiter,
                         const struct checker_fact *need, uint32_t node)
{
    struct checker_graph *graph = &waits->graph;
    uint32_t everybody = checker_graph_add(
        graph, CHECKER_ALL_OF, need->rank == CHECKER_NEEDS_ALL ? 0 : CHECKER_DOUBT_COLLECTIVE);
    checker_graph_link(graph, node, everybody);
    checker_graph_link(graph, everybody, meeting_node(waits, waiter, need));
    if (need->rank >= 0)
        checker_graph_link(graph, node, absentee_node(waits, need, need->rank));
}

static void draw_need(struct checker_wait_graph *waits, const struct checker_graph_rank *waiter,
                      const struct checker_fact *need, uint32_t node)
{
    struct checker_graph *graph = &waits->graph;
    if (need->kind == CHECKER_NEED_MEETING) {
        draw_meeting(waits, waiter, need, node);
    } else if (need->kind >= CHECKER_NEED_POST) {
        checker_graph_link(graph, node, window_node(waits, need));
    } else if (need->kind == CHECKER_NEED_RECEIVER) {
        checker_graph_link(graph, node, receiver_node(waits, waiter, need));
    } else if (need->kind == CHECKER_NEED_PARTNER ||
               (need->kind == CHECKER_NEED_MESSAGE && need->rank >= 0)) {
        checker_graph_link(graph, node, sender_node(waits, waiter, need->rank));
    } else if (need->kind == CHECKER_NEED_MESSAGE) {
        const struct checker_fact *end = members_end(waiter->snapshot, need);
        for (const struct checker_fact *run = need + 1; run < end; run++) {
            for (int i = 0; i < run->tag; i++)
                checker_graph_link(graph, node, sender_node(waits, waiter, run->rank + i));
        }
    }
}

size_t checker_wait_graph_needs_end(const struct checker_snapshot *snapshot)
{
    size_t end = 0;
    while (end < snapshot->facts.count && snapshot->facts.items[end].kind <= CHECKER_FACT_MEMBERS)
        end++;
    return end;
}

/* Time alone dispels the doubts that stand in for a proof. */
static unsigned weigh(unsigned doubts, const struct checker_snapshot *snapshot)
{
    double waited = (double)snapshot->facts.items[0].number * 1e-3;
    const unsigned lasting = CHECKER_DOUBT_ACTIVE << 1; /* nobody dismisses this one */
    if ((doubts & CHECKER_DOUBT_UNPROVEN) &&
        (checker_options.deadlock_timeout <= 0 || waited < checker_options.deadlock_timeout))
        doubts |= CHECKER_DOUBT_ACTIVE;
    if ((doubts & CHECKER_DOUBT_ACTIVE) &&
        (checker_options.deadlock_warning <= 0 || waited < checker_options.deadlock_warning))
        doubts |= lasting;
    return doubts;
}

static void draw_member(struct checker_wait_graph *waits, size_t number)
{
    struct checker_graph *graph = &waits->graph;
    waits->members.items[number].first_node = (uint32_t)graph->nodes.count;
    struct checker_graph_rank member = waits->members.items[number];
    const struct checker_snapshot *snapshot = member.snapshot;
    const struct checker_fact *facts = snapshot->facts.items;
    size_t end = checker_wait_graph_needs_end(snapshot);
    graph->nodes.items[member.node].doubts = weigh(snapshot->head.doubts, snapshot);
    for (size_t i = 0; i < end; i++) {
        enum checker_wait_mode mode = facts[i].kind == CHECKER_FACT_WAIT
                                          ? (enum checker_wait_mode)facts[i].tag
                                      : facts[i].kind == CHECKER_NEED_MESSAGE ? CHECKER_ONE_OF
                                                                              : CHECKER_ALL_OF;
        checker_graph_add(graph, mode, weigh(facts[i].doubts, snapshot));
    }
    uint32_t wait = FREE_NODE;
    for (uint32_t i = 0; i < end; i++) {
        uint32_t node = member.first_node + i;
        if (facts[i].kind == CHECKER_FACT_WAIT) {
            wait = node;
            checker_graph_link(graph, member.node, wait);
            if (i + 1 == end || facts[i + 1].kind == CHECKER_FACT_WAIT)
                checker_graph_link(graph, wait, FREE_NODE);
        } else if (facts[i].kind != CHECKER_FACT_MEMBERS) {
            checker_graph_link(graph, wait, node);
            draw_need(waits, &member, &facts[i], node);
        }
    }
}

bool checker_wait_graph_draw(struct checker_wait_graph *waits, int rank)
{
    checker_graph_add(&waits->graph, CHECKER_ALL_OF, 0);
    member_of(waits, rank);
    for (size_t i = 0; i < waits->members.count && !waits->graph.failed; i++) {
        if (waits->members.items[i].snapshot)
            draw_member(waits, i);
    }
    return !waits->graph.failed;
}

unsigned checker_wait_graph_doubts(const struct checker_wait_graph *waits)
{
    unsigned doubts = 0;
    for (size_t i = 0; i < waits->graph.nodes.count; i++)
        doubts |= checker_wait_graph_in_knot(waits, i) ? waits->graph.nodes.items[i].doubts : 0;
    return doubts;
}

/* A rank that waits for itself stays stuck. One that polls gives no warning, so it is left free. */
bool checker_wait_graph_hinges_on_others(struct checker_wait_graph *waits)
{
    struct checker_graph *graph = &waits->graph;
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (!member->snapshot || member->snapshot->facts.items[0].doubts & CHECKER_DOUBT_ACTIVE)
            continue;
        graph->nodes.items[member->node].mode = CHECKER_ALL_OF;
        checker_graph_link(graph, member->node, member->node);
    }
    checker_graph_solve(graph, UINT_MAX);
    return !graph->failed && graph->nodes.items[waits->members.items[0].node].stuck;
}

void checker_wait_graph_clear(struct checker_wait_graph *waits)
{
    checker_graph_clear(&waits->graph);
    free(waits->members.items);
    vt_map_clear(&waits->numbers);
    vt_map_clear(&waits->meetings);
}
