/* The members of a loop are neighbouring nodes whose visits interleave. Their counts differ for two
 * reasons: a member in an inner loop has more visits than there are passes, and one that is called
 * only now and then has fewer. The order of calls cannot always tell the two apart;
 * is_outer_loop() has the signs that decide. */
#include "analyzer/iterations/loop_choice.h"

#include "util/must.h"

enum {
    /* A main loop has this part of the time, or half of the calls. */
    LEAST_PART_OF_TIME = 10,
    FEWEST_CALLS_IN_TWO_PASSES = 20,
    ROUND_PERIOD = 5 /* people ask for output every 5, 10 or 50 steps */
};

/* What the members with one number of visits have in common. */
struct member_class {
    int64_t visits, calls;
    uint32_t first, last, busiest; /* nodes */
    int64_t first_call, latest_call, end_call;
    int64_t most_distance;
    bool has_single_call;
};

struct loop {
    const struct visit_tree *tree;
    const struct visit_node *parent;
    int64_t fewest_visits; /* of a member */
    id_list members;
    VT_ARRAY(struct member_class) classes; /* by rising visits */
    bool has_deeper_members;
};

static int64_t span_of(const struct visit_node *node)
{
    return node->left - node->first_start;
}

static bool overlaps(const struct visit_node *node, int64_t first_call, int64_t end_call)
{
    return node->history.count > 1 && node->first_call < end_call && node->end_call > first_call;
}

static void add_members(struct loop *loop, uint32_t parent, const struct visit_node *anchor)
{
    const struct visit_node *nodes = loop->tree->nodes.items;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        if (nodes[id].history.count >= loop->fewest_visits &&
            overlaps(&nodes[id], anchor->first_call, anchor->end_call))
            MUST_PUSH(&loop->members, id);
    }
}

/* In `for (...) { step(); if (now and then) output(); }`, the passes show only within step(). */
static void open_only_run(struct loop *loop, const struct visit_node *anchor)
{
    for (;;) {
        size_t runs = 0;
        size_t found = 0;
        for (size_t i = 0; i < loop->members.count; i++) {
            if (!visit_tree_has_single_call(loop->tree, loop->members.items[i])) {
                runs++;
                found = i;
            }
        }
        if (runs != 1)
            return;
        uint32_t run = loop->members.items[found];
        loop->members.items[found] = loop->members.items[--loop->members.count];
        add_members(loop, run, anchor);
        loop->has_deeper_members = true;
    }
}

static int compare_classes(const void *left, const void *right)
{
    return COMPARE(((const struct member_class *)left)->visits,
                   ((const struct member_class *)right)->visits);
}

static void sort_into_classes(struct loop *loop)
{
    const struct visit_node *nodes = loop->tree->nodes.items;
    struct vt_map positions = {0};
    for (size_t i = 0; i < loop->members.count; i++) {
        uint32_t id = loop->members.items[i];
        const struct visit_node *node = &nodes[id];
        struct member_class fresh = {.visits = node->history.count,
                                     .first = id,
                                     .last = id,
                                     .busiest = id,
                                     .latest_call = node->latest_call};
        struct member_class *class =
            MUST_FIND(&loop->classes, &positions, (uint64_t)fresh.visits, fresh);
        class->calls += node->calls;
        class->first = node->first_call < nodes[class->first].first_call ? id : class->first;
        class->last = node->end_call > nodes[class->last].end_call ? id : class->last;
        class->busiest = node->calls > nodes[class->busiest].calls ? id : class->busiest;
        class->first_call = nodes[class->first].first_call;
        class->latest_call = MIN(class->latest_call, node->latest_call);
        class->end_call = nodes[class->last].end_call;
        class->most_distance = nodes[class->first].most_distance;
        class->has_single_call |= visit_tree_has_single_call(loop->tree, id);
    }
    vt_map_clear(&positions);
    SORT_ARRAY(&loop->classes, compare_classes);
}

static const struct member_class *class_with(const struct loop *loop, int64_t visits)
{
    return bsearch(&(struct member_class){.visits = visits}, loop->classes.items,
                   loop->classes.count, sizeof *loop->classes.items, compare_classes);
}

/* An interpreter of commands has a loop too, but one command does nearly everything. */
static bool is_even(const struct member_class *class)
{
    int64_t longest = MAX(class->most_distance, class->end_call - class->latest_call);
    return 10 * longest <= 9 * (class->end_call - class->first_call);
}

/* The visits before `time`; too few by less than the stride. `at` carries the search on. */
static int64_t visits_before(const struct visit_history *history, int64_t time, size_t *at)
{
    while (*at < history->gaps.count && history->gaps.items[*at].begin < time)
        ++*at;
    return *at > 0 ? history->gaps.items[*at - 1].number + 1 : 0;
}

/* The round number of visits of `inner` that lie between the first `count` of `outer`, or 0. That
 * may come in the very first pass too, and early for the last time, as output does in the final
 * step. */
static int64_t round_period(const struct visit_history *outer, int64_t count,
                            const struct visit_history *inner)
{
    const struct visit_gap *gaps = outer->gaps.items;
    int64_t regular = count - 1;
    int64_t first = visits_before(inner, gaps[0].begin, &(size_t){0});
    int64_t offset = first <= 1 ? first : 0;
    int64_t periods = regular - (first <= 1);
    if (outer->stride > 1 || periods < 1)
        return 0;
    int64_t last = visits_before(inner, gaps[regular - 1].begin, &(size_t){0});
    int64_t period = ((last - offset) / periods + ROUND_PERIOD / 2) / ROUND_PERIOD * ROUND_PERIOD;
    int64_t slack = 2 * (inner->stride - 1);
    size_t at = 0;
    for (int64_t i = 0; i < regular; i++) {
        int64_t expected = last - (regular - 1 - i) * period;
        if (llabs(visits_before(inner, gaps[i].begin, &at) - expected) > slack)
            return 0;
    }
    bool fits = llabs(last - offset - periods * period) <= slack &&
                visits_before(inner, gaps[regular].begin, &at) - last <= period + slack;
    return fits ? period : 0;
}

/* Whether `inner` is in a loop within each pass of `outer`, or `outer` is called in some of the
 * passes of `inner`. */
static bool is_outer_loop(const struct loop *loop, const struct member_class *outer,
                          const struct member_class *inner)
{
    int64_t before = outer->first_call - inner->first_call;
    int64_t after = inner->end_call - outer->end_call;
    if (2 * inner->visits <= 3 * outer->visits || MAX(before, after) > 2 * outer->most_distance)
        return false;
    const struct member_class *once_more = class_with(loop, outer->visits + 1);
    if (before > 0 && after > 0) /* as in a loop that is left in its middle, or else not at all */
        return once_more != NULL && once_more != inner && once_more->has_single_call;
    const struct member_class *otherwise = class_with(loop, inner->visits - outer->visits);
    if (otherwise != NULL && otherwise != outer && otherwise->visits > 2 * outer->visits)
        return false;
    const struct visit_node *nodes = loop->tree->nodes.items;
    const struct visit_history *outers = &nodes[outer->first].history;
    const struct visit_history *inners = &nodes[inner->first].history;
    const struct visit_history *runs = &loop->parent->history;
    int64_t period = round_period(outers, outers->count, inners);
    if (period == 0 && runs->gaps.count > 1) /* each run may have a last step of its own */
        period = round_period(
            outers, visits_before(outers, runs->gaps.items[1].begin, &(size_t){0}), inners);
    bool surrounds = before < 0 && after < 0;
    return surrounds || outer->visits > (loop->has_deeper_members ? 1 : 2) * period;
}

/* The class with one visit in each pass, or NULL. */
static const struct member_class *choose_class(const struct loop *loop, int64_t longest_span)
{
    const struct visit_node *nodes = loop->tree->nodes.items;
    const struct member_class *inner = NULL;
    for (size_t i = 0; i < loop->classes.count; i++) {
        const struct member_class *class = &loop->classes.items[i];
        bool lasts =
            2 * (nodes[class->last].left - nodes[class->first].first_start) >= longest_span;
        inner = lasts ? class : inner;
    }
    const struct member_class *chosen = loop->classes.items;
    while (inner != NULL && chosen < inner &&
           !(is_even(chosen) && is_outer_loop(loop, chosen, inner)))
        chosen++;
    if (inner == NULL || !is_even(chosen))
        return NULL;
    /* A test at the top is made once more than the rest, and what follows a `break` once less. */
    const struct member_class *more = class_with(loop, chosen->visits + 1);
    const struct member_class *fewer = class_with(loop, chosen->visits - 1);
    if (more != NULL && more->has_single_call && more->calls >= chosen->calls)
        return more;
    return fewer != NULL && fewer->has_single_call && fewer->calls > chosen->calls ? fewer : chosen;
}

/* The code before the first call of the first pass may be start-up, as far as it is unusually long.
 */
static int64_t begin_of(const struct visit_node *first)
{
    int64_t begin = first->history.gaps.items[0].begin;
    return (first->first_start - begin) / 2 > first->second_lead
               ? first->first_start - first->second_lead
               : begin;
}

static struct loop_choice describe(const struct loop *loop, const struct member_class *class)
{
    const struct visit_node *nodes = loop->tree->nodes.items;
    const struct visit_node *first = &nodes[class->first];
    const struct visit_node *last = &nodes[class->last];
    for (size_t i = 0; i < loop->members.count; i++) {
        const struct visit_node *node = &nodes[loop->members.items[i]];
        first = node->first_call < first->first_call ? node : first;
        last = node->end_call > last->end_call ? node : last;
    }
    bool marks_end = first != &nodes[class->first];
    return (struct loop_choice){.marker = marks_end ? class->last : class->first,
                                .marks_end = marks_end,
                                .busiest = class->busiest,
                                .begin = begin_of(first),
                                .end = last->left,
                                .first_call = first->first_call,
                                .end_call = last->end_call};
}

/* The child with the most calls, or 0. */
static uint32_t busiest_child(const struct visit_node *nodes, uint32_t parent)
{
    uint32_t best = 0;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling)
        best = best == 0 || nodes[id].calls > nodes[best].calls ? id : best;
    return best;
}

/* An interpreter reads many lines, of which some make calls, and a few of those, such as `run`,
 * make nearly all. */
static bool is_interpreter(const struct visit_node *nodes, uint32_t parent)
{
    uint32_t executor = busiest_child(nodes, parent);
    int64_t commands = nodes[executor].history.count;
    int64_t lines = 0;
    int64_t calls = 0;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        lines = MAX(lines, nodes[id].history.count);
        calls += nodes[id].calls;
    }
    uint32_t run = executor;
    while (run != 0 && nodes[run].history.count == commands)
        run = busiest_child(nodes, run);
    return run != 0 && nodes[run].history.count < commands && 3 * commands <= 2 * lines &&
           2 * nodes[run].calls > calls;
}

/* The longest loop among the children of a node. Within a command, what comes only as often as the
 * command itself is in no loop. */
static struct loop_choice loop_in(const struct visit_tree *tree, uint32_t parent, bool in_command)
{
    const struct visit_node *nodes = tree->nodes.items;
    struct loop loop = {.tree = tree,
                        .parent = &nodes[parent],
                        .fewest_visits = in_command ? nodes[parent].history.count * 3 / 2 + 1 : 2};
    const struct visit_node *anchor = NULL;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        if (nodes[id].history.count >= loop.fewest_visits &&
            (!anchor || span_of(&nodes[id]) > span_of(anchor)))
            anchor = &nodes[id];
    }
    if (anchor == NULL)
        return (struct loop_choice){0};
    add_members(&loop, parent, anchor);
    open_only_run(&loop, anchor);
    sort_into_classes(&loop);
    const struct member_class *class = choose_class(&loop, span_of(anchor));
    struct loop_choice choice = class != NULL ? describe(&loop, class) : (struct loop_choice){0};
    if (class != NULL && class->visits == 2 &&
        choice.end_call - choice.first_call < FEWEST_CALLS_IN_TWO_PASSES)
        choice = (struct loop_choice){0};
    free(loop.classes.items);
    free(loop.members.items);
    return choice;
}

static struct loop_choice longer(struct loop_choice a, struct loop_choice b)
{
    return b.marker != 0 && (a.marker == 0 || b.end - b.begin > a.end - a.begin) ? b : a;
}

static struct loop_choice loop_below(const struct visit_tree *tree, uint32_t parent,
                                     bool in_command)
{
    const struct visit_node *nodes = tree->nodes.items;
    bool interprets = is_interpreter(nodes, parent);
    struct loop_choice own = loop_in(tree, parent, in_command);
    struct loop_choice best = interprets ? (struct loop_choice){0} : own;
    for (uint32_t id = nodes[parent].first_child; id != 0; id = nodes[id].next_sibling) {
        if (!nodes[id].closed &&
            (interprets || !overlaps(&nodes[id], own.first_call, own.end_call)))
            best = longer(best, loop_below(tree, id, in_command || interprets));
    }
    /* A loop that has little of the commands' time is not what they are about. */
    return interprets && best.end - best.begin < (own.end - own.begin) / LEAST_PART_OF_TIME ? own
                                                                                            : best;
}

struct loop_choice loop_choice_of(const struct visit_tree *tree)
{
    struct loop_choice choice = loop_below(tree, VISIT_ROOT, false);
    struct loop_choice cut = loop_below(tree, VISIT_CUT_ROOT, false);
    if (choice.marker == 0 || (cut.end - cut.begin) / 2 > choice.end - choice.begin)
        choice = cut;
    bool matters =
        choice.end - choice.begin >= (tree->latest_start - tree->first_end) / LEAST_PART_OF_TIME ||
        2 * (choice.end_call - choice.first_call) >= tree->calls;
    return matters ? choice : (struct loop_choice){0};
}
