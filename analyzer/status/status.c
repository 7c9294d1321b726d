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

static bool is_at_work(const struct trace *trace, const struct thread_status *thread)
{
    return (thread->activity == STF_RUNNING || thread->activity == STF_IN_FILE_CALL) &&
           trace->sites.items[thread->site].own != 0;
}

/* How well a thread stands for its rank. One that only listens for messages, or waits for the rest
 * of its team, says less than one that works. One that is blocked with no level of the program on
 * its stack may be a library's own. */
static int merit_of(const struct status *status, const struct thread_status *answer)
{
    const struct tail *tail = &status->tails[answer->rank];
    bool is_main = answer->tid == status->trace->processes.items[answer->rank].pid;
    bool calls_mpi = tail->thread ? answer->tid == tail->thread->tid : is_main;
    if (answer->activity >= STF_PROCESS_STOPPED)
        return 0; /* another rank's word */
    if (is_main && !calls_mpi && is_at_work(status->trace, answer) &&
        (tail->place < TAIL_POLLING || trace_property(status->trace, "threads-in-mpi") != NULL))
        return 7;
    if (calls_mpi && (answer->activity != STF_IDLE || tail->place >= TAIL_POLLING))
        return 6;
    if (is_at_work(status->trace, answer))
        return 5;
    const struct site *sites = status->trace->sites.items;
    uint32_t own = sites[answer->site].own;
    if (answer->activity != STF_IDLE && own != 0 && sites[own].owner == SITE_PROGRAM)
        return 4;
    return 1 + 2 * calls_mpi + (is_main && !calls_mpi);
}

static void take_answers(struct status *status)
{
    const struct trace *trace = status->trace;
    const struct thread_status *first = trace->thread_statuses.items;
    size_t count = trace->thread_statuses.count;
    for (size_t i = 0; i < count; i++) {
        struct status_rank *is = &status->ranks[first[i].rank];
        if (first[i].tid != 0 &&
            (is->doing == NULL || merit_of(status, &first[i]) > merit_of(status, is->doing)))
            is->doing = &first[i];
    }
    if (trace_property(trace, "threads-in-mpi") == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        struct status_rank *is = &status->ranks[first[i].rank];
        if (first[i].tid == 0 || &first[i] == is->doing || first[i].activity >= STF_PROCESS_STOPPED)
            continue;
        is->has_active_threads |= first[i].activity != STF_IDLE;
        is->has_working_thread |= is_at_work(trace, &first[i]);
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

/* Whether the trace's last word on the rank is a wait, and that still holds. */
static bool waits_by_trace(const struct status *status, uint32_t rank)
{
    const struct thread_status *doing = status->ranks[rank].doing;
    const struct tail *tail = &status->tails[rank];
    if (tail->place < TAIL_POLLING ||
        (doing != NULL && doing->tid != tail->thread->tid && is_at_work(status->trace, doing)))
        return false;
    /* Between its polls a rank may sleep, or work. */
    bool works = doing ? doing->activity == STF_RUNNING || doing->activity == STF_IN_FILE_CALL ||
                             doing->activity == STF_IN_MPI
                       : status->trace->processes.items[rank].life == PROCESS_ALIVE;
    return tail->place == TAIL_INSIDE || tail->polls_eagerly || !works;
}

static void describe_rank(struct status *status, uint32_t rank)
{
    struct status_rank *is = &status->ranks[rank];
    const struct tail *tail = &status->tails[rank];
    const struct process *process = &status->trace->processes.items[rank];
    const struct thread_status *doing = is->doing;
    is->is_silent = process->life == PROCESS_SILENT;
    is->news = MAX(process->news, tail->last_event);
    is->waits = waits_by_trace(status, rank);
    is->function = is->waits ? tail->function : 0;
    is->has_stack = !is->waits && doing != NULL && doing->site != 0;
    is->site = is->has_stack ? doing->site : tail->site;
    bool is_hidden = tail->place < TAIL_POLLING && is->has_stack && doing->activity == STF_IN_MPI;
    bool is_paused = tail->thread ? tail->thread->ends_paused : status->trace->filtered;
    is->is_untimed = !is->waits && (is_hidden || is_paused);
    is->waits |= is_hidden;
    is->state = state_of(status, rank);
    bool is_other_thread = tail->place == TAIL_INSIDE && !is->waits;
    is->since = tail->place == TAIL_UNKNOWN || is_other_thread ? tail->last_event : tail->since;
    is->quiet_since = MAX(tail->progress, is->waits && tail->place == TAIL_INSIDE ? is->since : 0);
    if (is->state == STATUS_ENDED) {
        is->waits = is->is_untimed = false;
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

static bool is_quiet(const struct status *status, uint32_t rank, int64_t long_time)
{
    return status->now - status->ranks[rank].quiet_since >= long_time;
}

/* Marks the ranks that wait for nobody, have been quiet for `long_time`, and are awaited by one
 * that has been too. Every link of a chain that leads there has waited at least as long. To wait
 * for several ranks is no hold-up while one of them still communicates. Returns how many it marks.
 */
static uint32_t find_holders(struct status *status, int64_t long_time)
{
    uint32_t count = (uint32_t)status->trace->processes.count;
    bool *awaited = must_allocate(count, sizeof *awaited);
    bool *seen = must_allocate(status->needs.count, sizeof *seen);
    for (size_t i = 0; long_time > NOTICEABLE_WAIT && i < status->needs.count; i++) {
        const id_list *ranks = &status->needs.items[i].ranks;
        for (size_t k = 0; k < ranks->count; k++)
            seen[i] |= !is_quiet(status, ranks->items[k], long_time);
    }
    for (uint32_t rank = 0; rank < count; rank++) {
        if (is_quiet(status, rank, long_time))
            status_mark_awaited(status, rank, awaited, seen);
    }
    uint32_t holders = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        struct status_rank *is = &status->ranks[rank];
        /* The answer of a silent rank may just be late. */
        bool is_out = status->verdict != VERDICT_ENDED && !is->is_silent &&
                      (is->state == STATUS_STOPPED || is->state == STATUS_DEAD);
        is->holds_up = is_out || (awaited[rank] && !waits_for_others(status, rank) &&
                                  is_quiet(status, rank, long_time));
        holders += is->holds_up;
    }
    free(awaited);
    free(seen);
    return holders;
}

/* A manager that waits while its workers compute is not held up. */
static bool is_held_up(struct status *status)
{
    uint32_t holders = find_holders(status, status->patience);
    uint32_t workers = 0;
    for (size_t rank = 0; rank < status->trace->processes.count; rank++)
        workers += status->ranks[rank].holds_up && status->ranks[rank].state == STATUS_COMPUTING;
    return holders > workers ||
           (holders > 0 && 2 * (size_t)workers <= status->trace->processes.count);
}

static bool has_idle_cycle(const struct status *status)
{
    bool found = status->cycle.count > 0;
    for (size_t i = 0; i < status->cycle.count; i++)
        found &= is_quiet(status, status->cycle.items[i], status->patience) &&
                 !status->ranks[status->cycle.items[i]].has_working_thread;
    return found;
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
    if (is_held_up(status))
        return VERDICT_HELD_UP;
    if (has_idle_cycle(status))
        return VERDICT_CYCLE;
    find_holders(status, NOTICEABLE_WAIT);
    if (status->now - progress < status->patience && progress > 0)
        return VERDICT_PROGRESSING;
    return status->trace->filtered ? VERDICT_UNKNOWN : VERDICT_QUIET;
}

/* Some launchers kill all ranks within milliseconds of the first one's death. */
static void judge_end(struct status *status)
{
    if (find_holders(status, NOTICEABLE_WAIT) > 0)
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
