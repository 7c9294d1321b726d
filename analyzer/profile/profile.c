/* The pass that builds each thread's call tree. */
#include "analyzer/profile/profile.h"

#include "analyzer/model/cursor.h"
#include "analyzer/model/statistics.h"
#include "util/must.h"

/* The user words of an item. */
enum {
    OWN_NODE, /* or HIDDEN */
    PATH,     /* the node under which its callees go */
    OPENED    /* on the builder's clock */
};

enum {
    ROOT = 0,
    HIDDEN = 0,
    OUTSIDE = 1 /* the node of User_Code */
};

struct pass {
    const struct selection *selection;
    struct profile *profile;
};

struct builder {
    const struct selection *selection;
    struct cursor *cursor;
    struct thread_profile result;
    struct vt_map children;
    bool filtered;
    size_t current; /* gets the self time */
    int64_t time;
    int64_t clock; /* stands still during overhead and outside the interval */
    /* Polls and overhead are recorded at their start, and take their time out of what follows. */
    int64_t overhead_due, polls_due;
};

VT_INLINE size_t find_child(struct builder *builder, int64_t parent, uint32_t function,
                            uint32_t site)
{
    uint64_t key = ((uint64_t)function << 32 | site) + (uint64_t)parent * VT_HASH_MULTIPLIER;
    profile_rows *nodes = &builder->result.nodes;
    size_t node = must_index(&builder->children, key, nodes->count);
    if (VT_UNLIKELY(node == nodes->count))
        MUST_PUSH(nodes, (struct profile_row){
                             .function = function, .site = site, .parent = (uint32_t)parent});
    return node;
}

VT_INLINE void advance(struct builder *builder, int64_t time)
{
    time = selection_clamp(builder->selection, time);
    int64_t elapsed = time - builder->time;
    builder->time = time;
    builder->clock += elapsed;
    if (VT_UNLIKELY((builder->overhead_due | builder->polls_due) != 0)) {
        int64_t overhead = MIN(elapsed, builder->overhead_due);
        int64_t polls = MIN(elapsed - overhead, builder->polls_due);
        builder->overhead_due -= overhead;
        builder->polls_due -= polls;
        builder->result.overhead += overhead;
        builder->clock -= overhead;
        elapsed -= overhead + polls;
    }
    builder->result.nodes.items[builder->current].self += elapsed;
}

VT_INLINE int64_t path_below(const struct builder *builder, size_t position)
{
    return position > 0 ? builder->cursor->open.items[position - 1].user[PATH] : ROOT;
}

VT_INLINE bool shows(const struct builder *builder, int64_t function, int64_t time)
{
    const struct cursor *cursor = builder->cursor;
    return !builder->filtered ||
           selection_shows_call(builder->selection, cursor->trace, cursor->thread->rank,
                                (uint32_t)function, time);
}

VT_INLINE void open_item(struct builder *builder, const struct event *event)
{
    struct item *item = event->item;
    item->user[PATH] = path_below(builder, event->position);
    item->user[OWN_NODE] = HIDDEN;
    if (!shows(builder, item->function, event->time))
        return;
    builder->current = find_child(builder, item->user[PATH], item->function, item->site);
    item->user[OWN_NODE] = item->user[PATH] = (int64_t)builder->current;
    item->user[OPENED] = builder->clock;
    builder->result.nodes.items[builder->current].calls +=
        selection_has_time(builder->selection, event->time);
}

/* Items that crossed the closed one have lost a caller. */
static void reroute(struct builder *builder, size_t position)
{
    for (; position < builder->cursor->open.count; position++) {
        struct item *item = &builder->cursor->open.items[position];
        item->user[PATH] = path_below(builder, position);
        if (item->user[OWN_NODE] != HIDDEN)
            item->user[PATH] =
                (int64_t)find_child(builder, item->user[PATH], item->function, item->site);
    }
}

VT_INLINE void close_item(struct builder *builder, const struct event *event)
{
    const struct item *item = event->item;
    if (item->user[OWN_NODE] == HIDDEN)
        return;
    builder->result.nodes.items[item->user[OWN_NODE]].total += builder->clock - item->user[OPENED];
    size_t top = builder->cursor->open.count;
    if (VT_UNLIKELY(event->position < top))
        reroute(builder, event->position);
    const struct item *open = builder->cursor->open.items;
    while (top > 0 && open[top - 1].user[OWN_NODE] == HIDDEN)
        top--;
    builder->current = top > 0 ? (size_t)open[top - 1].user[OWN_NODE] : OUTSIDE;
}

/* For a record that has a function and a site, and opens no item. */
static struct profile_row *node_below_top(struct builder *builder, const struct event *event)
{
    size_t index =
        find_child(builder, path_below(builder, builder->cursor->open.count),
                   (uint32_t)event->keys->item.function, (uint32_t)event->keys->item.site);
    return &builder->result.nodes.items[index];
}

static void add_polls(struct builder *builder, const struct event *event)
{
    if (!shows(builder, event->keys->item.function, event->time))
        return;
    struct profile_row *node = node_below_top(builder, event);
    int64_t span = event->values[POLLS_SPAN];
    int64_t busy =
        selection_share(builder->selection, event->values[POLLS_BUSY], event->time, span);
    node->calls +=
        selection_share(builder->selection, event->values[POLLS_COUNT], event->time, span);
    node->self += busy;
    node->total += busy;
    builder->polls_due += busy;
}

static void build(struct builder *builder)
{
    const struct selection *selection = builder->selection;
    for (const struct event *event; (event = cursor_next(builder->cursor)) != NULL;) {
        switch (event->kind) {
        case STF_ENTER:
        case STF_PUSH:
            advance(builder, event->time);
            open_item(builder, event);
            break;
        case STF_LEAVE:
        case STF_POP:
            advance(builder, event->time);
            close_item(builder, event);
            break;
        case STF_POLLS:
            advance(builder, event->time);
            add_polls(builder, event);
            break;
        case STF_MARK:
            if (selection_has_time(selection, event->time) &&
                shows(builder, event->keys->item.function, event->time))
                node_below_top(builder, event)->calls++;
            break;
        case STF_OVERHEAD:
            advance(builder, event->time);
            builder->overhead_due +=
                selection_share(selection, event->values[0], event->time, event->values[0]);
            break;
        case STF_PAUSE: /* nobody knows what ran in a pause */
            if (event->keys->at[0] == 0 && builder->current == OUTSIDE)
                builder->time = selection_clamp(selection, event->time);
            advance(builder, event->time);
            break;
        case EVENT_GAP:
            builder->time = selection_clamp(selection, event->time);
            break;
        default:
            break;
        }
    }
}

/* Statistics know no callers, so the tree is flat. */
static void build_from_statistics(struct builder *builder, const struct thread *thread)
{
    const struct process *process = &builder->cursor->trace->processes.items[thread->rank];
    for (size_t i = 0; i < process->statistics.count; i++) {
        const struct statistic *row = &process->statistics.items[i];
        if (row->kind != STF_PROFILE || row->thread != thread)
            continue;
        size_t index = find_child(builder, ROOT, (uint32_t)row->is.function, 0);
        struct profile_row *node = &builder->result.nodes.items[index];
        node->calls += index == OUTSIDE ? 0 : row->is.count;
        node->self += row->is.profile.self.sum;
        node->total += row->is.profile.total.sum;
    }
}

static void profile_thread(struct cursor *cursor, void *context)
{
    const struct pass *pass = context;
    const struct selection *selection = pass->selection;
    const struct thread *thread = cursor->thread;
    if (!selection_has_rank(selection, thread->rank))
        return;
    struct builder builder = {.selection = selection,
                              .cursor = cursor,
                              .filtered = filter_restricts(selection->filter, FILTER_FUNCTIONS),
                              .time = selection_clamp(selection, thread->first)};
    MUST_PUSH(&builder.result.nodes, (struct profile_row){0});
    builder.current = find_child(&builder, ROOT, FUNCTION_USER_CODE, 0);
    if (statistics_stand_in(cursor->trace, selection, (int32_t)thread->rank, false)) {
        build_from_statistics(&builder, thread);
    } else {
        cursor_narrow(cursor, selection->start, selection->end);
        build(&builder);
        advance(&builder, MAX(thread->last, cursor->event.time));
    }

    struct profile_row *outside = &builder.result.nodes.items[OUTSIDE];
    if (thread->role != STF_ROLE_THREAD || thread_is_openmp_worker(thread) ||
        !shows(&builder, FUNCTION_USER_CODE, thread->first) ||
        trace_property(cursor->trace, "user-code") != NULL)
        outside->self = 0;
    outside->total = outside->self;
    outside->calls += outside->self > 0;
    vt_map_clear(&builder.children);
    pass->profile->threads[thread->index] = builder.result;
}

struct profile profile_compute(struct trace *trace, const struct selection *selection)
{
    struct profile profile = {trace, must_allocate(trace->threads.count, sizeof *profile.threads)};
    cursors_run(trace, "profiling", profile_thread, &(struct pass){selection, &profile});
    return profile;
}

void profile_release(struct profile *profile)
{
    for (size_t i = 0; i < profile->trace->threads.count; i++)
        free(profile->threads[i].nodes.items);
    free(profile->threads);
}
