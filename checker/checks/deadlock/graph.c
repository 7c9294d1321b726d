#include "checker/checks/deadlock/graph.h"

#include <stdlib.h>

enum direction {
    OUT,
    IN
};

uint32_t checker_graph_add(struct checker_graph *graph, enum checker_wait_mode mode,
                           unsigned doubts)
{
    struct checker_node node = {.mode = mode, .doubts = doubts};
    graph->failed |=
        !VT_ARRAY_PUSH(&graph->nodes, node) || !VT_ARRAY_RESERVE(&graph->work, graph->nodes.count);
    return (uint32_t)graph->nodes.count - 1;
}

void checker_graph_link(struct checker_graph *graph, uint32_t waiter, uint32_t awaited)
{
    if (graph->failed)
        return;
    uint32_t *out = &graph->nodes.items[waiter].first_edge[OUT];
    uint32_t *in = &graph->nodes.items[awaited].first_edge[IN];
    struct checker_edge edge = {{awaited, waiter}, {*out, *in}};
    if (VT_ARRAY_PUSH(&graph->edges, edge))
        *out = *in = (uint32_t)graph->edges.count;
    else
        graph->failed = true;
}

static void let_go(struct checker_graph *graph, uint32_t index)
{
    graph->nodes.items[index].stuck = false;
    graph->work.items[graph->work.count++] = index;
}

void checker_graph_solve(struct checker_graph *graph, unsigned dismissed)
{
    if (graph->failed)
        return;
    struct checker_node *nodes = graph->nodes.items;
    const struct checker_edge *edges = graph->edges.items;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        nodes[i].stuck = true;
        nodes[i].missing = nodes[i].mode == CHECKER_ONE_OF;
    }
    for (size_t i = 0; i < graph->edges.count; i++)
        nodes[edges[i].node[IN]].missing += nodes[edges[i].node[IN]].mode == CHECKER_ALL_OF;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        if (nodes[i].missing == 0 || (nodes[i].doubts & ~dismissed) != 0)
            let_go(graph, i);
    }
    while (graph->work.count > 0) {
        const struct checker_node *node = &nodes[graph->work.items[--graph->work.count]];
        for (uint32_t edge = node->first_edge[IN]; edge != 0; edge = edges[edge - 1].next[IN]) {
            uint32_t waiter = edges[edge - 1].node[IN];
            if (nodes[waiter].stuck && --nodes[waiter].missing == 0)
                let_go(graph, waiter);
        }
    }
}

static void reach(struct checker_graph *graph, uint32_t start, enum direction way)
{
    struct checker_node *nodes = graph->nodes.items;
    const struct checker_edge *edges = graph->edges.items;
    for (size_t i = 0; i < graph->nodes.count; i++)
        nodes[i].reached[way] = i == start;
    graph->work.items[graph->work.count++] = start;
    while (graph->work.count > 0) {
        const struct checker_node *node = &nodes[graph->work.items[--graph->work.count]];
        for (uint32_t edge = node->first_edge[way]; edge != 0; edge = edges[edge - 1].next[way]) {
            uint32_t next = edges[edge - 1].node[way];
            if (nodes[next].stuck && !nodes[next].reached[way]) {
                nodes[next].reached[way] = true;
                graph->work.items[graph->work.count++] = next;
            }
        }
    }
}

bool checker_graph_knot(struct checker_graph *graph, uint32_t node)
{
    if (graph->failed || !graph->nodes.items[node].stuck)
        return false;
    reach(graph, node, OUT);
    reach(graph, node, IN);
    bool closed = true;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct checker_node *other = &graph->nodes.items[i];
        other->in_knot = other->reached[OUT];
        closed &= !other->reached[OUT] || other->reached[IN];
    }
    return closed;
}

void checker_graph_clear(struct checker_graph *graph)
{
    free(graph->nodes.items);
    free(graph->edges.items);
    free(graph->work.items);
    *graph = (struct checker_graph){0};
}
