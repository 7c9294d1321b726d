/* Random wait-for graphs, against a search through all sets of nodes. */
#include "checker/checks/deadlock/graph.h"
#include "tests/checker/draw.h"
#include "tests/harness/unit.h"

enum {
    ROUNDS = 5000,
    NODES = 8
};

/* Sets of nodes are bits. */
struct model {
    unsigned awaits[NODES];
    unsigned needs_all, excused;
};

static bool holds(unsigned set, int node)
{
    return set >> node & 1;
}

/* The union of all sets whose members keep one another from going on. */
static unsigned stuck_nodes(const struct model *model)
{
    unsigned stuck = 0;
    for (unsigned set = 1; set < 1U << NODES; set++) {
        bool is_closed = !(set & model->excused);
        for (int node = 0; node < NODES && is_closed; node++) {
            unsigned awaits = model->awaits[node];
            is_closed = !holds(set, node) ||
                        (holds(model->needs_all, node) ? awaits & set : !(awaits & ~set));
        }
        stuck |= is_closed ? set : 0;
    }
    return stuck;
}

static unsigned reached(const struct model *model, unsigned stuck, int start)
{
    unsigned set = 1U << start;
    for (int step = 0; step < NODES * NODES; step++)
        set |= holds(set, step % NODES) ? model->awaits[step % NODES] & stuck : 0;
    return set;
}

static void make_graph(struct checker_graph *graph, struct model *model, unsigned dismissed)
{
    for (int node = 0; node < NODES; node++) {
        bool needs_all = draw(0, 1);
        unsigned doubts = draw(0, 3) == 0 ? (unsigned)draw(1, 3) : 0;
        checker_graph_add(graph, needs_all ? CHECKER_ALL_OF : CHECKER_ONE_OF, doubts);
        model->needs_all |= (unsigned)needs_all << node;
        model->excused |= (unsigned)((doubts & ~dismissed) != 0) << node;
    }
    for (int edges = draw(4, 20); edges > 0; edges--) {
        int waiter = draw(0, NODES - 1), awaited = draw(0, NODES - 1);
        checker_graph_link(graph, (uint32_t)waiter, (uint32_t)awaited);
        model->awaits[waiter] |= 1U << awaited;
    }
}

START_TEST(stuck_nodes_and_knots_agree_with_brute_force)
{
    int outcomes[3] = {0}; /* free, victim, cause */
    for (int round = 0; round < ROUNDS; round++) {
        struct checker_graph graph = {0};
        struct model model = {{0}, 0, 0};
        unsigned dismissed = (unsigned)draw(0, 3);
        make_graph(&graph, &model, dismissed);
        checker_graph_solve(&graph, dismissed);
        unsigned stuck = stuck_nodes(&model), knot = reached(&model, stuck, 0);
        bool is_cause = holds(stuck, 0), agrees = true;
        for (int node = 0; node < NODES; node++)
            is_cause &= !holds(knot, node) || holds(reached(&model, stuck, node), 0);
        ck_assert(checker_graph_knot(&graph, 0) == is_cause);
        for (int node = 0; node < NODES; node++)
            agrees &= graph.nodes.items[node].stuck == holds(stuck, node) &&
                      (!is_cause || graph.nodes.items[node].in_knot == holds(knot, node));
        ck_assert(agrees);
        outcomes[holds(stuck, 0) + is_cause]++;
        checker_graph_clear(&graph);
    }
    for (int i = 0; i < 3; i++)
        ck_assert_int_gt(outcomes[i], ROUNDS / 10);
}
END_TEST

int main(void)
{
    return UNIT_RUN("graph", stuck_nodes_and_knots_agree_with_brute_force);
}
