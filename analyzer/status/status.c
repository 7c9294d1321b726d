#include "analyzer/status/status.h"

#include "analyzer/model/ending.h"
#include "analyzer/status/deadlock.h"
#include "analyzer/status/needs.h"
#include "util/must.h"

#define LONGEST_WINDOW (10 * STATUS_SECOND)
#define NOTICEABLE_WAIT (STATUS_SECOND / 2)

enum {
    BYTES_READ_WHOLE = 12 << 20 /* of shapes; about a second's work */
};

static bool is_short(const struct trace *trace)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < trace->archive->blocks.count; i++)
        bytes += trace->archive->blocks.items[i].header.raw_size[STF_SHAPES];
    return bytes <= BYTES_READ_WHOLE;
}

/* A rank's own answer counts for more than what another has seen of it. */
static void take_answers(struct status *status)
{
    const struct trace *trace = status->trace;
    bool is_threaded = trace_property(trace, "threads-in-mpi") != NULL;
    for (size_t i = 0; i < trace->thread_statuses.count; i++) {
        const struct thread_status *answer = &trace->thread_statuses.items[i];
        struct status_rank *is = &status->ranks[answer->rank];
        const struct thread *thread = status->tails[answer->rank].thread;
        if (answer->tid == 0)
            continue;
        bool is_second_hand = answer->activity >= STF_PROCESS_STOPPED;
        if (is_second_hand
                ? is->doing == NULL
                : answer->tid == (thread ? thread->tid : trace->processes.items[answer->rank].pid))
            is->doing = answer;
        else if (!is_second_hand && answer->activity != STF_IDLE)
            is->has_active_threads |= is_threaded;
    }
}

static enum status_state state_of(const struct status *status, uint32_t rank)
{
    const struct process *process = &status->trace->processes.items[rank];
    switch (process->life) {
    case PROCESS_ALIVE:
        return status->ranks[rank].waits ? STATUS_IN_MPI : STATUS_COMPUTING;
    case PROCESS_SILENT:
    case PROCESS_STOPPED:
        return STATUS_STOPPED;
    default:
        return ending_is_normal(status->trace, process) ? STATUS_ENDED : STATUS_DEAD;
    }
}

static void describe_rank(struct status *status, uint32_t rank)
{
    struct status_rank *is = &status->ranks[rank];
    const struct tail *tail = &status->tails[rank];
    const struct process *process = &status->trace->processes.items[rank];
    const struct thread_status *doing = is->doing;
    is->is_silent = process->life == PROCESS_SILENT;
    is->news = MAX(process->news, tail->last_event);
    /* Between its polls a rank may sleep, or work. A filter may hide the call that it is in. */
    bool works = doing ? doing->activity == STF_RUNNING : process->life == PROCESS_ALIVE;
    bool is_hidden = doing != NULL && doing->activity == STF_IN_MPI && status->trace->filtered;
    is->waits = tail->place == TAIL_INSIDE ||
                (tail->place == TAIL_POLLING && (tail->polls_eagerly || !works));
    is->function = is->waits ? tail->function : 0;
    is->has_stack = !is->waits && doing != NULL && doing->site != 0;
    is->site = is->has_stack ? doing->site : tail->site;
    if (!is->waits && tail->place != TAIL_POLLING && is_hidden) {
        is->waits = true;
        is->site = 0;
    }
    is->state = state_of(status, rank);
    is->since = tail->place == TAIL_UNKNOWN ? tail->last_event : tail->since;
    is->quiet_since = MAX(tail->progress, is->waits && tail->place == TAIL_INSIDE ? is->since : 0);
    if (is->state == STATUS_ENDED) {
        is->waits = false;
        is->function = 0;
        is->since = is->news;
    }
}

static bool has_strong_need(const struct status *status, uint32_t rank)
{
    const id_list *needs = &status->ranks[rank].needs;
    for (size_t i = 0; i < needs->count; i++) {
        const struct status_need *need = &status->needs.items[needs->items[i]];
        if (!need->is_weak && need->ranks.count > 0)
            return true;
    }
    return false;
}

void status_mark_awaited(const struct status *status, uint32_t rank, bool *awaited, bool *seen)
{
    const id_list *needs = &status->ranks[rank].needs;
    bool any_strong = has_strong_need(status, rank);
    for (size_t i = 0; i < needs->count; i++) {
        const struct status_need *need = &status->needs.items[needs->items[i]];
        if (seen[needs->items[i]] || (need->is_weak && any_strong))
            continue;
        seen[needs->items[i]] = true;
        for (size_t k = 0; k < need->ranks.count; k++)
            awaited[need->ranks.items[k]] = true;
    }
}

static bool waits_for_others(const struct status *status, uint32_t rank)
{
    const id_list *needs = &status->ranks[rank].needs;
    for (size_t i = 0; i < needs->count; i++) {
        if (status->needs.items[needs->items[i]].ranks.count > 0)
            return true;
    }
    return false;
}

/* Marks the ranks that wait for nobody, have been quiet for `long_time`, and are awaited by one
 * that has been too. Every link of a chain that leads there has waited at least as long. */
static bool find_holders(struct status *status, int64_t long_time)
{
    uint32_t count = (uint32_t)status->trace->processes.count;
    bool *awaited = must_allocate(count, sizeof *awaited);
    bool *seen = must_allocate(status->needs.count, sizeof *seen);
    for (uint32_t rank = 0; rank < count; rank++) {
        if (status->now - status->ranks[rank].quiet_since >= long_time)
            status_mark_awaited(status, rank, awaited, seen);
    }
    bool any = false;
    for (uint32_t rank = 0; rank < count; rank++) {
        struct status_rank *is = &status->ranks[rank];
        bool is_out = status->verdict != VERDICT_ENDED &&
                      (is->state == STATUS_STOPPED || is->state == STATUS_DEAD);
        is->holds_up = is_out || (awaited[rank] && !waits_for_others(status, rank) &&
                                  status->now - is->quiet_since >= long_time);
        any |= is->holds_up;
    }
    free(awaited);
    free(seen);
    return any;
}

static void find_rates(struct status *status)
{
    int64_t first = status->now;
    double recent = 0, earlier = 0;
    for (size_t rank = 0; rank < status->trace->processes.count; rank++) {
        const struct tail *tail = &status->tails[rank];
        first = tail->first_progress >= 0 ? MIN(first, tail->first_progress) : first;
        earlier += (double)tail->earlier_operations;
        recent += (double)(tail->operations - tail->earlier_operations);
    }
    int64_t before = status->now - status->window - first;
    status->window = MIN(status->window, status->now - first);
    status->rate = status->window > 0 ? recent * 1e9 / (double)status->window : -1;
    status->earlier_rate = 2 * before > status->window ? earlier * 1e9 / (double)before : -1;
}

static enum status_verdict judge(struct status *status)
{
    bool any_answers = false;
    int64_t progress = 0;
    for (size_t rank = 0; rank < status->trace->processes.count; rank++) {
        any_answers |= status->ranks[rank].state <= STATUS_IN_MPI;
        progress = MAX(progress, status->ranks[rank].quiet_since);
    }
    if (!any_answers)
        return VERDICT_SILENT;
    if (deadlock_find(status))
        return VERDICT_DEADLOCKED;
    if (find_holders(status, status->patience))
        return VERDICT_HELD_UP;
    bool is_cycle_old = status->cycle.count > 0;
    for (size_t i = 0; i < status->cycle.count; i++)
        is_cycle_old &=
            status->now - status->ranks[status->cycle.items[i]].quiet_since >= status->patience;
    if (is_cycle_old)
        return VERDICT_CYCLE;
    find_holders(status, NOTICEABLE_WAIT);
    return status->now - progress >= status->patience ? VERDICT_QUIET : VERDICT_PROGRESSING;
}

/* Some launchers kill all ranks within milliseconds of the first one's death. */
static void judge_end(struct status *status)
{
    if (find_holders(status, NOTICEABLE_WAIT))
        return;
    deadlock_find(status);
    size_t waiting = 0;
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++)
        waiting += waits_for_others(status, rank);
    if (status->cycle.count == 0 && waiting + 1 == status->trace->processes.count)
        find_holders(status, 0);
}

struct status status_examine(struct trace *trace, bool whole)
{
    uint32_t count = (uint32_t)trace->processes.count;
    struct status status = {.trace = trace,
                            .verdict = trace->is_running ? VERDICT_PROGRESSING : VERDICT_ENDED,
                            .now = trace->duration,
                            .patience = STATUS_SECOND,
                            .ranks = must_allocate(count, sizeof *status.ranks),
                            .window = MIN(LONGEST_WINDOW, trace->duration / 3)};
    status.tails =
        tails_read(trace, whole || is_short(trace), status.now - status.window, status.now);
    take_answers(&status);
    for (uint32_t rank = 0; rank < count; rank++) {
        describe_rank(&status, rank);
        status.patience = MAX(status.patience, 2 * status.tails[rank].longest_pause);
    }
    needs_find(trace, &status, status.now - NOTICEABLE_WAIT);
    find_rates(&status);
    if (trace->is_running)
        status.verdict = judge(&status);
    else if (!ending_all_normal(trace))
        judge_end(&status);
    return status;
}

void status_release(struct status *status)
{
    for (size_t rank = 0; rank < status->trace->processes.count; rank++)
        free(status->ranks[rank].needs.items);
    for (size_t i = 0; i < status->needs.count; i++)
        free(status->needs.items[i].ranks.items);
    tails_free(status->trace, status->tails);
    free(status->ranks);
    free(status->needs.items);
    free(status->cycle.items);
}
