#include "analyzer/iterations/visit_tree.h"

#include "util/must.h"

enum {
    MOST_GAPS = 4096,
    PINNED_PART = 64, /* a pass that is unusual takes at least this part of the time so far */
    /* After so many visits, what happens within one is no candidate for the main loop. */
    FEWEST_VISITS_TO_CLOSE = 64
};

static void thin(struct visit_history *history)
{
    history->stride *= 2;
    size_t kept = 0;
    size_t pins = 0;
    for (size_t i = 0; i < history->gaps.count; i++) {
        struct visit_gap gap = history->gaps.items[i];
        gap.pinned &= pins < MOST_GAPS / 4;
        pins += gap.pinned;
        if (gap.pinned || gap.number % history->stride == 0)
            history->gaps.items[kept++] = gap;
    }
    history->gaps.count = kept;
}

static VT_NOINLINE void keep_gap(struct visit_history *history, struct visit_gap gap)
{
    if (gap.pinned && history->gaps.items[history->gaps.count - 1].number + 1 < gap.number)
        MUST_PUSH(&history->gaps, history->latest);
    if (gap.pinned)
        history->gaps.items[history->gaps.count - 1].pinned = true;
    MUST_PUSH(&history->gaps, gap);
    if (history->gaps.count >= MOST_GAPS && !history->complete)
        thin(history);
}

VT_INLINE void add_gap(struct visit_history *history, int64_t left, int64_t begin)
{
    struct visit_gap gap = {history->count++, left, begin, false};
    if (VT_UNLIKELY(gap.number == 0)) {
        history->stride = 1;
        gap.left = begin;
    } else {
        int64_t pass = MAX(left - history->latest.left, begin - history->latest.begin);
        int64_t so_far = begin - history->gaps.items[0].begin;
        gap.pinned = pass > so_far / PINNED_PART && pass / 2 > so_far / gap.number;
    }
    if (gap.pinned || (gap.number & (history->stride - 1)) == 0)
        keep_gap(history, gap);
    history->latest = gap;
}

void visit_history_add(struct visit_history *history, int64_t left, int64_t begin)
{
    add_gap(history, left, begin);
}

void visit_tree_begin(struct visit_tree *tree, const struct trace *trace, int64_t time)
{
    *tree =
        (struct visit_tree){.trace = trace,
                            .latest_end = time,
                            .closings = 1,
                            .entries = must_allocate(trace->sites.count, sizeof *tree->entries)};
    for (uint32_t root = 0; root < VISIT_ROOTS; root++) {
        MUST_PUSH(&tree->nodes, (struct visit_node){.root = root, .on_path = true});
        tree->positions[root].node = root;
    }
}

static uint32_t add_node(struct visit_tree *tree, uint32_t parent, uint32_t site, uint32_t function)
{
    uint32_t id = (uint32_t)tree->nodes.count;
    MUST_PUSH(&tree->nodes,
              (struct visit_node){.site = site,
                                  .function = function,
                                  .parent = parent,
                                  .next_sibling = tree->nodes.items[parent].first_child,
                                  .root = tree->nodes.items[parent].root,
                                  .history.complete = site == tree->complete_site});
    tree->nodes.items[parent].first_child = id;
    return id;
}

/* The node of the site, or the closed one above it. */
static uint32_t level_of(struct visit_tree *tree, uint32_t id)
{
    const struct site *site = &tree->trace->sites.items[id];
    bool is_cut = *site->module == '\0' && site->line == 0;
    uint32_t parent = site->caller != 0 ? level_of(tree, site->caller)
                      : is_cut          ? VISIT_CUT_ROOT
                                        : VISIT_ROOT;
    if (tree->nodes.items[parent].closed)
        return parent;
    if (tree->entries[id].level == 0)
        tree->entries[id].level = add_node(tree, parent, id, 0);
    return tree->entries[id].level;
}

/* One line may have several calls. */
static VT_NOINLINE void find_target(struct visit_tree *tree, uint32_t function, uint32_t site)
{
    struct visit_entry *entry = &tree->entries[site];
    if (entry->closings != tree->closings)
        entry->innermost = level_of(tree, site);
    entry->closings = tree->closings;
    entry->function = function;
    const struct visit_node *nodes = tree->nodes.items;
    entry->target = entry->innermost;
    if (nodes[entry->innermost].closed)
        return;
    uint32_t call = nodes[entry->innermost].first_child;
    while (call != 0 && nodes[call].function != function)
        call = nodes[call].next_sibling;
    entry->target = call != 0 ? call : add_node(tree, entry->innermost, site, function);
}

bool visit_tree_has_single_call(const struct visit_tree *tree, uint32_t id)
{
    const struct visit_node *nodes = tree->nodes.items;
    bool found = nodes[id].function != 0 || nodes[id].closed;
    int64_t visits = nodes[id].history.count;
    for (uint32_t child = nodes[id].first_child; child != 0 && !found;
         child = nodes[child].next_sibling) {
        int64_t count = nodes[child].history.count;
        found = 2 * count <= 3 * visits && 2 * visits <= 3 * count &&
                visit_tree_has_single_call(tree, child);
    }
    return found;
}

VT_INLINE void leave(struct visit_tree *tree, struct visit_position *position)
{
    struct visit_node *node = &tree->nodes.items[position->node];
    node->on_path = false;
    node->left = position->left;
    node->end_call = position->end_call;
    node->calls += node->end_call - node->latest_call;
    int64_t visits = node->history.count;
    if (VT_UNLIKELY((visits & (visits - 1)) == 0) && visits >= FEWEST_VISITS_TO_CLOSE &&
        node->function == 0 && !node->closed && visit_tree_has_single_call(tree, position->node)) {
        node->closed = true;
        tree->closings++;
    }
    position->node = node->parent;
}

VT_INLINE void enter(const struct visit_tree *tree, struct visit_node *node, int64_t start)
{
    if (VT_LIKELY(node->history.count > 0)) {
        node->most_distance = MAX(node->most_distance, tree->calls - node->latest_call);
        if (VT_UNLIKELY(node->history.count == 1))
            node->second_lead = start - tree->latest_end;
    } else {
        node->first_call = tree->calls;
        node->first_start = start;
    }
    node->on_path = true;
    node->latest_call = tree->calls;
    add_gap(&node->history, node->left, tree->latest_end);
}

void visit_tree_add(struct visit_tree *tree, uint32_t function, uint32_t site, int64_t start,
                    int64_t end)
{
    const struct visit_entry *entry = &tree->entries[site];
    if (VT_UNLIKELY(entry->closings != tree->closings || entry->function != function))
        find_target(tree, function, site);
    struct visit_node *nodes = tree->nodes.items;
    uint32_t target = entry->target;
    struct visit_position *position = &tree->positions[nodes[target].root];
    if (nodes[position->node].function != 0)
        leave(tree, position);
    uint32_t common = target;
    for (; !nodes[common].on_path; common = nodes[common].parent)
        enter(tree, &nodes[common], start);
    while (position->node != common)
        leave(tree, position);
    *position = (struct visit_position){target, end, ++tree->calls};
    if (VT_UNLIKELY(tree->calls == 1))
        tree->first_end = end;
    tree->latest_start = start;
    tree->latest_end = end;
}

void visit_tree_finish(struct visit_tree *tree)
{
    for (uint32_t root = 0; root < VISIT_ROOTS; root++) {
        while (tree->positions[root].node != root)
            leave(tree, &tree->positions[root]);
    }
}

void visit_tree_release(struct visit_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++)
        free(tree->nodes.items[i].history.gaps.items);
    free(tree->nodes.items);
    free(tree->entries);
}
