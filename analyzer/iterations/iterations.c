#include "analyzer/iterations/iterations.h"

#include "analyzer/waits/blame.h"
#include "analyzer/waits/waits.h"
#include "util/must.h"

struct pass {
    const struct selection *selection;
    struct loop_search search;
    struct iterations result;
};

/* The steps of one rank, or NULL where `time` is in none. `*next` only moves forward. */
static struct rank_step *step_at(struct rank_step *steps, size_t count, size_t *next, int64_t time)
{
    while (*next < count && steps[*next].end <= time)
        ++*next;
    return *next < count && steps[*next].start <= time ? &steps[*next] : NULL;
}

static void search_again(struct cursor *cursor, void *context)
{
    struct loop_search *search = context;
    struct searched_thread *thread = search->threads[cursor->thread->index];
    if (thread == NULL || thread->groups.count == (size_t)thread->loop.passes)
        return;
    struct loop_query query = search->query;
    query.complete_site = thread->loop.marker_site;
    thread->groups.count = 0;
    thread->loop = loop_finder_run(cursor, query, &thread->groups);
}

static void lay_out_ranks(struct pass *pass)
{
    struct iterations *result = &pass->result;
    const struct trace *trace = pass->search.trace;
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        if (!pass->search.ranks[rank])
            continue;
        const struct searched_thread *thread = main_loop_thread_of(&pass->search, rank);
        bool agrees = thread != NULL && thread->groups.count == result->count;
        const struct pass_group *groups = agrees ? thread->groups.items : result->loop.groups.items;
        result->ranks[rank] = must_allocate(result->count, sizeof **result->ranks);
        for (size_t i = 0; i < result->count; i++)
            result->ranks[rank][i] = (struct rank_step){groups[i].start, groups[i].end,
                                                        .outside = groups[i].end - groups[i].start};
    }
}

/* Follows one thread. Other threads of its rank may add to the same steps. */
struct mpi_clock {
    struct rank_step *steps;
    size_t count, next;
    bool stands_for_rank;
};

/* Spreads `amount` over the steps between two times. */
static void add_mpi(struct mpi_clock *clock, int64_t from, int64_t to, int64_t amount)
{
    step_at(clock->steps, clock->count, &clock->next, from);
    for (size_t i = clock->next; i < clock->count && clock->steps[i].start < to; i++) {
        struct rank_step *step = &clock->steps[i];
        int64_t part = selection_share(&(struct selection){.start = step->start, .end = step->end},
                                       amount, from, to - from);
        __atomic_fetch_add(&step->mpi, part, __ATOMIC_RELAXED);
        if (clock->stands_for_rank)
            step->outside -= part;
    }
}

static void time_mpi(struct cursor *cursor, void *context)
{
    const struct pass *pass = context;
    const struct thread *thread = cursor->thread;
    const struct function *functions = cursor->trace->functions.items;
    struct mpi_clock clock = {pass->result.ranks[thread->rank], .count = pass->result.count};
    if (clock.steps == NULL || thread->role != STF_ROLE_THREAD)
        return;
    const struct searched_thread *searched = main_loop_thread_of(&pass->search, thread->rank);
    bool has_loop = searched != NULL &&
                    cursor->trace->threads.items[searched->loop.thread].role == STF_ROLE_THREAD;
    clock.stands_for_rank = has_loop
                                ? searched->loop.thread == thread->index
                                : thread == cursor->trace->processes.items[thread->rank].threads;
    cursor_narrow(cursor, pass->selection->start, pass->selection->end);
    size_t depth = 0;
    int64_t overhead = 0;
    for (const struct event *event; (event = cursor_next(cursor)) != NULL;) {
        bool is_call = event->kind == STF_ENTER || event->kind == STF_LEAVE;
        if (is_call && functions[event->item->function].is_mpi) {
            depth += event->kind == STF_ENTER ? 1 : -1;
            if (depth > 0)
                continue;
            int64_t start = event->item->start;
            add_mpi(&clock, start, event->time, MAX(event->time - start - overhead, 0));
            overhead = 0;
        } else if (event->kind == STF_OVERHEAD && depth > 0) {
            overhead += event->values[0];
        } else if (event->kind == STF_POLLS && depth == 0 &&
                   functions[event->keys->item.function].is_mpi) {
            add_mpi(&clock, event->time, event->time + event->values[POLLS_SPAN],
                    event->values[POLLS_BUSY]);
        }
    }
}

static void add_wait(void *context, const struct wait *wait)
{
    const struct pass *pass = context;
    uint32_t rank = pass->search.trace->threads.items[wait->thread].rank;
    struct rank_step *steps = pass->result.ranks[rank];
    size_t first = 0;
    for (size_t end = steps != NULL ? pass->result.count : 0; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (steps[middle].end <= wait->from)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; steps != NULL && i < pass->result.count && steps[i].start < wait->to;
         i++)
        steps[i].wait +=
            selection_share(&(struct selection){.start = steps[i].start, .end = steps[i].end},
                            wait->amount, wait->from, wait->to - wait->from);
}

/* A rank may be replayed by another process than the one that reads it, so all get every rank. */
static void share_ranks(struct pass *pass)
{
    struct iterations *result = &pass->result;
    const struct vt_team *team = pass->search.trace->team;
    if (team->size == 1)
        return;
    VT_ARRAY(struct rank_step) steps = {0};
    for (uint32_t rank = 0; rank < result->rank_count; rank++) {
        for (size_t i = 0; result->ranks[rank] != NULL && i < result->count; i++)
            MUST_PUSH(&steps, result->ranks[rank][i]);
    }
    VT_TEAM_GATHER_ALL(team, &steps);
    for (size_t rank = 0, taken = 0; taken < steps.count; rank++) {
        if (!pass->search.ranks[rank])
            continue;
        if (result->ranks[rank] == NULL)
            result->ranks[rank] = must_allocate(result->count, sizeof **result->ranks);
        memcpy(result->ranks[rank], &steps.items[taken], result->count * sizeof **result->ranks);
        taken += result->count;
    }
    free(steps.items);
}

struct step_wait {
    size_t rank, step;
    int64_t time;
};

static void gather_waits(struct iterations *result, const struct vt_team *team)
{
    VT_ARRAY(struct step_wait) waits = {0};
    for (size_t rank = 0; team->index > 0 && rank < result->rank_count; rank++) {
        for (size_t i = 0; result->ranks[rank] != NULL && i < result->count; i++) {
            if (result->ranks[rank][i].wait != 0)
                MUST_PUSH(&waits, (struct step_wait){rank, i, result->ranks[rank][i].wait});
        }
    }
    VT_TEAM_GATHER(team, &waits);
    for (size_t i = 0; i < waits.count; i++)
        result->ranks[waits.items[i].rank][waits.items[i].step].wait += waits.items[i].time;
    free(waits.items);
}

static void sum_ranks(struct iterations *result)
{
    for (size_t i = 0; i < result->count; i++) {
        struct iteration *step = &result->steps[i];
        *step = (struct iteration){.start = result->loop.groups.items[i].start,
                                   .end = result->loop.groups.items[i].end};
        int64_t most = INT64_MIN;
        for (uint32_t rank = 0; rank < result->rank_count; rank++) {
            if (result->ranks[rank] == NULL)
                continue;
            const struct rank_step *part = &result->ranks[rank][i];
            step->mpi += part->mpi;
            step->wait += part->wait;
            step->slowest_rank = part->outside > most ? rank : step->slowest_rank;
            most = MAX(most, part->outside);
        }
    }
}

struct iterations iterations_compute(struct trace *trace, const struct selection *selection)
{
    struct pass pass = {.selection = selection};
    struct iterations *result = &pass.result;
    cursors_visit(trace, "finding the loop",
                  main_loop_begin(&pass.search, trace,
                                  (struct loop_query){selection, .complete = true},
                                  (uint32_t)trace->processes.count),
                  selection->start, selection->end);
    cursors_run(trace, "timing the steps", search_again, &pass.search);
    result->loop = main_loop_of(&pass.search);
    VT_TEAM_GATHER_ALL(trace->team, &result->loop.groups);
    result->count = result->loop.groups.count;
    result->steps = must_allocate(result->count, sizeof *result->steps);
    result->rank_count = trace->processes.count;
    result->ranks = must_allocate(result->rank_count, sizeof(struct rank_step *));
    if (result->count > 0) {
        lay_out_ranks(&pass);
        cursors_run(trace, "timing MPI", time_mpi, &pass);
        share_ranks(&pass);
        struct waits waits = waits_compute(
            trace, selection, &(struct waits_extras){.observer = {&pass, .wait = add_wait}});
        waits_release(&waits);
        gather_waits(result, trace->team);
        sum_ranks(result);
    }
    main_loop_release(&pass.search);
    return *result;
}

void iterations_release(struct iterations *iterations)
{
    for (size_t rank = 0; rank < iterations->rank_count; rank++)
        free(iterations->ranks[rank]);
    free(iterations->ranks);
    free(iterations->steps);
    free(iterations->loop.groups.items);
}
