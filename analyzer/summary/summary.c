#include "analyzer/summary/summary.h"

#include "analyzer/model/ending.h"
#include "analyzer/model/statistics.h"
#include "analyzer/summary/machine_findings.h"
#include "analyzer/summary/worst_waits.h"
#include "util/must.h"

static int64_t *part_for(struct time_split *split, const struct thread *thread,
                         const struct function *function)
{
    static const char *const gpu_classes[] = {STF_GPU_CLASSES};
    if (thread->role == STF_ROLE_GPU)
        return strcmp(function->class_name, gpu_classes[STF_GPU_KERNEL]) == 0
                   ? &split->gpu_kernels
                   : &split->gpu_transfers;
    enum call_role role = causality_role_of(function);
    if (role == ROLE_INIT || role == ROLE_FINALIZE)
        return function_is_shmem(function) ? &split->shmem_setup : &split->mpi_setup;
    if (role != ROLE_OTHER)
        return function_is_shmem(function) ? &split->shmem : &split->mpi;
    if (function->flags & STF_WAITS_FOR_THREADS)
        return &split->openmp_wait;
    return function_calls_gpu(function) ? &split->gpu_calls : &split->computation;
}

/* What runs inside an MPI call, such as a callback or a library's range, is part of that call. */
static void split_thread(struct time_split *split, const struct profile *profile,
                         const struct thread *thread)
{
    const profile_rows *nodes = &profile->threads[thread->index].nodes;
    int64_t **parts = must_allocate(nodes->count, sizeof *parts);
    for (size_t i = 1; i < nodes->count; i++) {
        const struct profile_row *node = &nodes->items[i];
        int64_t *outer = parts[node->parent];
        parts[i] = outer == &split->mpi || outer == &split->mpi_setup || outer == &split->shmem ||
                           outer == &split->shmem_setup
                       ? outer
                       : part_for(split, thread, &profile->trace->functions.items[node->function]);
        *parts[i] += node->self;
    }
    split->overhead += profile->threads[thread->index].overhead;
    free(parts);
}

static int64_t time_in(const struct profile *profile, const struct thread *thread)
{
    struct time_split split = {0};
    split_thread(&split, profile, thread);
    return split.computation + split.mpi + split.shmem + split.gpu_calls + split.openmp_wait +
           split.overhead;
}

/* A worker could have been busy for as long as its rank's busiest other thread, setup apart.
 * Those of nested teams come and go, and have no core to leave idle. */
static int64_t idle_time_of_workers(const struct profile *profile, const struct process *process)
{
    int64_t available = 0;
    int64_t idle = 0;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread->role == STF_ROLE_THREAD && !thread_is_openmp_worker(thread))
            available = MAX(available, time_in(profile, thread));
    }
    for (uint32_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread_is_openmp_worker(thread) && strcmp(thread->name, STF_OPENMP_NESTED_WORKER) != 0)
            idle += MAX(available - time_in(profile, thread), 0);
    }
    return idle;
}

static void add_splits(struct time_split *sum, const struct time_split *part)
{
    int64_t words[2][sizeof *sum / sizeof(int64_t)];
    memcpy(words[0], sum, sizeof *sum);
    memcpy(words[1], part, sizeof *part);
    for (size_t i = 0; i < VT_COUNT_OF(words[0]); i++)
        words[0][i] += words[1][i];
    memcpy(sum, words[0], sizeof *sum);
}

static struct time_split split_time(const struct profile *profile)
{
    const struct trace *trace = profile->trace;
    struct time_split own = {0};
    for (size_t i = trace->own_threads.first; i < trace->own_threads.end; i++) {
        if (trace->threads.items[i].role != STF_ROLE_RANGES)
            split_thread(&own, profile, &trace->threads.items[i]);
    }
    for (size_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++)
        own.openmp_idle += idle_time_of_workers(profile, &trace->processes.items[rank]);
    VT_ARRAY(struct time_split) parts = {0};
    MUST_PUSH(&parts, own);
    VT_TEAM_GATHER(trace->team, &parts);
    struct time_split split = {0};
    for (size_t i = 0; i < parts.count; i++)
        add_splits(&split, &parts.items[i]);
    free(parts.items);
    split.total = split.computation + split.mpi + split.mpi_setup + split.shmem +
                  split.shmem_setup + split.gpu_calls + split.openmp_wait + split.openmp_idle +
                  split.overhead;
    return split;
}

struct summary summary_compute(struct trace *trace, const struct selection *selection)
{
    return summary_observe(trace, selection, (struct waits_extras){0}, NULL);
}

struct summary summary_observe(struct trace *trace, const struct selection *selection,
                               struct waits_extras extras, struct profile *kept)
{
    struct summary summary = {.ending = ending_describe(trace),
                              .ended_normally = ending_all_normal(trace)};
    struct time_split *split = &summary.split;
    struct profile profile;
    VT_ARRAY(struct thread_visitor) visitors = {0};
    MUST_PUSH(&visitors, profile_begin(&profile, trace, selection));
    struct loop_search search;
    MUST_PUSH(&visitors,
              main_loop_begin(&search, trace, (struct loop_query){.selection = selection},
                              MAIN_LOOP_TIMED_RANKS));
    for (size_t i = 0; i < extras.visitor_count; i++)
        MUST_PUSH(&visitors, extras.visitors[i]);
    extras.visitors = visitors.items;
    extras.visitor_count = visitors.count;
    summary.waits = waits_compute(trace, selection, &extras);
    free(visitors.items);
    *split = split_time(&profile);
    summary.functions = profile_flat(&profile, BY_JOB, BY_FUNCTION);
    if (kept != NULL)
        *kept = profile;
    else
        profile_release(&profile);

    summary.last_calls = summary.waits.last_calls;
    if (!summary.ended_normally)
        summary.circle = last_calls_find_circle(&summary.last_calls);
    for (size_t i = 0; i < summary.waits.rows.count; i++) {
        const struct wait_row *row = &summary.waits.rows.items[i];
        if (function_is_shmem(&trace->functions.items[row->function]))
            split->shmem_waiting += row->time;
        else
            split->waiting += row->time;
    }
    summary.loop = main_loop_of(&search);
    main_loop_release(&search);
    summary.machine = machine_of(trace, selection);
    summary.findings = findings_of(trace, selection, &summary.waits);
    worst_waits_tell(&summary.findings, trace, &summary.loop);
    machine_findings_add(&summary.findings, trace, &summary.machine, &summary.waits, &summary.loop);
    for (int32_t rank = 0; (size_t)rank < trace->processes.count; rank++)
        summary.from_statistics |= selection_has_rank(selection, rank) &&
                                   statistics_stand_in(trace, selection, rank, false);
    if (summary.from_statistics)
        summary.waits.efficiency = (struct efficiency){0};
    return summary;
}

void summary_release(struct summary *summary)
{
    findings_release(&summary->findings);
    waits_release(&summary->waits);
    free(summary->functions.items);
    free(summary->ending);
    free(summary->loop.groups.items);
    machine_release(&summary->machine);

    free(summary->circle.items);
}
