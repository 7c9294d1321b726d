#include "viewer/excerpt.h"

#include "viewer/relations.h"

enum {
    STRETCHES = EXCERPT_LINKS / LINK_MEASURES,
    OPERATIONS = 0,
    WAITS = 1
};

/* All links so far, or once they are too many, those that stand out in each stretch of time. Which
 * those are does not depend on the order in which they come. */
struct outstanding {
    int64_t total;
    link_list links;
    uint32_t (*places)[LINK_MEASURES]; /* by stretch: 1 + a position in `links`; NULL at first */
};

struct part_of_excerpt {
    const struct trace *trace;
    const struct excerpt *excerpt;
    double stretches_per_ns;
    struct outstanding kept[2];
    struct matrix traffic[EXCERPT_SLICES + 1][2];
    struct part_of_excerpt *next;
};

static int compare_links(const void *left, const void *right)
{
    const union link *a = left;
    const union link *b = right;
    size_t i = 0;
    while (i + 1 < LINK_FIELDS && a->at[i] == b->at[i])
        i++;
    return COMPARE(a->at[i], b->at[i]);
}

VT_INLINE double rate_of(const union link *link)
{
    return (double)link->bytes / (double)MAX(link->end - link->start, 1);
}

VT_INLINE bool stands_out(const union link *one, const union link *other, enum link_measure measure)
{
    if (measure == LINK_VOLUME && one->bytes != other->bytes)
        return one->bytes > other->bytes;
    if (measure == LINK_RATE && rate_of(one) != rate_of(other))
        return rate_of(one) > rate_of(other);
    if (one->end - one->start != other->end - other->start)
        return one->end - one->start > other->end - other->start;
    return compare_links(one, other) < 0;
}

VT_INLINE void thin_in(const struct part_of_excerpt *part, struct outstanding *kept,
                       const union link *link)
{
    double offset = (double)MAX(link->start - part->excerpt->selection.start, 0);
    uint32_t *places = kept->places[MIN((size_t)(offset * part->stretches_per_ns), STRETCHES - 1)];
    for (int measure = 0; measure < (link->kind < LINK_STEP ? LINK_MEASURES : 1); measure++) {
        if (places[measure] == 0) {
            MUST_PUSH(&kept->links, *link);
            places[measure] = (uint32_t)kept->links.count;
        } else if (stands_out(link, &kept->links.items[places[measure] - 1], measure)) {
            kept->links.items[places[measure] - 1] = *link;
        }
    }
}

static void begin_thinning(const struct part_of_excerpt *part, struct outstanding *kept)
{
    link_list all = kept->links;
    kept->links = (link_list){0};
    kept->places = must_allocate(STRETCHES, sizeof *kept->places);
    for (size_t i = 0; i < all.count; i++)
        thin_in(part, kept, &all.items[i]);
    free(all.items);
}

/* `total` must count the link already. */
VT_INLINE void keep(const struct part_of_excerpt *part, struct outstanding *kept,
                    const union link *link)
{
    if (VT_UNLIKELY(kept->places == NULL && kept->total > EXCERPT_LINKS))
        begin_thinning(part, kept);
    if (kept->places != NULL)
        thin_in(part, kept, link);
    else
        MUST_PUSH(&kept->links, *link);
}

/* Returns whether the link is selected. */
VT_INLINE bool offer(struct part_of_excerpt *part, struct outstanding *kept, const union link *link)
{
    const struct excerpt *excerpt = part->excerpt;
    const struct selection *selection = &excerpt->selection;
    if (link->end < selection->start || link->start >= excerpt->end ||
        ((selection->ranks != NULL || selection->filter != NULL) &&
         !link_is_selected(link, selection, part->trace)))
        return false;
    kept->total++;
    keep(part, kept, link);
    return true;
}

static size_t most_cells(size_t slice)
{
    return slice < EXCERPT_SLICES ? EXCERPT_CELLS / EXCERPT_SLICES : EXCERPT_CELLS;
}

VT_INLINE void add_cell(struct part_of_excerpt *part, size_t slice, enum link_kind kind,
                        struct cell cell)
{
    struct matrix *matrix = &part->traffic[slice][kind];
    matrix_add(matrix, part->trace, kind, cell);
    if (VT_UNLIKELY(matrix->cells.count > most_cells(slice)))
        matrix_limit(matrix, part->trace, kind, 0, true);
}

static void take_operation(void *state, const struct operation *operation)
{
    struct part_of_excerpt *part = state;
    const struct excerpt *excerpt = part->excerpt;
    union link link;
    if (!relations_link_of(part->trace, operation, &link) ||
        !offer(part, &part->kept[OPERATIONS], &link) || link.kind > LINK_COLLECTIVE ||
        link.start < excerpt->selection.start)
        return;
    size_t slice = (size_t)((link.start - excerpt->selection.start) / excerpt->slice_width);
    add_cell(part, slice, (enum link_kind)link.kind, matrix_cell_of(&link));
    add_cell(part, EXCERPT_SLICES, (enum link_kind)link.kind, matrix_cell_of(&link));
}

static void take_wait(void *state, const struct wait *wait)
{
    struct part_of_excerpt *part = state;
    union link link;
    relations_link_of_wait(part->trace, wait, &link);
    offer(part, &part->kept[WAITS], &link);
}

static void *begin_share(void *context, const struct share *share)
{
    (void)share;
    struct part_of_excerpt *all = context;
    struct part_of_excerpt *part = must_allocate(1, sizeof *part);
    *part = *all;
    return all->next = part;
}

/* Writes the part, and leaves it empty. */
static void pack(struct part_of_excerpt *part, vt_bytes *out)
{
    for (size_t i = 0; i < VT_COUNT_OF(part->kept); i++) {
        struct outstanding *kept = &part->kept[i];
        vt_bytes_add(out, (const int64_t[]){kept->total, (int64_t)kept->links.count},
                     2 * sizeof(int64_t));
        vt_bytes_add(out, kept->links.items, kept->links.count * sizeof(union link));
        free(kept->links.items);
        free(kept->places);
        *kept = (struct outstanding){0};
    }
    for (size_t i = 0; i < 2 * VT_COUNT_OF(part->traffic); i++) {
        struct matrix *matrix = &part->traffic[i / 2][i % 2];
        vt_bytes_add(out, (const int64_t[]){matrix->by_node, (int64_t)matrix->cells.count},
                     2 * sizeof(int64_t));
        vt_bytes_add(out, matrix->cells.items, matrix->cells.count * sizeof(struct cell));
        matrix_release(matrix);
    }
}

static void add_packed(struct part_of_excerpt *part, const vt_bytes *in)
{
    const int64_t *head = (const int64_t *)in->items;
    for (size_t i = 0; i < VT_COUNT_OF(part->kept); i++) {
        const union link *links = (const union link *)(head + 2);
        part->kept[i].total += head[0];
        for (int64_t j = 0; j < head[1]; j++)
            keep(part, &part->kept[i], &links[j]);
        head = (const int64_t *)(links + head[1]);
    }
    for (size_t i = 0; i < 2 * VT_COUNT_OF(part->traffic); i++) {
        const struct cell *cells = (const struct cell *)(head + 2);
        matrix_limit(&part->traffic[i / 2][i % 2], part->trace, i % 2, SIZE_MAX, head[0] != 0);
        for (int64_t j = 0; j < head[1]; j++)
            add_cell(part, i / 2, i % 2, cells[j]);
        head = (const int64_t *)(cells + head[1]);
    }
}

/* Processes merge in pairs, so that none gets the parts of all. Returns the sum, to be freed. */
static struct part_of_excerpt *merge(struct part_of_excerpt *all)
{
    const struct vt_team *team = all->trace->team;
    struct part_of_excerpt *sum = all->next ? all->next : begin_share(all, NULL);
    vt_bytes out = {0};
    vt_bytes in = {0};
    for (struct part_of_excerpt *part; (part = sum->next) != NULL; free(part)) {
        out.count = 0;
        pack(part, &out);
        add_packed(sum, &out);
        sum->next = part->next;
    }
    struct iovec *parcels = must_allocate(team->size, sizeof *parcels);
    for (uint32_t step = 1; step < team->size; step *= 2) {
        bool sends = team->index % (2 * step) == step;
        out.count = 0;
        if (sends)
            pack(sum, &out);
        for (uint32_t i = 0; i < team->size; i++)
            parcels[i] = (struct iovec){out.items, i + step == team->index ? out.count : 0};
        vt_team_exchange(team, parcels, &in, NULL);
        if (in.count > 0)
            add_packed(sum, &in);
    }
    free(parcels);
    free(out.items);
    free(in.items);
    return sum;
}

/* A link that stands out in several ways is kept once for each. */
static void store(struct outstanding *kept, struct links *links)
{
    SORT_ARRAY(&kept->links, compare_links);
    links->left_out = kept->total;
    for (size_t i = 0; i < kept->links.count; i++) {
        const union link *link = &kept->links.items[i];
        if (kept->places != NULL && i > 0 && compare_links(link - 1, link) == 0)
            continue;
        links_add(links, link);
        links->left_out--;
    }
    links_flush(links);
    free(kept->links.items);
    free(kept->places);
}

static void store_path(const struct trace *trace, const struct path_steps *steps,
                       struct links *path)
{
    for (size_t i = steps->all.count; i-- > 0;) {
        const struct path_step *step = &steps->all.items[i];
        links_add(path, &(union link){.start = step->start,
                                      .end = step->end,
                                      .kind = LINK_STEP,
                                      .thread = step->thread,
                                      .peer_thread = step->before,
                                      .rank = trace->threads.items[step->thread].rank});
    }
    links_flush(path);
    path->left_out = steps->total - (int64_t)steps->all.count;
}

struct summary excerpt_find(struct excerpt *excerpt, struct trace *trace,
                            const struct selection *whole, struct links *operations,
                            struct links *waits, struct links *path)
{
    int64_t start = excerpt->selection.start;
    excerpt->end = MAX(MIN(excerpt->selection.end, trace->duration + 1), start + 1);
    excerpt->slice_width = (excerpt->end - start) / EXCERPT_SLICES + 1;
    struct part_of_excerpt all = {trace, excerpt,
                                  .stretches_per_ns = STRETCHES / (double)(excerpt->end - start)};
    struct summary summary = summary_observe(
        trace, whole,
        (struct waits_extras){true,
                              {&all, begin_share, take_operation, take_wait},
                              .steps = {start, excerpt->end, excerpt->selection.ranks, STRETCHES}},
        &excerpt->profile);
    struct part_of_excerpt *sum = merge(&all);
    store(&sum->kept[OPERATIONS], operations);
    store(&sum->kept[WAITS], waits);
    store_path(trace, &summary.waits.steps, path);
    memcpy(excerpt->traffic, sum->traffic, sizeof excerpt->traffic);
    free(sum);
    relations_check_file(trace, operations->file);
    return summary;
}

const struct matrix *excerpt_traffic(const struct excerpt *excerpt,
                                     const struct selection *selection)
{
    int64_t offset = selection->start - excerpt->selection.start;
    bool is_whole = offset == 0 && selection->end >= excerpt->end;
    return excerpt->traffic[is_whole ? EXCERPT_SLICES : offset / excerpt->slice_width];
}

void excerpt_release(struct excerpt *excerpt)
{
    for (size_t i = 0; i < 2 * VT_COUNT_OF(excerpt->traffic); i++)
        matrix_release(&excerpt->traffic[i / 2][i % 2]);
    if (excerpt->profile.trace != NULL)
        profile_release(&excerpt->profile);
}
