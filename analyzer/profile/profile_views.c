/* The views of a profile: call tree, flat, call graph and load balance. */
#include "analyzer/profile/profile.h"

#include "util/must.h"

static uint64_t group_key(const struct trace *trace, enum function_grouping grouping,
                          const struct profile_row *row)
{
    if (grouping == BY_CLASS)
        return (uintptr_t)trace->functions.items[row->function].class_name;
    return (uint64_t)row->function << 32 | (grouping == BY_SITE ? row->site : 0);
}

static void add_to(struct profile_row *sum, const struct profile_row *row, bool with_total)
{
    sum->calls += row->calls;
    sum->self += row->self;
    sum->total += with_total ? row->total : 0;
}

struct merger {
    const struct trace *trace;
    enum function_grouping functions;
    profile_rows merged;
    struct vt_map children;
    VT_ARRAY(uint32_t) images; /* of the nodes of the tree that is being added */
};

static void add_node(struct merger *merger, size_t number, const struct profile_row *node,
                     struct party party)
{
    MUST_RESERVE(&merger->images, number + 1);
    struct profile_row fresh = {.party = party,
                                .function = node->function,
                                .site = merger->functions == BY_SITE ? node->site : 0,
                                .parent = merger->images.items[node->parent]};
    uint64_t key = vt_hash_add(vt_hash_add(fresh.parent, (uint64_t)selection_party_key(party)),
                               group_key(merger->trace, merger->functions, node));
    struct profile_row *image = MUST_FIND(&merger->merged, &merger->children, key, fresh);
    add_to(image, node, true);
    merger->images.items[number] = (uint32_t)(image - merger->merged.items);
}

/* Each process sends its tree, whose root tells how many nodes it has. */
static void merge_team(struct merger *merger)
{
    profile_rows trees = merger->merged;
    trees.items[0].calls = (int64_t)trees.count;
    VT_TEAM_GATHER(merger->trace->team, &trees);
    merger->merged = (profile_rows){0};
    vt_map_clear(&merger->children);
    MUST_PUSH(&merger->merged, (struct profile_row){0});
    for (size_t root = 0; root < trees.count; root += (size_t)trees.items[root].calls) {
        for (size_t i = 1; i < (size_t)trees.items[root].calls; i++)
            add_node(merger, i, &trees.items[root + i], trees.items[root + i].party);
    }
    free(trees.items);
}

/* Joins the threads' trees into one with a common root. */
static profile_rows merge(const struct profile *profile, enum process_grouping processes,
                          enum function_grouping functions)
{
    const struct trace *trace = profile->trace;
    struct merger merger = {trace, .functions = functions};
    MUST_PUSH(&merger.merged, (struct profile_row){0});
    for (size_t t = trace->own_threads.first; t < trace->own_threads.end; t++) {
        const struct thread *thread = &trace->threads.items[t];
        struct party party =
            selection_party(trace, processes, (int32_t)thread->rank, thread->number);
        const profile_rows *nodes = &profile->threads[t].nodes;
        for (size_t i = 1; i < nodes->count; i++)
            add_node(&merger, i, &nodes->items[i], party);
    }
    if (trace->team->size > 1)
        merge_team(&merger);
    vt_map_clear(&merger.children);
    free(merger.images.items);
    return merger.merged;
}

static int compare_rows(const struct profile_row *a, const struct profile_row *b, int64_t a_time,
                        int64_t b_time)
{
    if (selection_party_key(a->party) != selection_party_key(b->party))
        return COMPARE(selection_party_key(a->party), selection_party_key(b->party));
    if (a_time != b_time)
        return COMPARE(b_time, a_time);
    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : COMPARE(a->site, b->site);
}

static int compare_siblings(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent)
                                  : compare_rows(a, b, a->total, b->total);
}

static int compare_self(const void *left, const void *right)
{
    const struct profile_row *a = left;
    const struct profile_row *b = right;
    return compare_rows(a, b, a->self, b->self);
}

profile_rows profile_tree(const struct profile *profile, enum process_grouping processes,
                          enum function_grouping functions)
{
    profile_rows nodes = merge(profile, processes, functions);
    /* A node that is empty itself may have callees that are not: a range that crossed its parent.
     */
    bool *needed = must_allocate(nodes.count, sizeof *needed);
    for (size_t i = nodes.count - 1; i > 0; i--) {
        struct profile_row *node = &nodes.items[i];
        needed[i] |= node->calls != 0 || node->total != 0;
        needed[node->parent] |= needed[i];
        node->depth = (uint32_t)i; /* keeps its number through the sort */
    }
    qsort(nodes.items + 1, nodes.count - 1, sizeof *nodes.items, compare_siblings);
    size_t *next_child = must_allocate(nodes.count, sizeof *next_child);
    for (size_t i = nodes.count - 1; i > 0; i--)
        next_child[nodes.items[i].parent] = i;

    profile_rows tree = {0};
    VT_ARRAY(uint32_t) path = {0};
    MUST_PUSH(&path, 0);
    while (path.count > 0) {
        uint32_t parent = path.items[path.count - 1];
        size_t i = next_child[parent]++;
        if (i == 0 || i >= nodes.count || nodes.items[i].parent != parent) {
            path.count--;
        } else if (needed[nodes.items[i].depth]) {
            MUST_PUSH(&tree, nodes.items[i]);
            tree.items[tree.count - 1].depth = (uint32_t)path.count - 1;
            MUST_PUSH(&path, nodes.items[i].depth);
        }
    }
    free(path.items);
    free(next_child);
    free(needed);
    free(nodes.items);
    return tree;
}

/* Sums the rows of the tree by function, and by caller too if `by_caller`. */
static profile_rows fold(const struct profile *profile, enum process_grouping processes,
                         enum function_grouping functions, bool by_caller)
{
    profile_rows tree = profile_tree(profile, processes, functions);
    profile_rows sums = {0};
    struct vt_map positions = {0};
    VT_ARRAY(size_t) path = {0};    /* positions in `sums` */
    VT_ARRAY(size_t) on_path = {0}; /* how often each sum is */
    for (size_t i = 0; i < tree.count; i++) {
        const struct profile_row *row = &tree.items[i];
        while (path.count > row->depth)
            on_path.items[path.items[--path.count]]--;
        struct profile_row fresh = {
            .party = row->party, .function = row->function, .site = row->site};
        uint64_t key = vt_hash_add((uint64_t)selection_party_key(row->party),
                                   group_key(profile->trace, functions, row));
        if (by_caller && path.count > 0) {
            fresh.parent = sums.items[path.items[path.count - 1]].function;
            key = vt_hash_add(key, group_key(profile->trace, functions,
                                             &(struct profile_row){.function = fresh.parent}));
        }
        size_t position = (size_t)(MUST_FIND(&sums, &positions, key, fresh) - sums.items);
        MUST_RESERVE(&on_path, position + 1);
        add_to(&sums.items[position], row, on_path.items[position]++ == 0);
        MUST_PUSH(&path, position);
    }
    size_t kept = 0;
    for (size_t i = 0; i < sums.count; i++) {
        if (sums.items[i].calls != 0 || sums.items[i].total != 0 || sums.items[i].self != 0)
            sums.items[kept++] = sums.items[i];
    }
    sums.count = kept;
    SORT_ARRAY(&sums, compare_self);
    vt_map_clear(&positions);
    free(on_path.items);
    free(path.items);
    free(tree.items);
    return sums;
}

profile_rows profile_flat(const struct profile *profile, enum process_grouping processes,
                          enum function_grouping functions)
{
    return fold(profile, processes, functions, false);
}

profile_rows profile_graph(const struct profile *profile, enum process_grouping processes,
                           enum function_grouping functions)
{
    return fold(profile, processes, functions, true);
}

static int compare_imbalance(const void *left, const void *right)
{
    const struct balance_row *a = left;
    const struct balance_row *b = right;
    return compare_rows(&a->sum, &b->sum, a->most - a->mean, b->most - b->mean);
}

balance_rows profile_balance(const struct profile *profile, enum process_grouping processes,
                             enum function_grouping functions)
{
    profile_rows flat = profile_flat(profile, processes, functions);
    balance_rows balance = {0};
    struct vt_map positions = {0};
    int64_t parties = 0;
    for (size_t i = 0; i < flat.count; i++) {
        const struct profile_row *row = &flat.items[i];
        parties += i == 0 || selection_party_key(row->party) != selection_party_key(row[-1].party);
        struct balance_row fresh = {.sum = {.function = row->function, .site = row->site},
                                    .least = row->self,
                                    .most = row->self,
                                    .busiest = row->party};
        struct balance_row *entry =
            MUST_FIND(&balance, &positions, group_key(profile->trace, functions, row), fresh);
        add_to(&entry->sum, row, true);
        entry->mean++; /* counts the parties for now */
        entry->least = MIN(entry->least, row->self);
        if (row->self > entry->most) {
            entry->most = row->self;
            entry->busiest = row->party;
        }
    }
    for (size_t i = 0; i < balance.count; i++) {
        struct balance_row *entry = &balance.items[i];
        entry->least = entry->mean == parties ? entry->least : 0;
        entry->mean = entry->sum.self / MAX(parties, 1);
    }
    SORT_ARRAY(&balance, compare_imbalance);
    vt_map_clear(&positions);
    free(flat.items);
    return balance;
}
