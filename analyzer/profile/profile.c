/* The pass that builds each thread's call tree. */
#include "analyzer/profile/profile.h"

#include "analyzer/model/leaves.h"
#include "analyzer/model/statistics.h"
#include "analyzer/profile/charge.h"
#include "util/must.h"

enum {
    OPENED = 1 /* the user word of an item that has the builder's clock at its start */
};

/* The accounts are the nodes of the tree. */
struct builder {
    struct charge charge;
    struct thread_profile result, *home;
    struct vt_map children;
    int64_t clock; /* stands still during overhead and outside the interval */
};

VT_INLINE uint32_t find_child(struct charge *charge, uint32_t parent, const struct item *what)
{
    struct builder *builder = (struct builder *)charge;
    uint64_t key = ((uint64_t)what->function << 32 | what->site) + parent * VT_HASH_MULTIPLIER;
    profile_rows *nodes = &builder->result.nodes;
    size_t node = must_index(&builder->children, key, nodes->count);
    if (VT_UNLIKELY(node == nodes->count))
        MUST_PUSH(nodes, (struct profile_row){
                             .function = what->function, .site = what->site, .parent = parent});
    return (uint32_t)node;
}

VT_INLINE void add_time(struct charge *charge, uint32_t node, int64_t time, bool of_polls)
{
    struct builder *builder = (struct builder *)charge;
    builder->result.nodes.items[node].self += time;
    if (of_polls)
        builder->result.nodes.items[node].total += time;
    builder->clock += node == CHARGE_OVERHEAD ? 0 : time;
}

static const struct charge_accounts accounts = {find_child, add_time};

static void take_event(void *state, const struct event *event)
{
    struct builder *builder = state;
    const struct selection *selection = builder->charge.selection;
    uint32_t account = charge_event(&builder->charge, &accounts, event);
    struct profile_row *node = &builder->result.nodes.items[account];
    if (account == CHARGE_NOBODY || account == CHARGE_OVERHEAD)
        return;
    if (event->kind == STF_LEAVE || event->kind == STF_POP) {
        node->total += builder->clock - event->item->user[OPENED];
    } else if (event->kind == STF_POLLS) {
        node->calls += selection_share(selection, event->values[POLLS_COUNT], event->time,
                                       event->values[POLLS_SPAN]);
    } else {
        node->calls += selection_has_time(selection, event->time);
        if (event->kind != STF_MARK)
            event->item->user[OPENED] = builder->clock;
    }
}

static void take_leaves(void *state, const struct leaf *leaves, size_t count)
{
    struct builder *builder = state;
    for (const struct leaf *leaf = leaves; leaf < leaves + count; leaf++) {
        uint32_t account = charge_leaf(&builder->charge, &accounts, leaf);
        if (VT_UNLIKELY(account == CHARGE_NOBODY)) {
            leaves_show_events(builder->charge.cursor, leaf, take_event, builder);
            continue;
        }
        builder->result.nodes.items[account].calls++;
        builder->result.nodes.items[account].total += leaf->end - leaf->start;
    }
}

/* Statistics know no callers, so the tree is flat. */
static void build_from_statistics(struct builder *builder, const struct thread *thread)
{
    const struct process *process = &builder->charge.cursor->trace->processes.items[thread->rank];
    for (size_t i = 0; i < process->statistics.count; i++) {
        const struct statistic *row = &process->statistics.items[i];
        if (row->kind != STF_PROFILE || row->thread != thread)
            continue;
        uint32_t index = find_child(&builder->charge, CHARGE_NOBODY,
                                    &(struct item){.function = (uint32_t)row->is.function});
        struct profile_row *node = &builder->result.nodes.items[index];
        node->calls += index == CHARGE_USER_CODE ? 0 : row->is.count;
        node->self += row->is.profile.self.sum;
        node->total += row->is.profile.total.sum;
    }
}

static void conclude(struct builder *builder)
{
    struct profile_row *nodes = builder->result.nodes.items;
    struct profile_row *outside = &nodes[CHARGE_USER_CODE];
    builder->result.overhead = nodes[CHARGE_OVERHEAD].self;
    nodes[CHARGE_OVERHEAD].self = nodes[CHARGE_NOBODY].self = 0;
    if (builder->charge.base == CHARGE_NOBODY)
        outside->self = 0;
    outside->total = outside->self;
    outside->calls += outside->self > 0;
    vt_map_clear(&builder->children);
    *builder->home = builder->result;
    free(builder);
}

static void *begin_thread(void *context, struct cursor *cursor)
{
    const struct profile *profile = context;
    const struct thread *thread = cursor->thread;
    if (!selection_has_rank(profile->selection, thread->rank))
        return NULL;
    struct builder *builder = must_allocate(1, sizeof *builder);
    builder->home = &profile->threads[thread->index];
    charge_begin(&builder->charge, cursor, profile->selection);
    MUST_PUSH(&builder->result.nodes, (struct profile_row){0});
    find_child(&builder->charge, CHARGE_NOBODY, &(struct item){.function = FUNCTION_USER_CODE});
    MUST_PUSH(&builder->result.nodes, (struct profile_row){.function = FUNCTION_USER_CODE});
    if (!statistics_stand_in(cursor->trace, profile->selection, (int32_t)thread->rank, false))
        return builder;
    build_from_statistics(builder, thread);
    conclude(builder);
    return NULL;
}

static void end_thread(void *state)
{
    struct builder *builder = state;
    const struct cursor *cursor = builder->charge.cursor;
    charge_advance(&builder->charge, &accounts, MAX(cursor->thread->last, cursor->event.time));
    conclude(builder);
}

struct thread_visitor profile_begin(struct profile *profile, const struct trace *trace,
                                    const struct selection *selection)
{
    *profile = (struct profile){trace, selection,
                                must_allocate(trace->threads.count, sizeof *profile->threads)};
    return (struct thread_visitor){profile, begin_thread, take_event, take_leaves, end_thread};
}

struct profile profile_compute(struct trace *trace, const struct selection *selection)
{
    struct profile profile;
    cursors_visit(trace, "profiling", profile_begin(&profile, trace, selection), selection->start,
                  selection->end);
    return profile;
}

void profile_release(struct profile *profile)
{
    for (size_t i = 0; i < profile->trace->threads.count; i++)
        free(profile->threads[i].nodes.items);
    free(profile->threads);
}
