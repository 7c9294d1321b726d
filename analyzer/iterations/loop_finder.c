#include "analyzer/iterations/loop_finder.h"

#include "analyzer/iterations/loop_choice.h"
#include "analyzer/model/leaves.h"
#include "util/must.h"

#include <fnmatch.h>

struct loop_finder {
    const struct trace *trace;
    const struct selection *selection;
    uint32_t thread;
    bool *counts; /* by function: it is of MPI, or has the region's name */
    size_t depth; /* of items that count */
    bool is_named;
    struct visit_tree tree;

    /* Of a region. */
    struct visit_history history;
    int64_t left;
    uint32_t function, site;
};

bool loop_finder_names(const char *region, const struct function *function)
{
    size_t length = strlen(region);
    const char *name = function->name;
    return (strncmp(name, region, length) == 0 && (name[length] == '\0' || name[length] == '(')) ||
           fnmatch(region, name, 0) == 0;
}

struct loop_finder *loop_finder_begin(const struct cursor *cursor, struct loop_query query)
{
    const struct trace *trace = cursor->trace;
    struct loop_finder *finder = must_allocate(1, sizeof *finder);
    *finder = (struct loop_finder){.trace = trace,
                                   .selection = query.selection,
                                   .thread = cursor->thread->index,
                                   .counts = must_allocate(trace->functions.count, sizeof(bool)),
                                   .is_named = query.selection->step_region != NULL,
                                   .history.complete = query.complete};
    for (size_t i = 1; i < trace->functions.count; i++) {
        const struct function *function = &trace->functions.items[i];
        finder->counts[i] = finder->is_named
                                ? loop_finder_names(query.selection->step_region, function)
                                : function->is_mpi;
    }
    visit_tree_begin(&finder->tree, trace, selection_clamp(query.selection, cursor->thread->first));
    finder->tree.complete_site = query.complete_site;
    return finder;
}

/* For an outermost one of the items that count. */
VT_INLINE void count_call(struct loop_finder *finder, const struct leaf *call)
{
    if (VT_UNLIKELY(!selection_has_time(finder->selection, call->start)))
        return;
    int64_t end = MIN(call->end, finder->selection->end);
    if (VT_UNLIKELY(finder->is_named)) {
        visit_history_add(&finder->history, finder->left, MAX(call->start, finder->left));
        finder->left = end;
        finder->function = call->function;
        finder->site = call->site;
    } else if (call->site != 0) {
        visit_tree_add(&finder->tree, call->function, call->site, call->start, end);
    }
}

void loop_finder_event(void *state, const struct event *event)
{
    struct loop_finder *finder = state;
    bool opens = event->kind == STF_ENTER || event->kind == STF_PUSH;
    if ((!opens && event->kind != STF_LEAVE && event->kind != STF_POP) ||
        !finder->counts[event->item->function])
        return;
    if (opens) {
        finder->depth++;
        return;
    }
    const struct item *item = event->item;
    if (--finder->depth == 0)
        count_call(finder, &(struct leaf){item->start, event->time, item->function, item->site});
}

void loop_finder_leaves(void *state, const struct leaf *leaves, size_t count)
{
    struct loop_finder *finder = state;
    for (size_t i = 0; finder->depth == 0 && i < count; i++) {
        if (finder->counts[leaves[i].function])
            count_call(finder, &leaves[i]);
    }
}

/* Which time of a gap begins the pass after it, and which ends the one before. */
enum cut {
    CUT_AT_BEGIN,
    CUT_AT_LEFT,
    CUT_OUT_GAP
};

static void add_groups(pass_groups *groups, const struct visit_history *history, enum cut cut,
                       int64_t begin, int64_t end)
{
    const struct visit_gap *gaps = history->gaps.items;
    for (size_t i = 0; i < history->gaps.count; i++) {
        struct pass_group group = {gaps[i].number, history->count - gaps[i].number, begin, end};
        if (i > 0)
            group.start = cut == CUT_AT_LEFT ? gaps[i].left : gaps[i].begin;
        if (i + 1 < history->gaps.count) {
            group.count = gaps[i + 1].number - gaps[i].number;
            group.end = cut == CUT_AT_BEGIN ? gaps[i + 1].begin : gaps[i + 1].left;
        }
        MUST_PUSH(groups, group);
    }
}

static struct thread_loop end_region(const struct loop_finder *finder, pass_groups *groups)
{
    const struct visit_history *history = &finder->history;
    if (history->count == 0)
        return (struct thread_loop){0};
    int64_t begin = history->gaps.items[0].begin;
    add_groups(groups, history, CUT_OUT_GAP, begin, finder->left);
    return (struct thread_loop){.passes = history->count,
                                .span = finder->left - begin,
                                .site = finder->site,
                                .function = finder->function};
}

static struct thread_loop end_loop(struct visit_tree *tree, pass_groups *groups)
{
    visit_tree_finish(tree);
    struct loop_choice choice = loop_choice_of(tree);
    if (choice.marker == 0)
        return (struct thread_loop){0};
    const struct visit_node *nodes = tree->nodes.items;
    const struct visit_node *marker = &nodes[choice.marker];
    add_groups(groups, &marker->history, choice.marks_end ? CUT_AT_LEFT : CUT_AT_BEGIN,
               choice.begin, choice.end);
    const struct visit_node *called = &nodes[choice.busiest];
    struct thread_loop loop = {.passes = marker->history.count,
                               .span = choice.end - choice.begin,
                               .marker_site = marker->site,
                               .site = called->site};
    for (uint32_t id = called->first_child; id != 0; id = nodes[id].next_sibling) {
        if (called->site == loop.site || nodes[id].calls > called->calls)
            called = &nodes[id];
    }
    loop.function = called->function;
    loop.callee = called->function == 0 ? called->site : 0;
    return loop;
}

struct thread_loop loop_finder_end(struct loop_finder *finder, pass_groups *groups)
{
    size_t earlier = groups->count;
    struct thread_loop loop =
        finder->is_named ? end_region(finder, groups) : end_loop(&finder->tree, groups);
    loop.thread = finder->thread;
    loop.group_count = groups->count - earlier;
    visit_tree_release(&finder->tree);
    free(finder->history.gaps.items);
    free(finder->counts);
    free(finder);
    return loop;
}

struct thread_loop loop_finder_run(struct cursor *cursor, struct loop_query query,
                                   pass_groups *groups)
{
    struct loop_finder *finder = loop_finder_begin(cursor, query);
    cursor_narrow(cursor, query.selection->start, query.selection->end);
    leaves_visit(cursor,
                 &(struct thread_visitor){.event = loop_finder_event, .leaves = loop_finder_leaves},
                 finder);
    return loop_finder_end(finder, groups);
}
