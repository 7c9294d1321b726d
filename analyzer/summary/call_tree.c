#include "analyzer/summary/call_tree.h"

#include "analyzer/samples/samples.h"
#include "util/must.h"

enum {
    SEVERAL_CALLERS = UINT32_MAX
};

struct node {
    struct call_tree_row row;
    uint32_t parent, number;
};

/* A call or region around the row that is being added. */
struct outer {
    const struct profile_row *row;
    uint32_t node;
    uint64_t context;
};

struct builder {
    const struct trace *trace;
    struct call_tree_query query;
    VT_ARRAY(struct node) nodes; /* the first is the root; a parent comes before its children */
    struct vt_map children;
    VT_ARRAY(struct outer) outer;
    id_list levels; /* innermost first */
    sampled_paths samples;
    struct vt_map first_samples; /* by party and context */
    struct vt_map callers;       /* by routine: 1 + the one site that calls it on whole paths */
    struct vt_map waiting, self; /* by function and site */
};

static bool is_cut(const struct site *site)
{
    return strcmp(site->function, STF_CUT_PATH) == 0;
}

static void find_callers(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    const struct site *sites = trace->sites.items;
    bool *cut = must_allocate(trace->sites.count, sizeof *cut);
    for (size_t i = 1; i < trace->sites.count; i++) {
        cut[i] = sites[i].caller != 0 ? cut[sites[i].caller] : is_cut(&sites[i]);
        /* A site without a caller may be only the place of others, unless something is below it. */
        const uint32_t proven[] = {(uint32_t)i, sites[i].caller};
        for (size_t j = 0; j < VT_COUNT_OF(proven) && sites[i].caller != 0 && !cut[i]; j++) {
            const struct site *site = &sites[proven[j]];
            uint64_t known = vt_map_get_number(&builder->callers, (uintptr_t)site->routine);
            bool differs = *site->routine == '\0' || (known != 0 && known != site->caller + 1);
            must(vt_map_put_number(&builder->callers, (uintptr_t)site->routine,
                                   differs ? SEVERAL_CALLERS : site->caller + 1));
        }
    }
    free(cut);
}

static bool knows_callers(const struct builder *builder, const struct site *site)
{
    uint64_t known = vt_map_get_number(&builder->callers, (uintptr_t)site->routine);
    return known != 0 && known != SEVERAL_CALLERS;
}

/* A cut path or a lone site goes on with the callers of its outermost routine, if all whole paths
 * agree on those. */
static void list_levels(struct builder *builder, uint32_t id)
{
    const struct site *sites = builder->trace->sites.items;
    builder->levels.count = 0;
    while (id != 0) {
        MUST_PUSH(&builder->levels, id);
        const struct site *site = &sites[id];
        id = (site->caller == 0 || is_cut(&sites[site->caller])) && knows_callers(builder, site)
                 ? (uint32_t)vt_map_get_number(&builder->callers, (uintptr_t)site->routine) - 1
                 : site->caller;
    }
}

/* A region stands for the routine of its name, and lies below the routine that opened it. */
static void drop_levels_of_regions(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    for (size_t i = 0; i < builder->levels.count; i++) {
        const struct site *level = &trace->sites.items[builder->levels.items[i]];
        for (size_t j = builder->outer.count; j-- > 0;) {
            const struct profile_row *region = builder->outer.items[j].row;
            const struct site *opener = &trace->sites.items[region->site];
            const char *name = trace->functions.items[region->function].name;
            bool is_opener = *level->routine != '\0' ? level->routine == opener->routine
                                                     : level->place == opener->place;
            /* One that a library or a header has opened lies below main() at least. */
            is_opener |= level->caller == 0 && opener->owner == SITE_LIBRARY;
            if (level->function == name || level->routine == name || is_opener) {
                builder->levels.count = i;
                return;
            }
        }
    }
}

/* A routine that one thread records and that is on the paths of another gets one row. */
static uint32_t child_of(struct builder *builder, uint32_t parent, struct call_tree_row row)
{
    const struct site *site = &builder->trace->sites.items[row.site];
    uint64_t key = vt_hash_add(parent, (uint64_t)selection_party_key(row.party));
    bool is_routine = row.function == 0 || strcmp(row.class_name, "Application") == 0;
    key = vt_hash_add(key, is_routine ? (uintptr_t)row.name : row.function);
    key = vt_hash_add(key, builder->query.by_site ? site->place : 0);
    uint32_t number = (uint32_t)builder->nodes.count;
    return MUST_FIND(&builder->nodes, &builder->children, key, (struct node){row, parent, number})
        ->number;
}

/* NULL for a level that gets no row. Of a library's levels without names, the first stands for all.
 */
static const char *name_of_level(const struct builder *builder, const struct site *site)
{
    const struct site *caller = &builder->trace->sites.items[site->caller];
    if (site->owner == SITE_SKIPPED || (*site->routine == '\0' && *site->module == '\0'))
        return NULL;
    if (*site->routine != '\0')
        return site->routine;
    if (site->owner == SITE_PROGRAM || builder->query.by_site)
        return site->short_location;
    return caller->module != site->module ? basename(site->module) : NULL;
}

/* Returns the innermost node, and adds the times to all on the way. */
static uint32_t add_levels(struct builder *builder, struct party party, uint32_t site,
                           int64_t total)
{
    uint32_t node =
        builder->outer.count > 0 ? builder->outer.items[builder->outer.count - 1].node : 0;
    list_levels(builder, site);
    drop_levels_of_regions(builder);
    for (size_t i = builder->levels.count; i-- > 0;) {
        const struct site *level = &builder->trace->sites.items[builder->levels.items[i]];
        const char *name = name_of_level(builder, level);
        if (name == NULL)
            continue;
        node =
            child_of(builder, node,
                     (struct call_tree_row){
                         party, .site = builder->levels.items[i], .name = name,
                         .class_name = level->owner == SITE_PROGRAM ? "Application" : "Library"});
        builder->nodes.items[node].row.total += total;
    }
    return node;
}

static uint64_t key_of_samples(struct party party, uint64_t context)
{
    return vt_hash_add(context, (uint64_t)selection_party_key(party));
}

/* Moves as much of a row's self time as its samples stand for. */
static void share_out(struct builder *builder, const struct profile_row *row, uint32_t node,
                      uint64_t context)
{
    uint64_t key = key_of_samples(row->party, context);
    size_t first = vt_map_get_number(&builder->first_samples, key);
    if (first-- == 0)
        return;
    const struct sampled_path *samples = builder->samples.items;
    size_t end = first;
    int64_t sampled = 0;
    for (; end < builder->samples.count &&
           key_of_samples(samples[end].party, samples[end].context) == key;
         end++)
        sampled += samples[end].cpu;
    double scale = MIN((double)row->self / (double)MAX(sampled, 1), 1);
    int64_t left = row->self;
    for (size_t i = first; i < end; i++) {
        int64_t time = MIN(time_scale(samples[i].cpu, scale), left);
        uint32_t level = add_levels(builder, row->party, samples[i].site, time);
        if (level == 0)
            continue;
        left -= time;
        builder->nodes.items[level].row.self += time;
        builder->nodes.items[node].row.self -= time;
        builder->nodes.items[node].row.total -= context == 0 ? time : 0;
    }
}

static uint64_t key_of_call(uint32_t function, uint32_t site)
{
    return (uint64_t)function << 32 | site;
}

static void add_to(struct vt_map *sums, uint64_t key, int64_t time)
{
    if (time > 0)
        must(vt_map_put_number(sums, key, vt_map_get_number(sums, key) + (uint64_t)time));
}

/* Rows of one call in different regions share its waiting as they do its time. */
static int64_t waiting_in(const struct builder *builder, const struct profile_row *row)
{
    uint64_t key = key_of_call(row->function, row->site);
    double waiting = (double)vt_map_get_number(&builder->waiting, key);
    return time_scale(row->self,
                      MIN(waiting / (double)MAX(vt_map_get_number(&builder->self, key), 1), 1));
}

static void add_row(struct builder *builder, const struct profile_row *row)
{
    const struct function *function = &builder->trace->functions.items[row->function];
    builder->outer.count = row->depth;
    uint64_t context = row->depth > 0 ? builder->outer.items[row->depth - 1].context : 0;
    /* Other events have only their call site. Work on a GPU is no part of a routine's time. */
    const struct site *site = &builder->trace->sites.items[row->site];
    bool has_path = function->is_mpi || site->caller != 0 ||
                    (knows_callers(builder, site) && strncmp(function->class_name, "GPU_", 4) != 0);
    uint32_t parent = add_levels(builder, row->party, has_path ? row->site : 0, row->total);
    uint32_t node =
        child_of(builder, parent,
                 (struct call_tree_row){row->party, 0, row->function, row->site, function->name,
                                        .class_name = function->class_name});
    struct call_tree_row *sum = &builder->nodes.items[node].row;
    sum->function = row->function;
    sum->calls += row->calls;
    sum->self += row->self;
    sum->total += row->total;
    sum->waiting += waiting_in(builder, row);
    if (row->function == FUNCTION_USER_CODE && row->depth == 0)
        share_out(builder, row, node, 0);
    context = samples_context(context, row->function, row->site);
    MUST_PUSH(&builder->outer, (struct outer){row, node, context});
    share_out(builder, row, node, context);
}

static int compare_siblings(const void *left, const void *right)
{
    const struct node *a = left;
    const struct node *b = right;
    return FIRST_DIFFERENCE(
        COMPARE(a->parent, b->parent),
        COMPARE(selection_party_key(a->row.party), selection_party_key(b->row.party)),
        COMPARE(b->row.total, a->row.total), COMPARE(a->number, b->number));
}

static call_tree_rows in_order_of_reading(struct builder *builder)
{
    struct node *nodes = builder->nodes.items;
    size_t count = builder->nodes.count;
    for (size_t i = count - 1; i > 0; i--)
        nodes[nodes[i].parent].row.waiting += nodes[i].row.waiting;
    qsort(nodes + 1, count - 1, sizeof *nodes, compare_siblings);
    size_t *next_child = must_allocate(count, sizeof *next_child);
    for (size_t i = count - 1; i > 0; i--)
        next_child[nodes[i].parent] = i;
    call_tree_rows rows = {0};
    id_list path = {0};
    MUST_PUSH(&path, 0);
    while (path.count > 0) {
        uint32_t parent = path.items[path.count - 1];
        size_t i = next_child[parent]++;
        if (i == 0 || i >= count || nodes[i].parent != parent) {
            path.count--;
            continue;
        }
        nodes[i].row.depth = (uint32_t)path.count - 1;
        MUST_PUSH(&rows, nodes[i].row);
        MUST_PUSH(&path, nodes[i].number);
    }
    free(path.items);
    free(next_child);
    return rows;
}

call_tree_rows call_tree_of(struct trace *trace, const struct selection *selection,
                            const struct profile *profile, struct call_tree_query query)
{
    struct builder builder = {trace, query,
                              .samples = samples_paths(trace, selection, query.processes)};
    profile_rows rows = profile_tree(profile, query.processes, BY_SITE);
    for (size_t i = 0; i < builder.samples.count; i++) {
        const struct sampled_path *sample = &builder.samples.items[i];
        must_index(&builder.first_samples, key_of_samples(sample->party, sample->context), i);
    }
    for (size_t i = 0; query.waits != NULL && i < query.waits->rows.count; i++) {
        const struct wait_row *row = &query.waits->rows.items[i];
        add_to(&builder.waiting, key_of_call(row->function, row->site), row->time);
    }
    for (size_t i = 0; query.waits != NULL && i < rows.count; i++)
        add_to(&builder.self, key_of_call(rows.items[i].function, rows.items[i].site),
               rows.items[i].self);
    find_callers(&builder);
    MUST_PUSH(&builder.nodes, (struct node){0});
    for (size_t i = 0; i < rows.count; i++)
        add_row(&builder, &rows.items[i]);
    call_tree_rows result = in_order_of_reading(&builder);

    struct vt_map *maps[] = {&builder.children, &builder.first_samples, &builder.callers,
                             &builder.waiting, &builder.self};
    for (size_t i = 0; i < VT_COUNT_OF(maps); i++)
        vt_map_clear(maps[i]);
    free(builder.samples.items);
    free(builder.levels.items);
    free(builder.outer.items);
    free(builder.nodes.items);
    free(rows.items);
    return result;
}
