#include "checker/checks/deadlock/wait_graph.h"

#include "checker/engine/options.h"

#include <stdlib.h>

/* The graph's first node, which is never stuck. */
enum {
    FREE_NODE = 0
};

static struct checker_figure figure_of(struct checker_picture *picture, int rank)
{
    uint64_t number = vt_map_get_number(&picture->numbers, (uint64_t)rank);
    if (number > 0)
        return picture->figures.items[number - 1];
    struct checker_figure figure = {rank, rank < 0 ? NULL : picture->snapshot_of(rank), FREE_NODE,
                                    0};
    if (figure.snapshot)
        figure.node = checker_graph_add(&picture->graph, CHECKER_ONE_OF, 0);
    if (rank >= 0)
        picture->graph.failed |=
            !VT_ARRAY_PUSH(&picture->figures, figure) ||
            !vt_map_put_number(&picture->numbers, (uint64_t)rank, picture->figures.count);
    return figure;
}

/* The node that `waiter` depends on for a message from `source`, which may be on its way. */
static uint32_t sender_node(struct checker_picture *picture, const struct checker_figure *waiter,
                            int source)
{
    struct checker_figure sender = figure_of(picture, source);
    if (!sender.snapshot)
        return FREE_NODE;
    const struct checker_fact *out =
        checker_snapshot_find(sender.snapshot, CHECKER_FACT_TRAFFIC, waiter->rank, 0);
    const struct checker_fact *in =
        checker_snapshot_find(waiter->snapshot, CHECKER_FACT_TRAFFIC, source, 0);
    return (out ? out->identity : 0) == (in ? in->number : 0) ? sender.node : FREE_NODE;
}

static uint32_t receiver_node(struct checker_picture *picture, const struct checker_figure *waiter,
                              const struct checker_fact *need)
{
    struct checker_figure receiver = figure_of(picture, need->rank);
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

static uint32_t absentee_node(struct checker_picture *picture, const struct checker_fact *need,
                              int rank)
{
    struct checker_figure member = figure_of(picture, rank);
    const struct checker_fact *venue =
        member.snapshot
            ? checker_snapshot_find(member.snapshot, CHECKER_FACT_VENUE, 0, need->identity)
            : NULL;
    return venue && venue->number < need->number ? member.node : FREE_NODE;
}

static uint32_t window_node(struct checker_picture *picture, const struct checker_fact *need)
{
    struct checker_figure peer = figure_of(picture, need->rank);
    if (!peer.snapshot)
        return FREE_NODE;
    const struct checker_fact *venue =
        checker_snapshot_find(peer.snapshot, CHECKER_FACT_VENUE, 0, need->identity);
    bool is_owed =
        need->kind == CHECKER_NEED_UNLOCK ? venue != NULL : !venue || venue->number < need->number;
    return is_owed ? peer.node : FREE_NODE;
}

/* The node that waits for all who have not entered the meeting. */
static uint32_t meeting_node(struct checker_picture *picture, const struct checker_figure *waiter,
                             const struct checker_fact *need)
{
    uint64_t key = vt_hash_add(need->identity, need->number);
    uint64_t known = vt_map_get_number(&picture->meetings, key);
    if (known > 0)
        return (uint32_t)known - 1;
    uint32_t node = checker_graph_add(&picture->graph, CHECKER_ALL_OF, 0);
    vt_map_put_number(&picture->meetings, key, node + 1);
    const struct checker_fact *end = members_end(waiter->snapshot, need);
    for (const struct checker_fact *run = need + 1; run < end; run++) {
        for (int i = 0; i < run->tag; i++)
            checker_graph_link(&picture->graph, node, absentee_node(picture, need, run->rank + i));
    }
    return node;
}

static void draw_meeting(struct checker_picture *picture, const struct checker_figure *waiter,
                         const struct checker_fact *need, uint32_t node)
{
    struct checker_graph *graph = &picture->graph;
    uint32_t everybody = checker_graph_add(
        graph, CHECKER_ALL_OF, need->rank == CHECKER_NEEDS_ALL ? 0 : CHECKER_DOUBT_COLLECTIVE);
    checker_graph_link(graph, node, everybody);
    checker_graph_link(graph, everybody, meeting_node(picture, waiter, need));
    if (need->rank >= 0)
        checker_graph_link(graph, node, absentee_node(picture, need, need->rank));
}

static void draw_need(struct checker_picture *picture, const struct checker_figure *waiter,
                      const struct checker_fact *need, uint32_t node)
{
    struct checker_graph *graph = &picture->graph;
    if (need->kind == CHECKER_NEED_MEETING) {
        draw_meeting(picture, waiter, need, node);
    } else if (need->kind >= CHECKER_NEED_POST) {
        checker_graph_link(graph, node, window_node(picture, need));
    } else if (need->kind == CHECKER_NEED_RECEIVER) {
        checker_graph_link(graph, node, receiver_node(picture, waiter, need));
    } else if (need->kind == CHECKER_NEED_PARTNER ||
               (need->kind == CHECKER_NEED_MESSAGE && need->rank >= 0)) {
        checker_graph_link(graph, node, sender_node(picture, waiter, need->rank));
    } else if (need->kind == CHECKER_NEED_MESSAGE) {
        const struct checker_fact *end = members_end(waiter->snapshot, need);
        for (const struct checker_fact *run = need + 1; run < end; run++) {
            for (int i = 0; i < run->tag; i++)
                checker_graph_link(graph, node, sender_node(picture, waiter, run->rank + i));
        }
    }
}

size_t checker_picture_needs_end(const struct checker_snapshot *snapshot)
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

static void draw_figure(struct checker_picture *picture, size_t number)
{
    struct checker_graph *graph = &picture->graph;
    picture->figures.items[number].first_node = (uint32_t)graph->nodes.count;
    struct checker_figure figure = picture->figures.items[number];
    const struct checker_snapshot *snapshot = figure.snapshot;
    const struct checker_fact *facts = snapshot->facts.items;
    size_t end = checker_picture_needs_end(snapshot);
    graph->nodes.items[figure.node].doubts = weigh(snapshot->head.doubts, snapshot);
    for (size_t i = 0; i < end; i++) {
        enum checker_gate gate = facts[i].kind == CHECKER_FACT_WAIT
                                     ? (enum checker_gate)facts[i].tag
                                 : facts[i].kind == CHECKER_NEED_MESSAGE ? CHECKER_ONE_OF
                                                                         : CHECKER_ALL_OF;
        checker_graph_add(graph, gate, weigh(facts[i].doubts, snapshot));
    }
    uint32_t wait = FREE_NODE;
    for (uint32_t i = 0; i < end; i++) {
        uint32_t node = figure.first_node + i;
        if (facts[i].kind == CHECKER_FACT_WAIT) {
            wait = node;
            checker_graph_link(graph, figure.node, wait);
            if (i + 1 == end || facts[i + 1].kind == CHECKER_FACT_WAIT)
                checker_graph_link(graph, wait, FREE_NODE);
        } else if (facts[i].kind != CHECKER_FACT_MEMBERS) {
            checker_graph_link(graph, wait, node);
            draw_need(picture, &figure, &facts[i], node);
        }
    }
}

bool checker_picture_draw(struct checker_picture *picture, int rank)
{
    checker_graph_add(&picture->graph, CHECKER_ALL_OF, 0);
    figure_of(picture, rank);
    for (size_t i = 0; i < picture->figures.count && !picture->graph.failed; i++) {
        if (picture->figures.items[i].snapshot)
            draw_figure(picture, i);
    }
    return !picture->graph.failed;
}

unsigned checker_picture_doubts(const struct checker_picture *picture)
{
    unsigned doubts = 0;
    for (size_t i = 0; i < picture->graph.nodes.count; i++)
        doubts |= checker_picture_in_knot(picture, i) ? picture->graph.nodes.items[i].doubts : 0;
    return doubts;
}

void checker_picture_clear(struct checker_picture *picture)
{
    checker_graph_clear(&picture->graph);
    free(picture->figures.items);
    vt_map_clear(&picture->numbers);
    vt_map_clear(&picture->meetings);
}
