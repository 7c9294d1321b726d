#include "analyzer/waits/critical_path.h"

#include <assert.h>

enum {
    SHARE_SHIFT = 43,
    JUNCTION = 2 /* a piece that is held, or has several successors */
};

/* A part of the run of pieces that ends in `name`. With `before` == `name`, that one is held. */
struct run_row {
    uint64_t name, before;
    bool is_step;
    union {
        struct {
            struct place_key place;
            int64_t time;
        };
        struct path_step step;
    };
};

typedef VT_ARRAY(struct run_row) run_rows;

struct node {
    uint64_t before;
    struct vt_map times; /* by place */
    struct path_steps steps;
    unsigned uses;
};

void critical_path_begin(struct paths *paths, const struct places *places, uint32_t share,
                         struct path_step_query query)
{
    *paths = (struct paths){places, (uint64_t)(share + 1) << SHARE_SHIFT, .query = query,
                            .limit = shares_sizes.most_pieces};
}

void critical_path_release(struct paths *paths)
{
    free(paths->pieces.items);
    free(paths->steps.items);
    free(paths->held.items);
}

static bool is_here(const struct paths *paths, uint64_t name)
{
    return name - paths->first < paths->pieces.count;
}

VT_INLINE void pin(const struct path_tree *tree, const struct paths *paths, uint64_t name,
                   struct vt_map *seen, vt_bytes *out)
{
    if (name == 0 || name >> SHARE_SHIFT == paths->first >> SHARE_SHIFT ||
        vt_map_find(seen, name) != NULL)
        return;
    must(vt_map_put_number(seen, name, 1));
    vt_bytes_add(&out[tree->processes[(name >> SHARE_SHIFT) - 1]], &name, sizeof name);
}

/* The names of this process's pieces that other shares refer to. */
static vt_bytes exchange_pins(const struct path_tree *tree, struct paths *const *all, size_t count)
{
    vt_bytes *out = must_allocate(tree->team->size, sizeof *out);
    struct vt_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < all[i]->pieces.count; j++)
            pin(tree, all[i], all[i]->pieces.items[j].before, &seen, out);
        for (size_t j = 0; j < all[i]->held.count; j++)
            pin(tree, all[i], all[i]->held.items[j], &seen, out);
    }
    vt_map_clear(&seen);
    return vt_team_deal(tree->team, out);
}

/* Adds the run that ends in the junction `last`, with one row for each place. `positions` holds 1 +
 * each place's latest row. */
static void add_run(const struct paths *paths, size_t last, const uint8_t *uses, size_t *positions,
                    run_rows *rows)
{
    size_t first = rows->count;
    uint64_t name = paths->first + last;
    do {
        const struct path_piece *piece = &paths->pieces.items[name - paths->first];
        if (piece->place == 0) {
            MUST_PUSH(rows, (struct run_row){paths->first + last, .is_step = true,
                                             .step = paths->steps.items[piece->time]});
        } else if (positions[piece->place] <= first) {
            MUST_PUSH(rows, (struct run_row){paths->first + last,
                                             .place = places_key(paths->places, piece->place),
                                             .time = piece->time});
            positions[piece->place] = rows->count;
        } else {
            rows->items[positions[piece->place] - 1].time += piece->time;
        }
        name = piece->before;
    } while (is_here(paths, name) && uses[name - paths->first] < JUNCTION);
    for (size_t i = first; i < rows->count; i++)
        rows->items[i].before = name;
}

static void add_runs(struct paths *paths, const vt_bytes *pins, run_rows *rows)
{
    size_t count = paths->pieces.count;
    uint8_t *uses = must_allocate(count + 1, sizeof *uses); /* the last for all earlier ones */
    for (size_t i = 0; i < paths->held.count + pins->count / sizeof(uint64_t); i++) {
        bool is_held = i < paths->held.count;
        uint64_t name =
            is_held ? paths->held.items[i] : ((const uint64_t *)pins->items)[i - paths->held.count];
        if (is_here(paths, name))
            uses[name - paths->first] = JUNCTION;
        if (is_held && name != 0)
            MUST_PUSH(rows, (struct run_row){.name = name, .before = name});
    }
    /* Whether a piece is used cannot be predicted, so this has no branch. */
    const struct path_piece *pieces = paths->pieces.items;
    for (size_t i = count, first = paths->first; i-- > 0;) {
        size_t before = MIN(pieces[i].before - first, count);
        uses[before] += (uses[i] > 0) & (uses[before] < JUNCTION);
    }
    size_t *positions = must_allocate(paths->places->all.count, sizeof *positions);
    for (const uint8_t *at = uses; (at = memchr(at, JUNCTION, count - (size_t)(at - uses))) != NULL;
         at++)
        add_run(paths, (size_t)(at - uses), uses, positions, rows);
    free(positions);
    free(uses);
    paths->first += count;
    paths->limit = shares_sizes.most_pieces + 8 * paths->held.count + paths->places->all.count;
    paths->pieces.count = paths->steps.count = paths->held.count = 0;
}

static void add_time(struct vt_map *times, uint64_t place, uint64_t time)
{
    time += vt_map_get_number(times, place);
    if (time != 0)
        must(vt_map_put_number(times, place, time));
}

static bool is_longer(const struct path_step *a, const struct path_step *b)
{
    return FIRST_DIFFERENCE(COMPARE(a->end - a->start, b->end - b->start),
                            COMPARE(b->start, a->start), COMPARE(b->thread, a->thread),
                            COMPARE(b->before, a->before)) > 0;
}

static void thin_steps(struct path_steps *steps, const struct path_step_query *query)
{
    size_t *longest = must_allocate(query->most, sizeof *longest);
    double stretches_per_ns = (double)query->most / (double)(query->end - query->start);
    struct path_step *all = steps->all.items;
    size_t kept = 0;
    for (size_t i = 0; i < steps->all.count; i++) {
        size_t stretch = (size_t)((double)MAX(all[i].start - query->start, 0) * stretches_per_ns);
        size_t *place = &longest[MIN(stretch, query->most - 1)];
        if (*place == 0) {
            all[kept] = all[i];
            *place = ++kept;
        } else if (is_longer(&all[i], &all[*place - 1])) {
            all[*place - 1] = all[i];
        }
    }
    steps->all.count = kept;
    free(longest);
}

static void absorb_steps(struct path_steps *steps, struct path_steps *earlier,
                         const struct path_step_query *query)
{
    if (earlier->all.count > steps->all.count) {
        struct path_steps larger = *earlier;
        *earlier = *steps;
        *steps = larger;
    }
    for (size_t i = 0; i < earlier->all.count; i++)
        MUST_PUSH(&steps->all, earlier->all.items[i]);
    steps->total += earlier->total;
    if (steps->all.count > 2 * query->most)
        thin_steps(steps, query);
}

/* The larger table is kept, so the long path behind all threads is not copied again and again. */
static void absorb(const struct path_tree *tree, struct node *node, struct node *earlier)
{
    absorb_steps(&node->steps, &earlier->steps, &tree->query);
    if (earlier->times.count > node->times.count) {
        struct vt_map larger = earlier->times;
        earlier->times = node->times;
        node->times = larger;
    }
    for (size_t i = 0; i < earlier->times.capacity; i++) {
        const struct vt_map_entry *entry = &earlier->times.entries[i];
        if (entry->number != 0)
            add_time(&node->times, entry->key, entry->number);
    }
    node->before = earlier->before;
}

static void hold(const struct path_tree *tree, uint64_t name)
{
    struct node *node = vt_map_get(&tree->nodes, name);
    assert(node != NULL);
    bool is_new = node->uses == 0;
    node->uses = JUNCTION;
    while (is_new && node->before != 0) {
        node = vt_map_get(&tree->nodes, node->before);
        assert(node != NULL);
        is_new = node->uses++ == 0;
    }
}

static void keep_junctions(struct path_tree *tree)
{
    struct vt_map kept = {0};
    for (size_t i = 0; i < tree->nodes.capacity; i++) {
        struct node *node = tree->nodes.entries[i].pointer;
        if (node == NULL || node->uses < JUNCTION)
            continue;
        for (struct node *earlier; (earlier = vt_map_get(&tree->nodes, node->before)) != NULL &&
                                   earlier->uses < JUNCTION;)
            absorb(tree, node, earlier);
        must(vt_map_put(&kept, tree->nodes.entries[i].key, node));
    }
    for (size_t i = 0; i < tree->nodes.capacity; i++) {
        struct node *node = tree->nodes.entries[i].pointer;
        if (node != NULL && node->uses < JUNCTION) {
            vt_map_clear(&node->times);
            free(node->steps.all.items);
            free(node);
        } else if (node != NULL) {
            node->uses = 0;
        }
    }
    vt_map_clear(&tree->nodes);
    tree->nodes = kept;
}

void critical_path_move(struct path_tree *tree, struct paths *const *paths, size_t count)
{
    vt_bytes pins = exchange_pins(tree, paths, count);
    run_rows rows = {0};
    for (size_t i = 0; i < count; i++)
        add_runs(paths[i], &pins, &rows);
    free(pins.items);
    VT_TEAM_GATHER(tree->team, &rows);
    if (tree->places.all.count == 0)
        places_begin(&tree->places);
    for (size_t i = 0; i < rows.count; i++) {
        const struct run_row *row = &rows.items[i];
        if (row->before == row->name)
            continue;
        struct node *node = vt_map_get(&tree->nodes, row->name);
        if (node == NULL) {
            node = must_allocate(1, sizeof *node);
            node->before = row->before;
            must(vt_map_put(&tree->nodes, row->name, node));
        }
        node->steps.total += row->is_step;
        if (row->is_step)
            MUST_PUSH(&node->steps.all, row->step);
        else
            add_time(&node->times, places_find(&tree->places, row->place), (uint64_t)row->time);
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i].before == rows.items[i].name)
            hold(tree, rows.items[i].name);
    }
    keep_junctions(tree);
    free(rows.items);
}

static int compare_steps(const void *left, const void *right)
{
    const struct path_step *a = left;
    const struct path_step *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : is_longer(a, b) - is_longer(b, a);
}

int64_t critical_path_end(struct path_tree *tree, uint64_t last, struct places *places,
                          struct path_steps *steps)
{
    struct node *node = vt_map_get(&tree->nodes, last);
    assert(tree->nodes.count == (node != NULL));
    int64_t length = 0;
    for (size_t i = 0; node != NULL && i < node->times.capacity; i++) {
        const struct vt_map_entry *entry = &node->times.entries[i];
        if (entry->number == 0)
            continue;
        uint32_t place = places_find(places, places_key(&tree->places, (uint32_t)entry->key));
        places->all.items[place].critical += (int64_t)entry->number;
        length += (int64_t)entry->number;
    }
    if (node != NULL) {
        vt_map_clear(&node->times);
        *steps = node->steps;
    }
    if (steps->total > (int64_t)tree->query.most)
        thin_steps(steps, &tree->query);
    SORT_ARRAY(&steps->all, compare_steps);
    must_free_values(&tree->nodes);
    vt_map_clear(&tree->places.numbers);
    free(tree->places.all.items);
    return length;
}
