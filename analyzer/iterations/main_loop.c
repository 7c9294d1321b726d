#include "analyzer/iterations/main_loop.h"

#include "util/must.h"

#include <inttypes.h>

static bool can_be_searched(const struct trace *trace, const struct selection *selection,
                            uint32_t rank)
{
    return trace->processes.items[rank].thread_count > 0 && selection_has_rank(selection, rank);
}

static void *begin_thread(void *context, struct cursor *cursor)
{
    struct loop_search *search = context;
    const struct thread *thread = cursor->thread;
    bool wanted = search->query.selection->step_region != NULL ||
                  (thread->role == STF_ROLE_THREAD && !thread_is_openmp_worker(thread));
    if (!wanted || !search->ranks[thread->rank])
        return NULL;
    struct searched_thread *searched = must_allocate(1, sizeof *searched);
    searched->finder = loop_finder_begin(cursor, search->query);
    return search->threads[thread->index] = searched;
}

static void take_event(void *thread, const struct event *event)
{
    loop_finder_event(((struct searched_thread *)thread)->finder, event);
}

static void take_leaves(void *thread, const struct leaf *leaves, size_t count)
{
    loop_finder_leaves(((struct searched_thread *)thread)->finder, leaves, count);
}

static void end_thread(void *thread)
{
    struct searched_thread *searched = thread;
    searched->loop = loop_finder_end(searched->finder, &searched->groups);
}

struct thread_visitor main_loop_begin(struct loop_search *search, struct trace *trace,
                                      struct loop_query query, uint32_t most_ranks)
{
    *search =
        (struct loop_search){trace, query, must_allocate(trace->processes.count, sizeof(bool)),
                             must_allocate(trace->threads.count, sizeof(struct searched_thread *))};
    uint64_t count = 0;
    for (uint32_t rank = 0; rank < trace->processes.count; rank++)
        count += can_be_searched(trace, query.selection, rank);
    uint64_t seen = 0;
    for (uint32_t rank = 0; rank < trace->processes.count && count > 0; rank++) {
        if (can_be_searched(trace, query.selection, rank))
            search->ranks[rank] = seen++ * most_ranks % count < most_ranks;
    }
    return (struct thread_visitor){search, begin_thread, take_event, take_leaves, end_thread};
}

const struct searched_thread *main_loop_thread_of(const struct loop_search *search, uint32_t rank)
{
    const struct process *process = &search->trace->processes.items[rank];
    const struct searched_thread *best = NULL;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct searched_thread *thread = search->threads[process->threads[i].index];
        if (thread != NULL && thread->loop.passes > 0 &&
            (best == NULL || thread->loop.span > best->loop.span))
            best = thread;
    }
    return best;
}

typedef VT_ARRAY(struct thread_loop) thread_loops;

/* The first of the loops that most ranks have; of equally common ones, that with more passes. */
static const struct thread_loop *commonest(const thread_loops *loops, uint32_t *agreeing)
{
    struct vt_map counts = {0};
    for (size_t i = 0; i < loops->count; i++) {
        uint64_t passes = (uint64_t)loops->items[i].passes;
        must(vt_map_put_number(&counts, passes, vt_map_get_number(&counts, passes) + 1));
    }
    const struct thread_loop *best = NULL;
    for (size_t i = 0; i < loops->count; i++) {
        const struct thread_loop *loop = &loops->items[i];
        uint32_t count = (uint32_t)vt_map_get_number(&counts, (uint64_t)loop->passes);
        if (best == NULL || count > *agreeing ||
            (count == *agreeing && loop->passes > best->passes)) {
            best = loop;
            *agreeing = count;
        }
    }
    vt_map_clear(&counts);
    return best;
}

/* Groups of several passes differ from rank to rank, so then one rank stands for all. */
static void merge_groups(struct main_loop *result, const thread_loops *loops,
                         const struct pass_group *groups)
{
    const struct thread_loop *found = &result->found;
    for (const struct thread_loop *loop = loops->items; loop < loops->items + loops->count;
         groups += loop++->group_count) {
        bool are_single = loop->group_count == (size_t)loop->passes &&
                          found->group_count == (size_t)found->passes;
        if (loop->thread != found->thread && (loop->passes != found->passes || !are_single))
            continue;
        for (size_t i = 0; i < loop->group_count; i++) {
            if (result->timed_ranks == 0)
                MUST_PUSH(&result->groups, groups[i]);
            struct pass_group *group = &result->groups.items[i];
            group->start = MAX(group->start, groups[i].start);
            group->end = MAX(group->end, groups[i].end);
        }
        result->timed_ranks++;
    }
}

struct main_loop main_loop_of(const struct loop_search *search)
{
    const struct trace *trace = search->trace;
    const struct selection *selection = search->query.selection;
    struct main_loop result = {.is_region = selection->step_region != NULL,
                               .is_in_interval =
                                   selection->start > 0 || selection->end < trace->duration};
    thread_loops loops = {0};
    pass_groups groups = {0};
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        result.searched_ranks += search->ranks[rank];
        const struct searched_thread *thread = main_loop_thread_of(search, rank);
        if (thread == NULL)
            continue;
        MUST_PUSH(&loops, thread->loop);
        for (size_t i = 0; i < thread->groups.count; i++)
            MUST_PUSH(&groups, thread->groups.items[i]);
    }
    VT_TEAM_GATHER(trace->team, &loops);
    VT_TEAM_GATHER(trace->team, &groups);
    const struct thread_loop *found = commonest(&loops, &result.agreeing_ranks);
    if (found != NULL) {
        result.found = *found;
        merge_groups(&result, &loops, groups.items);
    }
    free(groups.items);
    free(loops.items);
    return result;
}

void main_loop_release(struct loop_search *search)
{
    for (size_t i = 0; i < search->trace->threads.count; i++) {
        if (search->threads[i] != NULL)
            free(search->threads[i]->groups.items);
        free(search->threads[i]);
    }
    free(search->threads);
    free(search->ranks);
}

static int compare_with_group(const void *time, const void *item)
{
    const struct pass_group *group = item;
    int64_t at = *(const int64_t *)time;
    return at < group->start ? -1 : at >= group->end;
}

int64_t main_loop_step_at(const struct main_loop *loop, int64_t time)
{
    const struct pass_group *group = loop->groups.count == 0
                                         ? NULL
                                         : bsearch(&time, loop->groups.items, loop->groups.count,
                                                   sizeof *group, compare_with_group);
    return group != NULL && group->count == 1 ? group->first : -1;
}

char *main_loop_describe(const struct trace *trace, const struct main_loop *loop)
{
    const struct thread_loop *found = &loop->found;
    const struct site *site = &trace->sites.items[found->site];
    const char *called = found->function != 0 ? trace->functions.items[found->function].name
                                              : trace->sites.items[found->callee].routine;
    if (found->passes == 0 && loop->is_region)
        return must_format("no steps: the region is not in the selected part of the trace");
    if (found->passes == 0)
        return must_format(
            "no loop with MPI calls takes much of the %s; --region can name the steps",
            loop->is_in_interval ? "selected interval" : "run");
    struct must_text text;
    must_text_begin(&text);
    fprintf(text.out, "%" PRId64 " step%s%s, ", found->passes, found->passes == 1 ? "" : "s",
            loop->is_in_interval ? " in the selected interval, numbered anew from 0" : "");
    if (loop->is_region)
        fprintf(text.out, "one for each %s", called);
    else
        fprintf(text.out, "counted by the call%s%s %s %s", *called ? " of " : "", called,
                *site->routine ? "in" : "at", site->short_level);
    if (loop->agreeing_ranks < loop->searched_ranks)
        fprintf(text.out, " on rank %u; some other ranks have no such loop, or another count",
                trace->threads.items[found->thread].rank);
    return must_text_end(&text);
}
